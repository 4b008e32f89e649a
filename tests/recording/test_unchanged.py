"""A recorded program gives a plain run's output and exit status, and is followed to its end."""

import json
import re

import pytest

from harness import PROGRAMS
from harness.compare import record_unchanged

SCRIPTS = sorted((PROGRAMS / "unchanged").glob("*.py"))
STATUSES = {
    "atexit_and_exit_message": 1,
    "daemon_threads_at_exit": 3,
    "fork_and_os_exit": 7,
    "traceback_carets_and_chaining": 1,
}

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


def case(script):
    required = re.match(rb"# requires: 3\.(\d+)", script.read_bytes())
    marks = [pytest.mark.since(3, int(required[1]))] if required else []
    return pytest.param(script, marks=marks, id=script.stem)


@pytest.mark.every_patch
@pytest.mark.parametrize("program", [case(script) for script in SCRIPTS])
def test_program(ttd, python, program):
    recording = record_unchanged(ttd, python, program, status=STATUSES.get(program.stem, 0))
    info = recording.info()
    assert info["steps"] > 0
    if b"os._exit" not in program.read_bytes():
        assert info["complete"]
        # The end is usually among the last steps, which spares dumping the rest.
        starts = (max(info["steps"] - 100, 0), 0)
        assert any(reaches_the_end(ttd, recording, start) for start in starts)


def reaches_the_end(ttd, recording, start):
    lines = ttd.run("dump", "--from", str(start), recording.path).stdout.split("\n")
    rows = [json.loads(line) for line in lines if "<module>" in line]
    return ("return", "<module>", 1) in [(r["event"], r["function"], r["depth"]) for r in rows]
