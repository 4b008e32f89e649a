"""A recorded program gives a plain run's output and exit status, and is followed to its end."""

import json
import re

import pytest

from harness import PROGRAMS, packages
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


@pytest.mark.every_patch
def test_arguments_of_calls_by_unselected_code(ttd, python):
    ttd.write("library.py", (PROGRAMS / "unchanged" / "arguments_freed_by_callee.py").read_text())
    program = ttd.write("app.py", "import library")
    recording = record_unchanged(ttd, python, program, options=["--exclude", "library"])
    assert {step["function"] for step in recording.dump()} == {"<module>"}


LIBRARIES = """
import _thread, operator, warnings
import numpy as np, pandas as pd

def chained(table):
    table["a"].fillna(0, inplace=True)
    table["a"].replace(1, 2, inplace=True)
    table["a"].update(table["a"])
    table["a"][0] = 5
    table["a"].iloc[0] = 5
    column = table["a"]
    column.fillna(0, inplace=True)

def grow(samples):
    samples.resize(8)
    return len(samples)

def interrupted(kind):
    try:
        value, _ = map(operator.call, [kind, _thread.interrupt_main])
        for _ in range(3):
            pass
    except KeyboardInterrupt:
        return True

with warnings.catch_warnings(record=True, action="always") as caught:
    chained(pd.DataFrame({"a": [1.0, None]}))
print([w.lineno for w in caught if w.category is pd.errors.ChainedAssignmentError])
print(grow(np.zeros(4)), all(map(interrupted, [np.float64, np.int8, np.complex64, np.str_])))
"""


def test_counts_and_signals_with_numpy_and_pandas(ttd, python):
    program = ttd.write("app.py", LIBRARIES)
    recording = record_unchanged(ttd, python, program, env=packages.environment(python))
    assert recording.done.stdout == "[6, 7, 8, 9, 10]\n8 True\n"


ZONES = """
import datetime

class Name(str):
    def __repr__(self):
        print("asked")

class Offset(datetime.timedelta):
    __repr__ = Name.__repr__

for zone in datetime.timezone(Offset(hours=1)), datetime.timezone(datetime.timedelta(), Name()):
    moment = datetime.time(1, tzinfo=zone)
"""


def test_parts_of_a_time_zone_are_not_asked_for_their_repr(ttd, one_python):
    record_unchanged(ttd, one_python, ttd.write("app.py", ZONES))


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
