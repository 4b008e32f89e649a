"""`ttd.open`, which reads a trace from Python."""

import collections
import doctest
import gc
import importlib
import itertools
import math
import os
import shutil
import signal
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ROOT, driver, library, packages

PROGRAM = r"""
import collections, decimal, threading, types
import ttd

class Cart:
    def __init__(self):
        self.total, self.me = 0, self

    def add(self, price):
        self.total += price
        return self.total

def halves(n):
    yield n / 2

def fail():
    raise KeyError("gone")

def main():
    cart = Cart()
    for price in range(1, 151):
        cart.add(price)  # hot
    list(halves(3))
    try:
        fail()
    except KeyError:
        print("a;;b\n-x é")
    worker = threading.Thread(target=cart.add, args=[0])
    worker.start()
    worker.join()
    return cart

cart = main()
scalars = [None, True, -5, 2**64, -(7**9000), 0.1, -0.0, 1e22, float("inf"), 1 - 2j]
texts = ["", "é\n\x1b[2J", "\ud83d\ude00", "x" * 200, "é" * 9000, b"\0\xff", bytearray(b"ab")]
nested = {(1, (2,)): {3}, frozenset({4}): [collections.deque([5])], "k": {}}
nan, two_lines, many = float("nan"), "one\nquit", list(range(2500))
ordered = collections.OrderedDict(a=1, b=2)
ordered.move_to_end("a")
point = collections.namedtuple("Point", "x y")(1, 2)
loop = ([],)
loop[0].append(loop)
money, password = decimal.Decimal("1.5"), "correct-horse-battery"
cut, cut_dict, cut_text = list(range(3500)), dict.fromkeys(range(3500)), "y" * 30_000
proxy, counter = types.MappingProxyType({"a": 1}), collections.Counter()
ttd.mark("ready")
escape = type("E\x1b[2J", (), {})()  # ESCAPE
1 / 0
""".replace("ESCAPE", "\x1b[2J")
HOT = next(n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# hot"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return library.lay_out(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="module")
def api(environment):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(environment["PYTHONPATH"])
        return importlib.import_module("ttd")


@pytest.fixture(scope="module")
def recording(tmp_path_factory, one_python, environment):
    ttd = driver.Ttd(driver.binary_under_test(), tmp_path_factory.mktemp("open"))
    limits = "--max-items=3000", "--max-text=20000"
    return ttd.record(one_python, *limits, ttd.write("app.py", PROGRAM), env=environment)


@pytest.fixture
def trace(api, recording):
    with api.open(recording.path) as trace:
        yield trace


def children():
    listed = Path("/proc/self/task").glob("*/children")
    return {int(pid) for file in listed for pid in file.read_text().split()}


def numbers(steps):
    return [step.number for step in steps]


def test_facts_agree_with_info(trace, recording):
    info = recording.info()
    assert (len(trace), trace.python, trace.complete) == (info["steps"], info["python"], True)
    assert trace.crash.number == info["processes"][0]["crash"]["step"]
    assert trace.crash.raised.type == "ZeroDivisionError"
    assert [(it.process, it.status) for it in trace.processes] == [(trace.process, 1)]
    assert [mark.name for mark in trace.marks] == ["ready"]


def test_steps_agree_with_dump_in_both_directions(trace, recording):
    names = "event", "thread", "depth", "file", "line", "function"
    dumped = [(row["step"], row["frame"], *map(row.get, names)) for row in recording.dump()]
    for steps, expected in (trace, dumped), (reversed(trace), dumped[::-1]):
        found = [(s.number, s.frame.id, *(getattr(s, name) for name in names)) for s in steps]
        assert found == expected
    lines = PROGRAM.replace("correct-horse-battery", "<redacted:1>").split("\n")
    assert [step.source for step in trace[1:]] == [lines[step.line - 1] for step in trace[1:]]


def agrees(value, dumped, seen):
    if "ref" in dumped:
        assert value.id == dumped["ref"]
        return
    marks = [dumped.get(mark, False) for mark in ("uncertain", "omitted", "redacted")]
    assert (value.type, value.id) == (dumped["type"], dumped.get("id"))
    assert [value.uncertain, value.omitted, value.redacted] == marks
    if "id" not in dumped:
        assert value.pretty().startswith(dumped["repr"])
    attributes = dumped.get("members", {}) | dumped.get("attrs", {})
    assert list(value.attributes) == list(attributes)
    inner = [*value.items, *itertools.chain(*value.entries), *value.attributes.values()]
    held = [*dumped.get("items", []), *itertools.chain(*dumped.get("entries", []))]
    for pair in zip(inner, [*held, *attributes.values()], strict=True):
        agrees(*pair, seen)
    seen.add(value.type)


def test_values_agree_with_dump(trace, recording):
    seen = set()
    for step in [*trace[20:32], trace.crash]:
        row = recording.values_at(step.number)
        for scope in "locals", "globals":
            assert list(getattr(step, scope)) == list(row[scope])
            for name, dumped in row[scope].items():
                agrees(getattr(step, scope)[name], dumped, seen)
        for value, key in (step.returned, "value"), (step.raised, "exception"):
            assert (value is not None) == (key in row)
            if key in row:
                agrees(value, row[key], seen)
    assert seen >= {"Cart", "dict", "set", "deque", "Point", "Decimal", "ZeroDivisionError"}


def test_what_a_loop_reads_ahead_is_each_steps_own(trace):
    for order in 1, -1:
        steps = (step for step in trace[::order] if step.line == HOT)
        found = [(s.locals["price"].to_python(), s.eval("cart.total").to_python()) for s in steps]
        assert found == [(n, n * (n - 1) // 2) for n in range(1, 151)][::order]
    prices = [step.locals.get("price") for step in trace[:200]]
    assert prices == [trace[number].locals.get("price") for number in range(200)]


def test_indexes_and_slices(trace):
    every = range(len(trace))
    assert trace[-1] == trace[len(trace) - 1] != trace[0]
    assert trace[trace[5]] in trace[3:9] and trace[9] not in trace[3:9]
    for part in slice(5, 90, 7), slice(-3, None), slice(40, 2, -9), slice(9, 3), slice(0, 10**30):
        assert numbers(trace[part]) == list(every[part])
    assert trace[10:20][2:][-1].number == 19
    for number in len(trace), -len(trace) - 1, 10**30:
        with pytest.raises(IndexError, match=f"holds steps 0 to {every[-1]}"):
            trace[number]


def test_steps_keep_their_numbers_when_the_oldest_are_dropped(api, ttd, one_python):
    script = ttd.write("long.py", "import os\nfor i in range(20000):\n    noise = os.urandom(40)")
    recording = ttd.record(one_python, "--max-size=100K", script)
    with api.open(recording.path) as trace:
        first = trace.first_step
        assert 0 < first == recording.info()["first_step"]
        assert trace[first] == next(iter(trace)) == trace[-len(trace)]
        assert numbers(trace[: first + 2]) == numbers(trace[0 : first + 2]) == [first, first + 1]
        assert numbers(trace[first + 1 : 0 : -1]) == [first + 1, first]
        assert not trace[:first] and not list(trace.output())
        with pytest.raises(IndexError, match=f"holds steps {first} to"):
            trace[0]


def test_moves_are_the_replayers(trace, recording):
    moves = {
        "step": lambda step: step.next(),
        "rstep": lambda step: step.previous(),
        "next": lambda step: step.over(),
        "rnext": lambda step: step.over(backward=True),
        "return": lambda step: step.out(),
        "rreturn": lambda step: step.out(backward=True),
    }
    cases = list(itertools.product(trace[20:28], moves))
    stops = recording.replay(*(it for step, move in cases for it in (f"goto {step.number}", move)))
    assert numbers(moves[move](step) for step, move in cases) == [s["step"] for s in stops[1::2]]
    assert trace[0].previous() is None and trace[-1].next() is None


def test_outer_frames_and_threads(trace):
    calls = list(trace.calls("Cart.add"))
    module, main, add = calls[2].step.stack
    assert [module.function, main.function, add.function] == ["<module>", "main", "Cart.add"]
    assert add == calls[2].step.frame and main.line == HOT
    assert main.locals["price"] == 3 and main.eval("cart.total") == 3
    assert main.out().returned.type == "Cart"
    assert [change.new for change in main.history("price")] == list(range(1, 151))
    threaded = calls[-1].step
    assert threaded.thread != trace[0].thread and threaded.previous() is None
    assert [frame.function for frame in threaded.full_stack][-2:] == ["Thread.run", "Cart.add"]


def test_plain_data(trace):
    names = trace.crash.globals
    scalars = [None, True, -5, 2**64, -(7**9000), 0.1, -0.0, 1e22, math.inf, 1 - 2j]
    texts = ["", "é\n\x1b[2J", "\ud83d\ude00", "x" * 200, "é" * 9000, b"\0\xff", bytearray(b"ab")]
    for name, expected in ("scalars", scalars), ("texts", texts):
        for found in names[name].to_python(), [item.to_python() for item in names[name].items]:
            assert found == expected and list(map(type, found)) == list(map(type, expected))
    assert math.copysign(1, names["scalars"][6].to_python()) == -1
    assert math.isnan(names["nan"].to_python())
    assert names["nested"] == {(1, (2,)): {3}, frozenset({4}): [collections.deque([5])], "k": {}}
    assert list(names["ordered"].to_python()) == ["b", "a"] and names["point"] == (1, 2)
    loop = names["loop"].to_python()
    assert loop[0][0] is loop


def test_deep_data(api, ttd, one_python):
    source = "deep = []\nfor i in range(1500):\n    deep = [(deep, i)]\npass"
    with api.open(ttd.record(one_python, ttd.write("deep.py", source)).path) as trace:
        deep = trace[-1].globals["deep"].to_python()
    for expected in reversed(range(1500)):
        ((deep, number),) = deep
        assert number == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("cart", "has no plain form"),
        ("money", "has no plain form"),
        ("[1, {2: money}]", r"Decimal\('1.5'\) has no plain form"),
        ("range(3)", "has no plain form"),
        ("password", "is redacted"),
        ("[password]", "is redacted"),
        ("cut", "not recorded whole"),
        ("(cut_dict,)", "not recorded whole"),
        ("cut_text", "not recorded whole"),
    ],
)
def test_plain_data_is_refused_unless_exact(api, trace, expression, message):
    value = trace.crash.eval(expression)
    for use in value.to_python, lambda: value == 1, lambda: bool(value):
        with pytest.raises(api.TraceError, match=message):
            use()


def test_what_an_uncertain_object_holds_is_uncertain(api, ttd, one_python):
    source = "import ctypes\nbig = list(range(20000))\nfor i in range(5):\n"
    source += " ctypes.pythonapi.PyList_Reverse(ctypes.c_void_p(id(big)))"
    script = ttd.write("drift.py", source)
    recording = ttd.record(one_python, script, env={"TTD_ALLOWANCE_PERCENT": "0"})
    with api.open(recording.path) as trace:
        step = next(step for step in trace[4:] if step.globals["big"].uncertain)
        big = step.globals["big"]
        for value in big, big[0], step.eval("big[0]"), step.eval("[big[0]]")[0]:
            assert value.uncertain and value.text.endswith("<uncertain>")
            with pytest.raises(api.TraceError, match="is uncertain"):
                value.to_python()


def test_children(api, trace):
    names, computed = trace.crash.globals, trace.crash.eval("{n: [n, cart] for n in many[:3]}")
    assert len(names["many"].items) == 2500 and names["many"][-1] == 2499
    assert names["many"].items[998:1002] == [998, 999, 1000, 1001]
    assert names["cart"].attributes["me"].attributes["me"].id == names["cart"].id
    assert names["nested"][1, (2,)] == {3}
    assert computed[2][0] == 2 and computed[2][1].id == names["cart"].id
    assert trace.crash.eval("ordered.items()").items[0] == ("b", 2)
    assert names["cut"].omitted == 500 and names["cut"][2999] == 2999
    keys = trace.crash.eval("cut_dict.keys()")
    assert (keys.omitted, len(keys.items)) == (500, 3000)
    for value, key, error in [
        (names["cut"], -1, api.TraceError),
        (names["cut_dict"], 3400, api.TraceError),
        (names["many"], 2500, IndexError),
        (names["nested"], "absent", KeyError),
        (names, "absent", KeyError),
        (names["proxy"], "a", TypeError),
        (names["counter"], 3, KeyError),
        (names["nested"][1, (2,)], 0, TypeError),
        (names["many"], "a", TypeError),
        (trace.crash.eval("'abc'"), 0, TypeError),
        (trace.crash.eval("ordered.keys()"), 0, TypeError),
    ]:
        with pytest.raises(error):
            value[key]


def test_arrays_and_tables(api, ttd, one_python):
    source = "import numpy as np, pandas as pd\na = np.eye(2)\ndf = pd.DataFrame({'x': [7, 8]})"
    source += "\nimport array\ntyped, series = array.array('f', [0.1]), df['x']"
    script, env = ttd.write("science.py", source), packages.environment(one_python)
    with api.open(ttd.record(one_python, script, env=env).path) as trace:
        array, table = trace[-1].globals["a"], trace[-1].globals["df"]
        assert (list(array.items), array.attributes["shape"]) == ([1, 0, 0, 1], (2, 2))
        assert (list(table.items), table.attributes["columns"]) == ([(0, 7), (1, 8)], ["x"])
        end = trace[-1]
        assert end.eval("a.shape == (2, 2), df.shape[0], series.shape") == (True, 2, (2,))
        assert end.globals["typed"][0] == 0.10000000149011612
        assert array.attributes["dtype"] == "float64"
        for name in "a", "typed", "series", "df":
            assert ("dtype" in end.globals[name].attributes) == (name == "a")
            with pytest.raises(api.TraceError, match="dtype"):
                end.eval(f"{name}.dtype")


def test_questions_of_the_whole_run(trace):
    totals = list(itertools.accumulate(range(1, 151)))
    history, calls = trace.crash.history("cart.total"), trace.calls("add")
    assert next(history).new == 0
    log = trace.log("app.py", HOT, "f'{price}!'")
    for price, change, call, logged in zip(range(1, 151), history, calls, log, strict=False):
        assert change.new == call.value == call.end.returned == totals[price - 1]
        assert change.visible.eval("self.total") == change.new
        assert call.arguments["self"].attributes["total"] == change.old
        assert (logged.text, logged.step.locals["price"]) == (f"{price}!", price)
    assert price == 150 and next(history, None) is None
    assert len(list(trace.calls("add", start=call.step))) == 2
    raised = [(it.exception.type, it.fate, it.end and it.end.function) for it in trace.exceptions()]
    assert raised == [("KeyError", "caught", "main"), ("ZeroDivisionError", "uncaught", None)]
    assert [it.text for it in trace.output() if it.stream == "stdout"] == ["a;;b", "-x é"]
    assert any(found.holder == "returns" for found in trace.find(totals[-1]))
    assert not list(trace.find(str(totals[-1])))
    link = trace.crash.why("cart.total")[0]
    assert (link.function, link.value) == ("Cart.add", totals[-1])
    assert [step.returned for step in trace if step.kind == "yield"] == [1.5]


def test_rows_say_what_they_may_lack(api, ttd, one_python):
    program = ttd.write("cut.py", "cut, whole = [0] * 60, [0] * 40\ncut[55] = 1")
    with api.open(ttd.record(one_python, "--max-items=50", program).path) as trace:
        rows = trace[-1].history("cut")
        assert rows.gaps == (api.Gap("omitted", 2, trace[-1].number, None),)
        assert "omitted" in repr(rows) and trace[-1].history("whole").gaps == ()


def test_pages_join_up_across_chunks(api, ttd, one_python):
    source = """
        def work(n):
            for _ in range(1000):
                pass
            return f"n={n}"
        seen = []
        for last in range(130):
            seen = [work(last)]
    """
    recording = ttd.record(one_python, ttd.write("pages.py", textwrap.dedent(source)))
    with api.open(recording.path) as trace:
        for rows, command in [
            (trace[-1].history("last"), "history last"),
            (trace.calls("work"), "calls work"),
            (trace.log("pages", 5, "n"), "log pages:5 n"),
            (trace.find("n="), "find n="),
        ]:
            first, rest = recording.replay(command, "more all")
            expected = [row["step"] for row in first["rows"] + rest["rows"]]
            assert numbers(row.step for row in rows) == expected and len(expected) >= 130
        assert [call.value for call in trace.calls("work")] == [f"n={n}" for n in range(130)]


def test_no_text_becomes_a_second_command(api, trace):
    assert trace.crash.eval("(1 +\n2)") == 3 and trace.crash.eval("-1") == -1
    assert trace.crash.eval("'é;;\u2028'") == "é;;\u2028"
    for text in "one\nquit", ";;", "-x é":
        assert list(trace.find(text))
    for text in "1\nquit", "1;; quit", "", "'\ud800'", "\0", "absent", "x" * 100_000:
        for ask in trace.crash.eval, trace.crash.why, trace.crash.history:
            with pytest.raises(api.TraceError):
                ask(text)
        assert trace.crash.eval("len(many)") == 2500


def test_each_piped_line_gets_one_reply(ttd, recording):
    lines = ["{", '{"request": "nonsense"}', '{"request": "stack", "step": 99999}', "p )", "bogus"]
    lines += ['{"request": "data", "handle": {"step": 1, "root": {"object": 99999999}}}']
    done = ttd.run("replay", "--json", recording.path, stdin="\n".join([*lines, "p 1"]))
    replies = [reply["reply"] for reply in driver.json_lines(done.stdout)]
    assert (replies, done.stderr) == (["error"] * len(lines) + ["value"], "")


def test_reprs_are_inert(trace):
    step = trace.crash.previous().previous()
    names = trace.crash.globals
    things = [trace, step, step.stack, trace[-5:], names, names["escape"], names["texts"].items]
    things += [trace.crash.why("escape"), trace.crash.history("escape"), trace.find("\x1b")]
    assert all("\x1b" not in repr(thing) + str(thing) for thing in things)
    assert all(r"\x1b" in repr(thing) for thing in things[1:])


def test_threads_share_a_trace(trace):
    def prices(order):
        return [step.eval("price").to_python() for step in trace[::order] if step.line == HOT]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(prices, [1, -1, 1, -1]))
    assert found == [list(range(1, 151)), list(range(150, 0, -1))] * 2


def test_paths_and_errors_at_opening(api, recording, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "-é b.ttd", os.fsdecode(b"\xff.ttd"):
        shutil.copy(recording.path, name)
        with api.open(name) as trace:
            assert trace.crash is not None
    Path("text.ttd").write_text("hello " * 50)
    before = children()
    for path, process, message in [
        ("absent.ttd", None, "^cannot open absent.ttd: No such file"),
        ("text.ttd", None, "^cannot open text.ttd: .*not a ttd trace"),
        (recording.path, 7, "there is no process 7"),
    ]:
        with pytest.raises(api.TraceError, match=message):
            api.open(path, process=process)
    assert children() <= before


def test_another_process(api, ttd, one_python):
    source = "import os\nif pid := os.fork():\n    os.wait()\npass"
    path = ttd.record(one_python, ttd.write("fork.py", source)).path
    with api.open(path) as parent, api.open(path, process=parent.processes[1].process) as child:
        assert parent[-1].eval("pid") == parent.processes[1].pid
        assert child[-1].eval("pid") == 0


def test_it_outlives_an_interruption_and_its_child(api, recording, tmp_path):
    before = children()
    path = shutil.copy(recording.path, tmp_path / "replaced.ttd")
    with api.open(path) as trace:
        many = trace.crash.globals["many"]
        path.unlink()
        (child,) = children() - before
        os.kill(child, signal.SIGKILL)
        with pytest.raises(api.TraceError, match="ended with status -9"):
            many.to_python()
        assert many[7] == 7

        def interrupt(_, frame):
            if frame.f_code.co_name == "exchange":
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

        # A stopped child stands for a long question.
        (child,) = children() - before
        os.kill(child, signal.SIGSTOP)
        handler = signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        with pytest.raises(KeyboardInterrupt):
            trace.crash.eval("'abandoned'")
        signal.signal(signal.SIGALRM, handler)
        assert child not in children()
        assert trace.crash.eval("'next'") == "next"
    assert children() <= before
    with pytest.raises(api.TraceError, match="closed"):
        many.to_python()


def test_the_child_lasts_as_long_as_anything_from_the_trace(api, recording):
    before = children()
    many = api.open(recording.path).crash.globals["many"]
    gc.collect()
    assert many[3] == 3
    del many
    assert children() <= before


def test_a_whole_script(python, recording, environment):
    script = """
        import os, sys
        before = set(sys.modules)
        from ttd import *
        import ttd
        loaded = set(sys.modules) - before
        assert not loaded & {"subprocess", "json", "dataclasses", "ttd._trace"}, loaded
        assert open is __builtins__.open and "Step" in dir(ttd)

        trace = ttd.open(sys.argv[1])
        assert isinstance(trace[0], ttd.Step)
        if not os.fork():
            sys.exit(trace.crash.eval("many[3]").to_python())
        print(os.waitstatus_to_exitcode(os.wait()[1]), trace.crash.eval("many[4]"))
    """
    command = "-X", "dev", "-c", textwrap.dedent(script), recording.path
    done = driver.run(python, *command, env=environment)
    assert (done.stdout, done.stderr) == ("3 4\n", "")


def test_the_manuals_examples(api, ttd, one_python, monkeypatch):
    ttd.record(one_python, ROOT / "samples/tickets.py").path.rename(ttd.folder / "bug.ttd")
    monkeypatch.chdir(ttd.folder)
    result = doctest.testfile(str(ROOT / "docs/scripting.md"), module_relative=False)
    assert result.attempted > 10 and not result.failed
