"""What unrecorded code writes shows at its step, however little budget is left."""

import re
import textwrap

import pytest

from harness import packages
from harness.truth import NO_ALLOWANCE

LIBRARY = """\
def store(target, key, value):
    target[key] = value

def assign(target, value):
    target.value = value

def push(target, value):
    target.append(value)

def merge(target, other):
    target |= other

def through_view(target, value):
    with memoryview(target) as view:
        view[0] = value

class Holder:
    def __init__(self, action):
        self.run = action

# Long enough for each instruction to specialise, and for a counter to run out.
for turn in range(10_000):
    store([0], 0, 1), push([], 1), merge({}, {}), assign(Holder(None), 1)
"""

PROGRAM = """\
import array, collections, ctypes, functools, random, sys, threading, types
import library
{head}
class Box:
    value = 0
rows = [[number] for number in range(3000)]
def main():
{before}
    for turn in range(40):
        random.choice(rows)
{change}
        pass  # changed
{undo}
        pass  # undone
main()
"""


def reading(answer):
    """A value's text, or that of an array's first element."""
    if answer.get("uncertain"):
        return "uncertain"
    first = re.match(r"(?:byte)?array\((?:'i', )?(?:\[|b'\\x0)(\d)", answer["text"])
    return first[1] if first else answer["text"]


def shown(ttd, python, before, change, undo, expression, head="", env=None):
    """What `expression` reads as after each change, and after each undoing."""
    parts = {"before": (before, 4), "change": (change, 8), "undo": (undo, 8)}
    indented = {name: textwrap.indent(text, " " * depth) for name, (text, depth) in parts.items()}
    source = PROGRAM.format(head=head, **indented)
    ttd.write("library.py", LIBRARY)
    options = ["--exclude", "library.py", ttd.write("app.py", source)]
    recording = ttd.record(python, *options, env=NO_ALLOWANCE | (env or {}))
    assert recording.done.returncode == 0, recording.done.stderr
    found = []
    for comment in ("# changed", "# undone"):
        (line,) = (n for n, text in enumerate(source.splitlines(), 1) if text.endswith(comment))
        looks = ["continue", f"p {expression}"] * 40
        answers = recording.replay("goto 0", f"break app.py:{line}", *looks)[3::2]
        found.append(set(map(reading, answers)))
    return found


# What is set up, the change, its undoing, and an expression that is then 1 and then 0.
EXACT = {
    "item": ("it = [0]", "library.store(it, 0, 1)", "library.store(it, 0, 0)", "it[0]"),
    "large list": (
        "it = [0] * 5000",
        "library.store(it, 9, 1)",
        "library.store(it, 9, 0)",
        "it[9]",
    ),
    "large dict": (
        "it = dict.fromkeys(range(5000), 0)",
        "library.store(it, 9, 1)",
        "library.store(it, 9, 0)",
        "it[9]",
    ),
    "append": ("it = []", "library.push(it, 1)", "it.pop()", "len(it)"),
    "merge": ("it = {0: 0}", "library.merge(it, {0: 1})", "library.merge(it, {0: 0})", "it[0]"),
    "attribute that recorded code stores too": (
        "it = Box()\nfor _ in range(500): it.value = 0",
        "library.assign(it, 1)",
        "library.assign(it, 0)",
        "it.value",
    ),
    "class": ("it = Box", "library.assign(it, 1)", "library.assign(it, 0)", "it.value"),
    "module": (
        "name = __name__",
        "library.assign(sys.modules[name], 1)",
        "library.assign(sys.modules[name], 0)",
        "value",
    ),
    "setter that was replaced and put back": (
        "it = Box()\nBox.__setattr__ = None\ndel Box.__setattr__",
        "library.assign(it, 1)",
        "library.assign(it, 0)",
        "it.value",
    ),
    "view": (
        "it = bytearray(1)",
        "library.through_view(it, 1)",
        "library.through_view(it, 0)",
        "it",
    ),
    "typed array": (
        "it = array.array('i', [0])",
        "library.store(it, 0, 1)",
        "library.store(it, 0, 0)",
        "it",
    ),
}


def out_of_reach(statement):
    """The same statement, run by a callable that leads no search to its operands."""
    return f"eval({statement!r}, {{'library': library, 'it': it, 'sys': sys, 'name': __name__}})"


@pytest.mark.parametrize("case", EXACT)
def test_a_change_that_is_undone_is_exact(ttd, python, case):
    before, change, undo, expression = EXACT[case]
    before = f"it = None\n{before}"
    assert shown(ttd, python, before, out_of_reach(change), out_of_reach(undo), expression) == [
        {"1"},
        {"0"},
    ]


def test_another_threads_stores_are_seen_in_a_hot_loop(ttd, python):
    before = "it = Box()\nfor _ in range(500): it.value = 0"
    run = "other = threading.Thread(target=library.assign, args=(it, {}))\n"
    run += "other.start()\nother.join()"
    undo = f"{run.format(2)}\nit.value = 0"
    assert shown(ttd, python, before, run.format(1), undo, "it.value") == [{"1"}, {"0"}]


def test_a_write_that_is_undone_within_one_call_shows_in_its_callbacks(ttd, python):
    source = """\
import library
def peek(value):
    return value
table = {"key": 0}
library.merge(table, zip(["key"] * 3, map(peek, [1, 1, 0])))
"""
    ttd.write("library.py", LIBRARY)
    options = ["--exclude", "library.py", ttd.write("app.py", source)]
    recording = ttd.record(python, *options, env=NO_ALLOWANCE)
    answers = recording.replay("break 3", *["continue", "p table['key']"] * 3)[2::2]
    assert list(map(reading, answers)) == ["0", "1", "1"]


def test_reading_a_large_container_leaves_it_certain(ttd, one_python):
    assert (
        shown(ttd, one_python, "pass", "random.sample(rows, 3)", "pass", "rows[7]") == [{"[7]"}] * 2
    )


def assert_right_or_marked(found):
    for texts, right in zip(found, "10", strict=True):
        assert texts <= {right, "uncertain"}


@pytest.mark.parametrize("size", [1, 20_000])
def test_an_exported_buffer_is_right_or_marked(ttd, python, size):
    before = f"it = bytearray({size})\nother = (ctypes.c_byte * 1).from_buffer(it)"
    found = shown(ttd, python, before, "other[0] = 1", "other[0] = 0", "it")
    assert_right_or_marked(found)


LENT = {
    "kept by C": ("other = np.ctypeslib.as_ctypes(it)", "other[0] = 1", "other[0] = 0"),
    "kept by a library": (
        "other = library.Holder(functools.partial(np.subtract, 1, it, out=it))",
        "[other.run][0].__call__()",
        "[other.run][0].__call__()",
    ),
    "view": ("other = it[:1]", "other += 1", "other -= 1"),
    "passing view": ("", "np.add(it[:1], 1, out=it[:1])", "it[:1][0] = 0"),
    "library's store": ("", "library.store(it, 0, 1)", "library.store(it, 0, 0)"),
}


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize("case", LENT)
def test_an_arrays_memory_is_right_or_marked(ttd, one_python, case, size):
    before, change, undo = LENT[case]
    before = f"it = np.zeros({size}, int)\n{before}"
    science = {"head": "import numpy as np", "env": packages.environment(one_python)}
    found = shown(ttd, one_python, before, change, undo, "it", **science)
    assert_right_or_marked(found)
    assert size > 3 or "1" in found[0]


def test_an_array_that_nothing_else_has_stays_certain(ttd, one_python):
    science = {"head": "import numpy as np", "env": packages.environment(one_python)}
    before = "it = np.zeros(5000, int)"
    found = shown(ttd, one_python, before, "np.ones(3).sum()", "pass", "it", **science)
    assert found == [{"0"}, {"0"}]


def test_a_variable_of_an_unselected_outer_function_is_right_or_marked(ttd, python):
    source = """\
def outer():
    def inner():
        while True:
            yield shared
    shared = 0
    turns = inner()
    for shared in [0, 1] * 20:
        next(turns)
    shared = 0
outer()
"""
    options = ["--only", "*:outer.<locals>.inner", ttd.write("app.py", source)]
    recording = ttd.record(python, *options, env=NO_ALLOWANCE)
    answers = recording.replay("break 4", *["continue", "p shared"] * 40)[2::2]
    readings = list(map(reading, answers))
    assert_right_or_marked([set(readings[1::2]), set(readings[::2])])
    assert "1" in readings


def test_a_slice_does_not_show_its_update_early(ttd, python):
    source = "import numpy as np\ngrid = np.ones(2, int)\ngrid[1:] += 4\npass\n"
    recording = ttd.record(python, ttd.write("app.py", source), env=packages.environment(python))
    looks = ["break 3", "break 4", "continue", "p grid", "continue", "p grid"]
    texts = [answer["text"] for answer in recording.replay(*looks)[3::2]]
    assert texts == [f"array([1, {last}], shape=(2,), dtype=int64)" for last in (1, 5)]
