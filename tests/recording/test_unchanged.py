"""A recorded program gives a plain run's output and exit status, and is followed to its end."""

import json
import re

import pytest

from harness import PROGRAMS
from harness.compare import record_unchanged

SCRIPTS = sorted((PROGRAMS / "unchanged").glob("*.py"))

AFTER_THE_END = """
import gc, sys

def numbers():
    yield 1
    yield sys._getframe().f_code is numbers.__code__

started = numbers()
next(started)
[o for o in gc.get_objects() if type(o) is type(len) and o.__name__ == 'fail'][0]()
print(next(started), started.gi_code is numbers.__code__)
"""


def test_frames_stay_disguised_after_the_recording_ends(ttd, python):
    recording = ttd.record(python, ttd.write("late.py", AFTER_THE_END))
    assert not recording.info()["complete"]
    assert recording.done.stdout == "True True\n"


@pytest.mark.every_patch
@pytest.mark.parametrize("program", SCRIPTS, ids=lambda program: program.stem)
def test_program(ttd, python, program):
    source = program.read_bytes()
    required = re.match(rb"# requires: 3\.(\d+)", source)
    if required and python.version < (3, int(required[1])):
        pytest.skip(f"needs Python 3.{int(required[1])}")
    recording = record_unchanged(ttd, python, program)
    info = recording.info()
    assert info["steps"] > 0
    if recording.done.returncode >= 0 and b"os._exit" not in source:
        assert info["complete"]
        # The end is usually among the last steps, which spares dumping the rest.
        starts = (max(info["steps"] - 100, 0), 0)
        assert any(reaches_the_end(ttd, recording, start) for start in starts)


def reaches_the_end(ttd, recording, start):
    lines = ttd.run("dump", "--from", str(start), recording.path).stdout.split("\n")
    rows = [json.loads(line) for line in lines if "<module>" in line]
    return ("return", "<module>", 1) in [(r["event"], r["function"], r["depth"]) for r in rows]
