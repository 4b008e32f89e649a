"""On real traces, the state at a step is the same however the step is reached."""

import random

import pytest

from harness import PROGRAMS, workloads

LOOK = "where", "locals"
WINDOWS = 5
WIDTH = 12


@pytest.fixture(params=["control_flow", "deltablue"])
def recording(request, ttd, python):
    if request.param == "control_flow":
        return ttd.record(python, PROGRAMS / "control_flow.py")
    return ttd.record(python, ttd.write("bm_deltablue.py", workloads.script("deltablue", 10)))


def states(recording, moves):
    """The stack and variables after each move, all in one session."""
    answers = recording.replay(*(command for move in moves for command in (move, *LOOK)))
    size = 1 + len(LOOK)
    return [answers[at + 1 : at + size] for at in range(0, len(answers), size)]


def test_forwards_backwards_and_jumps_agree(recording):
    chance = random.Random(0)
    latest = recording.info()["steps"] - WIDTH
    starts = [0, latest, *(chance.randrange(latest) for _ in range(WINDOWS))]
    steps = [start + offset for start in starts for offset in range(WIDTH)]

    def walk(jumps, move):
        return [command for jump in jumps for command in [f"goto {jump}"] + [move] * (WIDTH - 1)]

    forwards = states(recording, walk(starts, "step"))
    ends = [start + WIDTH - 1 for start in reversed(starts)]
    assert states(recording, walk(ends, "rstep"))[::-1] == forwards
    shuffled = chance.sample(range(len(steps)), len(steps))
    jumped = states(recording, [f"goto {steps[index]}" for index in shuffled])
    assert jumped == [forwards[index] for index in shuffled]
    assert len(set(map(str, forwards))) > len(forwards) / 2

    for start in starts:
        rows = recording.dump("--values", "--from", str(start), "--to", str(start + WIDTH - 1))
        assert rows[-1] == recording.values_at(start + WIDTH - 1)


def test_values_are_those_of_their_step(ttd, python):
    source = "def grow():\n    items = []\n    for i in range(50):\n        items.append(i * i)\n"
    recording = ttd.record(python, ttd.write("grow.py", f"{source}grow()\n"))
    rows = recording.dump("--values")
    seen = [row["locals"] for row in rows if (row["event"], row["line"]) == ("line", 4)]
    assert [names["i"]["repr"] for names in seen] == [str(i) for i in range(50)]
    for count, names in enumerate(seen):
        items = [item["repr"] for item in names["items"]["items"]]
        assert items == [str(i * i) for i in range(count)]
    assert len({names["items"]["id"] for names in seen}) == 1
