"""Threads, tasks, greenlets and processes, each with its own stack."""

import textwrap

import pytest

from harness import packages


def record(ttd, python, source, **options):
    recording = ttd.record(python, ttd.write("program.py", textwrap.dedent(source)), **options)
    assert (recording.done.returncode, recording.done.stderr) == (0, "")
    return recording


def calls(recording, function):
    return [
        row for row in recording.dump() if (row["event"], row["function"]) == ("call", function)
    ]


def recorded(stack):
    return [frame["function"] for frame in stack["frames"] if frame["kind"] == "recorded"]


def stacks_at(recording, function):
    moves = [each for row in calls(recording, function) for each in (f"goto {row['step']}", "w")]
    return [recorded(stack) for stack in recording.replay(*moves)[1::2]]


def test_threads_are_in_true_order(ttd, python):
    source = """
        import queue, threading
        log, there, back = [], queue.SimpleQueue(), queue.SimpleQueue()
        def note(turn): log.append(turn)
        def wait(): return there.get()
        def answer():
            while (turn := wait()) is not None:
                note(turn + 1)
                back.put(0)
        thread = threading.Thread(target=answer)
        thread.start()
        for turn in range(0, 20, 2):
            note(turn); there.put(turn); back.get()
        there.put(None)
        thread.join()
        note(20)
    """
    recording = record(ttd, python, source)
    notes = calls(recording, "note")
    assert [row["thread"] for row in notes] == [1, 2] * 10 + [1]
    turns = [recording.values_at(row["step"])["locals"]["turn"]["repr"] for row in notes]
    assert turns == [str(turn) for turn in range(21)]

    commands = f"goto {notes[3]['step']}", "threads", "thread 1", "w", "p log", "next"
    _, listed, _, stack, log, moved = recording.replay(*commands)
    assert [(row["number"], row["current"]) for row in listed["threads"]] == [(1, False), (2, True)]
    assert (recorded(stack), log["text"]) == (["<module>"], "[0, 1, 2]")
    assert moved["thread"] == 1
    assert moved["step"] > notes[3]["step"]
    assert len(recording.replay("goto end", "threads")[1]["threads"]) == 1


@pytest.mark.parametrize("eager", [False, True])
def test_each_task_has_its_own_stack(ttd, python, eager):
    source = f"""
        import asyncio
        def look(): pass
        async def inner(gate, seen):
            try:
                await gate.wait()
            finally:
                look()
        async def outer(gate, seen):
            await inner(gate, seen)
        async def main():
            if {eager} and hasattr(asyncio, "eager_task_factory"):
                asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
            gate, seen = asyncio.Event(), []
            first = asyncio.create_task(outer(gate, seen), name="first")
            second = asyncio.create_task(asyncio.wait_for(outer(gate, seen), None))
            second.set_name("second")
            await asyncio.sleep(0)
            for number in range(4):
                enough_for_a_chunk = str(number) * 300_000
            seen.append(1)
            look()
            first.cancel()
            gate.set()
            await asyncio.wait([first, second])
            look()
        asyncio.run(main())
        look()
    """
    recording = record(ttd, python, source)
    looks = calls(recording, "look")
    assert [row.get("task") for row in looks] == ["Task-1", "first", "second", "Task-1", None]
    commands = f"goto {looks[0]['step']}", "tasks", "task 2", "w", "p seen", "task 3", "w", "next"
    _, listed, _, first, seen, _, second, moved = recording.replay(*commands)
    places = [(row["number"], row["function"], row["current"]) for row in listed["tasks"]]
    assert places == [(1, "look", True), (2, "inner", False), (3, "inner", False)]
    assert recorded(first) == recorded(second) == ["outer", "inner"]
    assert seen["text"] == "[1]"
    assert (moved["task"], moved["function"]) == ("second", "inner")
    _, late, _, after = recording.replay(f"goto {looks[3]['step']}", "tasks", "goto end", "tasks")
    assert ([row["number"] for row in late["tasks"]], after["tasks"]) == ([1], [])
    assert len({row["frame"] for row in calls(recording, "inner")}) == 2


def test_unrecorded_frames_and_c_functions_are_in_the_stack(ttd, python):
    source = """
        import heapq
        def key(number): return number
        sorted([1], key=key)
        heapq.nsmallest(1, [1], key=key)
        [1].sort(key=key)
    """
    recording = record(ttd, python, source)
    stacks = [recording.transcript(f"goto {row['step']}", "w") for row in calls(recording, "key")]
    assert "  sorted (C, not recorded)\n> program.py:3 in key" in stacks[0]
    assert " in nsmallest (not recorded)\n> program.py:3 in key" in stacks[1]
    assert "  list.sort (C, not recorded)\n> program.py:3 in key" in stacks[2]


def test_a_c_function_that_has_returned_is_not_in_the_stack(ttd, python):
    source = """
        import json, os
        def look(*_, **__): return 0
        def key(number): return number
        def again(): yield look()
        def work(file):
            look(file.read())
            look(sorted([2, 1], key=key))
            look(*sorted([2, 1], key=key), other=file.read())
            work.text = file.read(); look()
            json.loads(file.read() + "{}", object_hook=look)
            [file.read(), *again()]
        for _ in range(20):
            work(open(os.devnull))
    """
    recording = record(ttd, python, source, env={"TTD_ALLOWANCE_PERCENT": "0"})

    def natives(function):
        moves = [it for row in calls(recording, function) for it in (f"goto {row['step']}", "w")]
        stacks = [stack["frames"] for stack in recording.replay(*moves)[1::2]]
        return [[it["function"] for it in stack if it["kind"] == "native"] for stack in stacks]

    assert natives("look") == [[]] * 120
    assert natives("key") == [["sorted"]] * 80


def test_a_line_that_lets_other_threads_run_has_its_step_before_theirs(ttd, one_python):
    source = """
        import ctypes, functools, os, threading
        (there, go), (back, done) = os.pipe(), os.pipe()
        def other():
            os.read(there, 1)
            os.write(done, b"x")
        # Reading an attribute calls C functions that let go of the GIL.
        class Slow:
            wake = property(functools.partial(ctypes.CDLL(None).write, go, b"x", 1))
            wait = property(functools.partial(ctypes.CDLL(None).read, back, bytes(9), 1))
            _as_parameter_ = 0
        def work(slow):
            if slow.wake + slow.wait:
                return 1
        threading.Thread(target=other).start()
        work(Slow())
    """
    rows = record(ttd, one_python, source).dump()
    lines = [(row["function"], row["line"]) for row in rows if row["event"] == "line"]
    assert lines.index(("work", 13)) < lines.index(("other", 6))


def test_an_exception_leaves_a_function_with_no_stack_at_its_line(ttd, python):
    source = """
        def again():
            raise
        try:
            try:
                1 / 0
            except ZeroDivisionError:
                again()
        except ZeroDivisionError:
            pass
    """
    rows = [row for row in record(ttd, python, source).dump() if row["function"] == "again"]
    assert (rows[-1]["event"], rows[-1]["line"]) == ("return", 3)


def test_greenlets_have_their_own_stacks(ttd, python):
    source = """
        import threading, greenlet
        def look(): pass
        def pause(): greenlet.getcurrent().parent.switch()
        def body():
            try:
                pause()
            finally:
                look()
        def start():
            child = greenlet.greenlet(body)
            child.switch()
            return child
        resumed, killed, dropped = start(), start(), start()
        look()
        resumed.switch()
        killed.throw()
        del dropped
        kept = []
        def leave(): kept.append(start())
        library = "import greenlet\\ndef run(body, kept): kept.append(greenlet.greenlet(body));"
        exec(library + "kept[-1].switch()")
        for target, arguments in [(leave, ()), (run, (body, kept)), (look, ())] * 10:
            thread = threading.Thread(target=target, args=arguments)
            thread.start()
            thread.join()
        look()
    """
    recording = record(ttd, python, source, env=packages.environment(python))
    main, child = [["<module>", "look"]], [["body", "look"]]
    assert stacks_at(recording, "look") == main + child * 3 + [["look"]] * 10 + main
    listed = recording.replay(f"goto {calls(recording, 'look')[0]['step']}", "threads")[1]
    assert [row["function"] for row in listed["threads"]] == ["look", "pause", "pause", "pause"]


def test_gevent(ttd, python):
    source = """
        from gevent import monkey; monkey.patch_all()
        import gevent, time
        def look(name): print(name, end="")
        def descend(name, depth):
            if depth:
                return descend(name, depth - 1)
            for _ in range(2):
                look(name)
                time.sleep(0)
        gevent.joinall([gevent.spawn(descend, "a", 0), gevent.spawn(descend, "b", 2)])
    """
    recording = record(ttd, python, source, env=packages.environment(python))
    assert recording.done.stdout == "abab"
    assert stacks_at(recording, "look") == [["descend", "look"], ["descend"] * 3 + ["look"]] * 2


def test_switching_processes_keeps_breakpoints(ttd, one_python):
    source = """
        import os
        def work(who):
            return who
        if pid := os.fork():
            os.waitpid(pid, 0)
        work("parent" if pid else "child")
    """
    commands = "b work", "process 1", "processes", "c", "p who"
    *_, listed, _, who = record(ttd, one_python, source).replay(*commands)
    assert [row["current"] for row in listed["processes"]] == [False, True]
    assert who["text"] == "'child'"
