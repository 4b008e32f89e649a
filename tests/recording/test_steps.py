"""The steps of a trace are those that `sys.settrace` reports."""

import pytest

from harness import PROGRAMS, workloads
from harness.compare import record_and_compare

pytestmark = pytest.mark.every_patch

# Tens of thousands of steps each: the interpreter specialises code within its first hundred runs.
HOT_CALLS = {
    "richards": "Richards().run(1)\nprint(taskWorkArea.holdCount, taskWorkArea.qpktCount)",
    "deltablue": "delta_blue(40)",
    "nbody": "bench_nbody(1, DEFAULT_REFERENCE, 300)\nprint(report_energy())",
    "raytrace": "bench_raytrace(1, 10, 10, None)",
}
TOPICS = [
    "one_liners",
    "loops",
    "multi_line",
    "handlers",
    "managers",
    "groups",
    "matching",
    "comprehensions",
    "definitions",
    "generators",
    "abandoned_generators",
    "coroutines",
]


@pytest.mark.parametrize("name", HOT_CALLS)
def test_pyperformance(ttd, python, name):
    source = workloads.definitions(name)
    if name == "richards":
        # Its length is a literal: the count of the idle task.
        assert "self.count = 10000" in source
        source = source.replace("self.count = 10000", "self.count = 500")
    script = ttd.write(f"bm_{name}.py", f"{source}\n{HOT_CALLS[name]}\n")
    recording = record_and_compare(ttd, python, script)
    assert recording.info()["steps"] > 20_000


def test_hot_calls_in_every_form(ttd, python):
    script = PROGRAMS / "hot_calls.py"
    unselected = ttd.write("unselected.py", script.read_bytes())
    record_and_compare(ttd, python, script, options=["--exclude", unselected])


@pytest.mark.parametrize("topic", TOPICS)
def test_control_flow(ttd, python, topic):
    record_and_compare(ttd, python, PROGRAMS / "control_flow.py", topic)


def test_long_function_with_far_jumps(ttd, python):
    """Jumps, constants and locals all need EXTENDED_ARG, before and after instrumenting."""
    body = "".join(f"        if i != {n}:\n            v{n} = {n + 1000}\n" for n in range(300))
    source = f"def wide():\n    for i in range(3):\n{body}    return v299\nprint(wide())\n"
    recording = record_and_compare(ttd, python, ttd.write("wide.py", source))
    assert recording.done.stdout == "1299\n"


def test_lines_without_checkpoints_and_inlined_calls(ttd, python):
    record_and_compare(ttd, python, PROGRAMS / "shortcuts.py")


def test_calls_under_the_jit(ttd, python):
    source = "def add(a, b):\n    return a + b\nn = 0\nfor i in range(9000):\n    n = add(n, i)\n"
    recording = ttd.record(python, ttd.write("hot.py", source), env={"PYTHON_JIT": "1"})
    assert recording.done.returncode == 0
    assert sum(row["event"] == "call" for row in recording.dump()) == 9001


def test_an_exception_leaves_a_function_with_no_stack(ttd, python):
    source = """\
def again():
    raise
for turn in range(3):
    try:
        try:
            1 / 0
        finally:
            again()
    except ZeroDivisionError:
        print(turn)
"""
    rows = ttd.record(python, ttd.write("again.py", source)).dump()
    assert [row["depth"] for row in rows if row["line"] == 10][:3] == [rows[0]["depth"]] * 3


def test_a_line_that_reads_comes_first_after_another_thread_ran(ttd, python):
    source = """\
import collections, functools, threading
class Box:
    @property
    def size(self): return 3
    @functools.cached_property
    def cached(self): return 3
def other(): pass
def main(box, seen):
    thread = threading.Thread(target=other); thread.start(); thread.join()
    if box.size > 3: return
    thread = threading.Thread(target=other); thread.start(); thread.join()
    if box.cached > 3: return
    thread = threading.Thread(target=other); thread.start(); thread.join()
    if seen["key"] > 3: return
main(Box(), collections.defaultdict(int))
"""
    recording = ttd.record(python, ttd.write("threads.py", source))
    rows = [row for row in recording.dump() if (row["event"], row["thread"]) == ("line", 1)]
    assert [row["line"] for row in rows[-8:]] == [9, 10, 4, 11, 12, 6, 13, 14]
    _, seen = recording.replay(f"goto {rows[-1]['step']}", "p len(seen)")
    assert seen["text"] == "0"


@pytest.mark.parametrize("target", [4, 5, 6])
def test_a_debugger_jumps_over_lines(ttd, python, target):
    source = f"""\
def check(a):
    if a > 1:
        if a > 2:
            if a > 3:
                a = len("five")
    return a
import sys, threading
def other(): pass
def trace(frame, event, argument):
    if frame.f_lineno == 2 and event == "line":
        thread = threading.Thread(target=other); thread.start(); thread.join()
        frame.f_lineno = {target}
    return trace
sys.settrace(trace)
check(9)
"""
    recording = ttd.record(python, "--exclude", "*:trace", ttd.write("jump.py", source))
    rows = [row for row in recording.dump() if (row["function"], row["event"]) == ("check", "line")]
    assert [row["line"] for row in rows if row["line"] != 2] == list(range(target, 7))
