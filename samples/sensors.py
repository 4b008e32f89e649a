"""Load a log of temperatures and print each room's average."""

import csv

LOG = """\
room,time,celsius
office,08:00,19.5
freezer,08:00,\N{MINUS SIGN}18.0
lobby,08:00,17.0
office,12:00,21.5
freezer,12:00,\N{MINUS SIGN}17.5
lobby,12:00,
office,16:00,22.0
lobby,16:00,18.0
"""


def load(text: str) -> dict[str, list[float]]:
    readings: dict[str, list[float]] = {}
    for row in csv.DictReader(text.splitlines()):
        temperatures = readings.setdefault(row["room"], [])
        try:
            temperatures.append(float(row["celsius"]))
        except ValueError:
            continue  # A sensor that was offline leaves a blank.
    return readings


def average(values: list[float]) -> float:
    return sum(values) / len(values)


def main() -> None:
    readings = load(LOG)
    for room in ["lobby", "office", "freezer"]:
        print(f"{room}: {average(readings[room]):.1f}")


if __name__ == "__main__":
    main()
