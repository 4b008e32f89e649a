"""Output and `breakpoint()` are tied to the steps that made them."""

import pytest

from harness.compare import record_unchanged

WRITES = """\
import io, logging, os, pprint, sys
print("a", "é", 1)
sys.stdout.write("b"); sys.stdout.flush()
sys.stdout.writelines(["c", "d"]); sys.stdout.flush()
sys.stdout.buffer.write(bytearray(b"e")); sys.stdout.buffer.flush()
os.write(1, memoryview(b"f")); os.write(2, b"g")
logging.warning("h")
pprint.pprint([1])
print("no", file=open(os.devnull, "w")); print("no", file=io.StringIO())
print("x" * 600_000, flush=True)
with open(1, "w", closefd=False) as again: again.write("i")
"""


def written(rows):
    return [
        (row["line"], run["stream"], run["text"]) for row in rows for run in row.get("output", [])
    ]


@pytest.mark.every_patch
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_each_write_is_logged_once(ttd, python, unbuffered):
    recording = record_unchanged(ttd, python, "-c", WRITES, env={"PYTHONUNBUFFERED": unbuffered})
    assert written(recording.dump()) == [
        (2, "stdout", "a é 1\n"),
        (3, "stdout", "b"),
        (4, "stdout", "cd"),
        (5, "stdout", "e"),
        (6, "stdout", "f"),
        (6, "stderr", "g"),
        (7, "stderr", "WARNING:root:h\n"),
        (8, "stdout", "[1]\n"),
        (10, "stdout", "x" * 600_000 + "\n"),
        (11, "stdout", "i"),
    ]


def test_output_belongs_to_the_thread_that_wrote_it(ttd, one_python):
    program = """\
import queue, threading
words, asked = queue.SimpleQueue(), threading.Lock()
def speak():
    asked.release(); print(words.get())
asked.acquire()
threading.Thread(target=speak).start()
asked.acquire()
for _ in range(30_000):
    pass
words.put("late")
"""
    recording = ttd.record(one_python, "-c", program)
    rows = recording.dump()
    assert written(rows) == [(4, "stdout", "late\n")]
    (run,) = (run for row in rows for run in row.get("output", []))
    put = next(row["step"] for row in rows if row["line"] == 10)
    assert recording.replay("output")[0]["rows"][0]["after"] == run["after"] >= put


def test_what_a_library_prints_between_callbacks_is_dated(ttd, one_python):
    program = """\
import sched
def handle():
    return 200
print(handle())
events = sched.scheduler()
events.enterabs(0, 1, handle); events.enterabs(0, 2, print, ["handled"])
events.run()
"""
    recording = ttd.record(one_python, "-c", program)
    handled = [row for row in recording.dump() if row["function"] == "handle"][-1]["step"]
    rows = recording.replay("output")[0]["rows"]
    assert [(row["line"], row.get("after")) for row in rows] == [(4, None), (7, handled)]
    assert f"handled  <printed after step {handled}>" in recording.transcript("output")


def marked_lines(recording):
    return [mark["line"] for mark in recording.replay("marks")[0]["marks"]]


def test_breakpoint_leaves_a_mark_and_runs_on(ttd, python):
    program = """\
import sys
breakpoint()
sys.breakpointhook = print
breakpoint("own hook")
print("pdb" in sys.modules)
"""
    recording = ttd.record(python, "-c", program)
    assert recording.done.stdout == "own hook\nFalse\n"
    assert marked_lines(recording) == [2, 4]


@pytest.mark.parametrize("hook", ["0", "print"])
def test_pythonbreakpoint_is_obeyed(ttd, one_python, hook):
    env = {"PYTHONBREAKPOINT": hook}
    assert not marked_lines(record_unchanged(ttd, one_python, "-c", "breakpoint(1)", env=env))
