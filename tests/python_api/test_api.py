"""`ttd.record` and `ttd.mark`, in a program that `ttd record` did not start."""

import json
import signal
import textwrap

import pytest

from harness import driver, library


class Program:
    def __init__(self, ttd, python):
        self.ttd, self.python = ttd, python
        self.env = library.lay_out(ttd.folder / "library")

    def run(self, source, status=0):
        self.ttd.write("app.py", textwrap.dedent(source).lstrip())
        self.done = driver.run(self.python, "app.py", cwd=self.ttd.folder, env=self.env)
        assert self.done.returncode == status, self.done.stderr
        return self.done

    def trace(self, name="x.ttd"):
        return driver.Recording(self.ttd.binary, self.ttd.folder / name, self.done)

    def files(self):
        return {file.name for file in self.ttd.folder.iterdir()} - {"app.py", "library"}


@pytest.fixture
def program(ttd, python):
    return Program(ttd, python)


@pytest.fixture
def one_program(ttd, one_python):
    return Program(ttd, one_python)


def values(trace, place, *expressions):
    answers = trace.replay(f"goto {place}", *(f"p {expression}" for expression in expressions))
    assert not any(answer.get("uncertain") for answer in answers)
    return [answer["text"] for answer in answers[1:]]


def marks(trace):
    return {mark["name"]: mark["step"] for mark in trace.replay("marks")[0]["marks"]}


def calls(trace, *options):
    return [step["function"] for step in trace.dump(*options) if step["event"] == "call"]


def test_block_has_its_own_lines_and_variables(program):
    done = program.run("""
        import ttd
        class Box:
            def __init__(self, n):
                self.n = n
            def __getitem__(self, key):
                return self.n
        def make(n):
            return Box(n)[0]
        def main():
            items = [sum(make(1) for _ in range(200))]
            with ttd.record("x.ttd") as recording:
                for i in range(3):
                    ttd.mark(f"round {i}")
                    items.append(make(i))
            print(recording.saved)
        main()
    """)
    trace = program.trace()
    assert done.stdout == "True\n"
    assert "ttd replay x.ttd" in done.stderr
    own = [step["line"] for step in trace.dump() if step["function"] == "main"]
    assert own == [12, 13, 14] * 3 + [12, 11]
    assert calls(trace) == ["make", "Box.__init__", "Box.__getitem__"] * 3
    assert values(trace, marks(trace)["round 2"], "i", "items") == ["2", "[200, 0, 1]"]
    assert values(trace, "end", "items") == ["[200, 0, 1, 2]"]


def test_steps_are_those_that_another_tracer_goes_on_seeing(program):
    done = program.run("""
        import asyncio, contextlib, json, sys, ttd
        exec('''
        seen = []
        def tracer(frame, event, argument):
            if frame.f_code.co_filename.endswith("app.py") and event != "exception":
                seen.append([event, frame.f_lineno])
            return tracer
        ''')
        @contextlib.contextmanager
        def recorded():
            with ttd.record("x.ttd"):
                yield
        async def fail():
            await asyncio.sleep(0)
            raise KeyError
        async def main():
            with recorded():
                seen.clear()
                assert sys.gettrace() is tracer
                try:
                    await fail()
                except KeyError:
                    sys.settrace(sys.gettrace())
                print(json.dumps(seen))
            assert sys.gettrace() is tracer
        sys.settrace(tracer)
        asyncio.run(main())
    """)
    seen = json.loads(done.stdout)
    steps = program.trace().dump()
    steps = [[step["event"], step["line"]] for step in steps if step["event"] != "exception"]
    start = steps.index(["line", 19])
    assert len(seen) > 12
    assert steps[start : start + len(seen)] == seen


@pytest.mark.parametrize("allowance", ["0", "100"])
def test_what_the_block_changes_is_true_or_marked(one_program, allowance):
    one_program.env["TTD_ALLOWANCE_PERCENT"] = allowance
    one_program.run("""
        import ttd
        def main():
            wide, deep = [0] * 500, {"a": [{"b": [0]}]}
            with ttd.record("x.ttd"):
                for i in range(1, 20):
                    wide[250] = deep["a"][0]["b"][0] = i
                    ttd.mark(str(i))
        main()
    """)
    trace = one_program.trace()
    found = marks(trace)
    assert len(found) == 19
    asked = ["p wide[250]", "p deep['a'][0]['b'][0]"]
    answers = trace.replay(*(part for step in found.values() for part in [f"goto {step}", *asked]))
    for index, name in enumerate(found):
        for answer in answers[3 * index + 1 : 3 * index + 3]:
            assert answer["text"] == name or (allowance == "0" and answer.get("uncertain"))


def test_block_adds_no_reference_to_the_receiver_of_a_c_method(program):
    # numpy's `resize` refuses an array that has one.
    source = """
        import sys, ttd
        def counts():
            items = [1]
            seen = []
            items.sort(key=lambda _: seen.append(sys.getrefcount(items)))
            return seen, [1].copy()
        plain = counts()
        with ttd.record("x.ttd"):
            assert counts() == plain, (counts(), plain)
    """
    program.run(source)


@pytest.mark.since(3, 12)
def test_monitoring_tool_that_came_first_sees_the_original(program):
    program.run("""
        import sys, ttd
        def work():
            return 1
        seen, monitoring, LINE = [], sys.monitoring, sys.monitoring.events.LINE
        monitoring.use_tool_id(1, "tool")
        monitoring.register_callback(1, LINE, eval("lambda *event: seen.append(event)"))
        monitoring.set_local_events(1, work.__code__, LINE)
        with ttd.record("x.ttd"):
            work()
        [(code, line)] = seen
        assert code is work.__code__ and line == 3
    """)
    assert calls(program.trace()) == ["work"]


def test_block_finds_a_built_in_method_that_was_a_key_before_it(program):
    done = program.run("""
        import ttd
        items = []
        table = {items.append: "found"}
        with ttd.record("x.ttd"):
            print(table[items.append], hash(items.append) == items.append.__hash__())
    """)
    assert done.stdout == "found True\n"


def test_block_sees_stores_that_were_specialised_before_it(program):
    program.env |= {"TTD_ALLOWANCE_PERCENT": "0"}
    program.run("""
        import collections, ttd
        holder = collections.UserList([0])
        for _ in range(1000):
            holder[0] = 0
        def main(data):
            holder[0] = 1
            ttd.mark("inside")
            holder[0] = 0
        padding = [holder.data.append(0) for _ in range(99)]
        with ttd.record("x.ttd"):
            main(holder.data)
    """)
    trace = program.trace()
    assert values(trace, marks(trace)["inside"], "data[0]") == ["1"]


def test_recordings_follow_one_another(program):
    program.run("""
        import ttd
        def helper(items):
            items.append(len(items))
        def echo():
            while True:
                got = yield
                ttd.mark("got")
        items = []
        with ttd.record("a.ttd", exclude="app.py:helper"):
            generator = echo()
            next(generator)
            helper(items)
        generator.send("between")
        with ttd.record("b.ttd"):
            helper(items)
            generator.send("second")
        with ttd.record("c.ttd", exclude="app.py:echo"):
            helper(items)
            generator.send("third")
    """)
    a, b, c = (program.trace(f"{name}.ttd") for name in "abc")
    assert [calls(a), calls(b), calls(c)] == [["echo"], ["helper", "echo"], ["helper"]]
    assert values(b, marks(b)["got"], "got", "items") == ["'second'", "[0, 1]"]
    assert values(c, "end", "items") == ["[0, 1, 2]"]
    assert "items.append(len(items))" in c.transcript("goto 2")


def test_decorator_keeps_only_the_call_that_failed(program):
    program.run("""
        import asyncio, ttd
        @ttd.record("x.ttd", only_on_error=True)
        def divide(n):
            return 1 / n
        @ttd.record("async.ttd")
        async def later(n):
            await asyncio.sleep(0)
            return n + 1
        @ttd.record("never.ttd", only_on_error=True)
        def leave():
            raise SystemExit(0)
        try:
            divide(0)
        except ZeroDivisionError:
            assert divide(2) == 0.5
        assert asyncio.run(later(1)) == 2
        leave()
    """)
    assert program.files() == {"x.ttd", "async.ttd"}
    where, n = program.trace().replay("where", "p n")
    assert (where["frames"][-1]["line"], n["text"]) == (4, "0")
    assert calls(program.trace("async.ttd")) == ["later", "later"]


def test_threads_and_children_are_recorded(program):
    program.run("""
        import os, subprocess, sys, threading, ttd
        def work():
            pass
        with ttd.record("x.ttd"):
            if os.fork() == 0:
                work()
                os._exit(0)
            os.wait()
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
            subprocess.run([sys.executable, "-c", "pass"], check=True)
    """)
    trace = program.trace()
    assert len({step["thread"] for step in trace.dump()}) == 2
    assert calls(trace, "--process", "1") == ["work"]
    assert calls(trace, "--process", "2") == ["<module>"]


def test_program_has_no_new_child_thread_or_descriptor(one_program):
    one_program.run("""
        import os, sys, ttd
        def state():
            try:
                os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return [os.listdir(f"/proc/self/{part}") for part in ("fd", "task")], sys.gettrace()
            raise AssertionError("there is a child")
        before = state()
        with ttd.record("x.ttd"):
            assert state() == before
        assert state() == before
        sys.breakpointhook = lambda: "called"
        assert breakpoint() == "called"
    """)


def test_trace_outlives_a_crash(one_program):
    source = """
        import ctypes, ttd
        with ttd.record("x.ttd", only_on_error=True):
            n = 7
            ctypes.string_at(1)
    """
    one_program.run(source, status=-signal.SIGSEGV)
    # Nothing is left that could wait for the collector.
    waiting = "until [ -e x.ttd ]; do sleep 0.05; done"
    driver.output_of("sh", "-c", waiting, cwd=one_program.ttd.folder)
    assert values(one_program.trace(), "end", "n") == ["7"]


def test_cell_has_its_source(program):
    program.run(r"""
        import linecache, ttd
        def run_cell(name, text):
            linecache.cache[name] = (len(text), None, text.splitlines(True), name)
            exec(compile(text, name, "exec"), globals())
        run_cell("<ipython-input-1-0a1b>", "def twice(n):\n    return 2 * n\n")
        run_cell("/tmp/ipykernel_1/23.py", "with ttd.record('x.ttd'):\n    é = twice(4)\n")
    """)
    shown = program.trace().transcript("goto 2", "where")
    assert "é = twice(4)" in shown
    assert "return 2 * n" in shown


def test_block_inside_ttd_record_leaves_marks(program):
    program.ttd.write("app.py", "import ttd\nwith ttd.record('x.ttd'):\n    ttd.mark('here')\n")
    trace = program.ttd.record(program.python, "app.py", env=program.env)
    assert list(marks(trace)) == ["start of x.ttd", "here", "end of x.ttd"]
    assert "did not write x.ttd" in trace.done.stderr
    assert {step["function"] for step in trace.dump()} == {"<module>"}
    assert program.files() == {trace.path.name}


def test_secrets_are_removed_unless_asked(one_program):
    one_program.run("""
        import os, ttd
        os.environ["SHOP_API_KEY"] = "-".join(["plum", "otter", "4711"])
        for name, redact in {"x.ttd": True, "raw.ttd": False}.items():
            try:
                with ttd.record(name, only_on_error=True, redact=redact):
                    held = os.environ["SHOP_API_KEY"]
                    raise ValueError(held)
            except ValueError:
                pass
    """)
    assert one_program.files() == {"x.ttd", "raw.ttd"}
    assert "plum-otter-4711" in str(one_program.trace("raw.ttd").dump("--values"))
    assert "plum-otter-4711" not in str(one_program.trace().dump("--values"))


def test_mark_alone_loads_nothing(one_program):
    one_program.run("""
        import ttd
        ttd.mark("nowhere")
        assert "recorder" not in open("/proc/self/maps").read()
    """)


def test_bad_arguments_are_refused_before_the_block(one_program):
    done = one_program.run("""
        import ttd
        for path, pattern in [("app.py", "a"), ("no/x.ttd", "a"), ("x.ttd", "[")]:
            try:
                with ttd.record(path, include=pattern):
                    print("ran")
            except ttd.RecordingError as error:
                print(error)
        with ttd.record("x.ttd"):
            pass
    """)
    own, missing, pattern = done.stdout.splitlines()
    assert "is not a trace" in own
    assert "No such file" in missing
    assert "'['" in pattern
    assert one_program.files() == {"x.ttd"}
