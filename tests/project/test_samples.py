"""Each sample fails recorded just as it fails plain, and replay opens at the failure."""

import re

import pytest

from harness import SAMPLES
from harness.compare import record_and_compare


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_sample(ttd, python, sample):
    recording = record_and_compare(ttd, python, sample, status=1)
    frames = re.findall(rf'{sample.name}", line (\d+), in (\S+)', recording.done.stderr)
    line, function = frames[-1]
    stack = recording.transcript("where")
    assert function in stack
    assert sample.read_text().splitlines()[int(line) - 1].strip() in stack


# The commands from where replay opens, and what the last one must show of the planted cause.
HUNTS = {
    "checkout": (["why due", "goto #4", "p order"], "customer='S-007'"),
    "newsletter": (["why mailing.recipients"], "the default, [], which is made once and shared"),
    "routes": (["why route", "goto #3", "where"], "routes.py:48 in main"),
    "sensors": (["why values", "goto #2", "next 3"], "convert string to float: '\u221218.0'"),
    "tickets": (["why seat", "goto #3", "p self"], "['A2', 'A3', 'A4', 'A5'], tickets={'web-1'"),
}
CAUSES = {
    "checkout": "prices = CATALOGUE",
    "newsletter": "recipients: list[str] = []",
    "routes": "self.known_routes[start, end] = self.search(start, end)",
    "sensors": 'temperatures.append(float(row["celsius"]))',
    "tickets": "seat = self.free[0]",
}


def record_here(ttd, python, name):
    return ttd.record(python, ttd.write(name, (SAMPLES / name).read_bytes()))


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_the_cause_is_three_commands_away(ttd, python, sample):
    commands, evidence = HUNTS[sample.stem]
    assert len(commands) <= 3
    transcript = record_here(ttd, python, sample.name).transcript(*commands)
    assert CAUSES[sample.stem] in transcript
    assert evidence in transcript


def test_the_tour_in_the_readme(ttd, python):
    tour = (SAMPLES.parent / "README.md").read_text().split("```text\n")[1].split("```")[0]
    commands = re.findall(r"^\(ttd\) (.*)", tour, re.MULTILINE)
    transcript = record_here(ttd, python, "checkout.py").transcript("goto crash", *commands)
    # A line of dots stands for links that the tour leaves out.
    parts = re.sub(r"^\(ttd\) .*\n", "", tour, flags=re.MULTILINE).split("...\n")
    # Versions differ in how many steps a line takes.
    pattern = re.sub(r"step\\ \d+", r"step \\d+", ".*".join(map(re.escape, parts)))
    assert re.fullmatch(pattern, transcript, re.DOTALL), transcript
