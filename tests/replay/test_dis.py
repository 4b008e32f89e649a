"""`dis` reads as the recording Python's own, and a failure is marked in bytecode and source."""

import json
import re
from collections import defaultdict

from harness import PROGRAMS

DIVISIONS = 'def share(é, b, c):\n\treturn "日本" * (é // b + é // c)\nshare(1, 2, 0)\n'


def comparable(text):
    return re.sub(r" at 0x\w+", "", text).replace("-->", "   ").rstrip()


def test_listings_are_those_of_python(ttd, python):
    recording = ttd.record(python, PROGRAMS / "disassembled.py")
    expected = defaultdict(list)
    for file, function, text in json.loads(recording.done.stdout):
        expected[file, function].append(comparable(text))
    steps = {(row["file"], row["function"]): row["step"] for row in recording.dump()}
    assert len(steps) > 30
    answers = recording.replay(*(c for step in steps.values() for c in (f"goto {step}", "dis")))
    for code, answer in zip(steps, answers[1::2], strict=True):
        listing = comparable("\n".join(answer["lines"]))
        # Lambdas and comprehensions share their names.
        assert listing == (listing if listing in expected[code] else expected[code][0])
        assert "-->" in answer["lines"][answer["current"]]


def test_the_failing_division_is_marked(ttd, python):
    recording = ttd.record(python, ttd.write("share.py", DIVISIONS))
    (answer,) = recording.replay("dis")
    divisions = [index for index, line in enumerate(answer["lines"]) if "(//)" in line]
    assert answer["current"] == divisions[1]
    underlined = (
        '   2  ->     return "日本" * (é // b + é // c)\n'
        "                                       ^^^^^^\n"
    )
    assert underlined in recording.transcript("goto crash")
    assert underlined in recording.transcript("list")
    assert "^" not in recording.transcript("back", "list")
