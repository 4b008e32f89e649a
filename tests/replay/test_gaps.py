"""A search sees all that it is asked about, or its answer says what it could not see."""

import textwrap

import pytest

from harness import packages

# Memory that is written through its address is beyond anything but comparison.
UNSEEN = """
import ctypes
class Box:
    pass
def visit(turn):
    return turn
def fill(address=ctypes.c_void_p, append=ctypes.pythonapi.PyList_Append):
    append(address(where), ctypes.py_object(None))
pile, calm = list(range(5000)), 0
where = id(pile)
visit(-1)
for turn in range(3):
    fill()
    visit(turn)
"""


def record(ttd, python, source, *options, **arguments):
    program = ttd.write("program.py", textwrap.dedent(source).lstrip("\n"))
    return ttd.record(python, *options, program, **arguments)


def causes(answer):
    return {gap["cause"] for gap in answer.get("gaps", [])}


def values(answer):
    return [row["new"] and row["new"]["text"] for row in answer["rows"]]


def holders(answer):
    return [row["holder"] for row in answer["rows"]]


@pytest.fixture
def unseen(ttd, one_python):
    return record(ttd, one_python, UNSEEN, env={"TTD_ALLOWANCE_PERCENT": "0"})


def test_a_condition_that_is_false_of_an_uncertain_value_is_reported(unseen):
    visits = unseen.replay("log 5 len(pile)")[0]["rows"]
    doubted = [row["step"] for row in visits if row.get("uncertain")]
    assert len(doubted) >= 3
    gap = {"cause": "uncertain", "first": doubted[0], "last": doubted[-1], "breakpoint": 1}
    for condition in "len(pile) == 5001", "not pile", "pile[0]":
        _, forth, back, again = unseen.replay(f"break visit, {condition}", "c", "rc", "goto 1")
        assert (forth["reason"], forth["gaps"], back["gaps"]) == ("end", [gap], [gap]), condition
        assert "gaps" not in again
    assert "Breakpoint 1 may have missed" in unseen.transcript("break visit, not pile", "c")
    assert "gaps" not in unseen.replay("break visit, calm", "c")[1]

    # Only the steps that a move passed count.
    *_, stop = unseen.replay("break visit, not pile", "break visit, turn == 1", "c")
    assert stop["gaps"] == [gap | {"last": stop["step"]}]
    # A doubtful hit shifts the number of each later one.
    *_, stop = unseen.replay("break visit, pile", "hits 1 9", f"goto {doubted[-1]}", "c")
    assert stop["gaps"] == [gap]


def test_other_searches_over_an_uncertain_value(unseen):
    _, pile, length, calm, found, logged = unseen.replay(
        "goto end", "history pile", "history len(pile)", "history calm", "find 5", "log 5 pile"
    )
    assert causes(pile) == causes(length) == causes(found) == {"uncertain"}
    assert causes(calm) == set()
    assert logged["rows"][-1]["uncertain"]
    assert causes(unseen.replay("goto end", "watch pile[0]", "rc")[-1]) == {"uncertain"}


REBINDING = """
    from types import SimpleNamespace as Bag
    class Db:
        retries = 1
        def __init__(self, timeout):
            self.timeout = timeout
    class Lazy:
        timeout = property(lambda self: 7)
    def main():
        app = Bag(db=None, pools={("eu", 1): [Db(1)]}, stack=[1], inner=Bag(depth=0))
        app.db = old = Db(30)
        app.db.timeout = 31
        app.db = Db(45)
        old.timeout = -1
        for turn in range(TURNS):
            app.db = Db(45)
        app.db.timeout = 46
        app.db.retries = 2
        app.db.__dict__ = {"timeout": 47}
        app.pools = {("eu", app.stack[0]): [Db(2)]}
        app.pools["eu", app.stack[0]].insert(0, Db(3))
        app.stack.append(2)
        app.stack.pop()
        app.inner.depth = 1
        other = Bag(db=Db(5))
        for item in Bag(price=1), Bag(price=2):
            item.price += 10
        breakpoint()
        other.db = Lazy()
    main()
"""


@pytest.mark.parametrize("turns", [0, 12_000])
def test_a_path_is_followed_when_a_part_of_it_is_rebound(ttd, one_python, turns):
    recording = record(ttd, one_python, REBINDING.replace("TURNS", str(turns)))
    expected = {
        "app.db.timeout": ["30", "31", "45", "46", "47"],
        "app.db.retries": ["1", "2", "1"],
        "app.pools['eu', 1][0].timeout": ["1", "2", "3"],
        "app.stack[-1]": ["1", "2", "1"],
    }
    answers = recording.replay(*(f"history {path}" for path in expected))
    assert {it["expression"]: values(it) for it in answers} == expected
    assert not any(map(causes, answers))
    assert [row["line"] for row in answers[0]["rows"]] == [5, 11, 12, 16, 18]

    _, *stops = recording.replay("watch app.db.timeout", "rc", "rc", "rc", "rc", "c", "c")
    assert [stop["watched"]["by"]["line"] for stop in stops] == [18, 16, 12, 11, 11, 12]


def test_what_a_path_cannot_follow_is_reported(ttd, one_python):
    recording = record(ttd, one_python, REBINDING.replace("TURNS", "0"))
    item, lazy, whole, listed = recording.replay(
        "history item.price", "history other.db.timeout", "history app", "history [app.inner]"
    )
    assert values(item) == ["2", "12"]
    assert [(gap["cause"], gap["name"]) for gap in item["gaps"]] == [("rebound", "item")]
    assert causes(lazy) == {"needs_code"}
    assert whole["rows"][-1]["line"] == listed["rows"][-1]["line"] == 23
    assert causes(recording.replay("watch other.db.timeout", "c", "c")[-1]) == {"needs_code"}


def test_a_step_looks_past_the_changes_of_other_threads(ttd, one_python):
    source = """
        import threading
        def work():
            seen.append("other")
        def both():
            thread = threading.Thread(target=work)
            thread.start(); thread.join()
            seen.append("own")
        seen = []
        breakpoint()
        both()
        pass
    """
    *_, stop = record(ttd, one_python, source).replay("next", "watch seen", "next")
    assert stop["watched"]["by"]["line"] == 7


def test_what_was_cut_is_reported(ttd, one_python):
    source = """
        import io
        def main():
            whole, cut, table = [0] * 40, [0] * 60, {}
            nested, file, wide = {"in": cut}, io.StringIO(), ["word"] * 40
            cut[55] = whole[5] = wide[39] = 1
            file.write("text")
            for key in range(60):
                table[key] = key
            breakpoint()
        main()
    """
    recording = record(ttd, one_python, source, "--max-items", "50")
    for name in "cut", "nested", "file", "table":
        assert causes(recording.replay(f"history {name}")[0]) == {"omitted"}, name
    beyond = ttd.run("replay", recording.path, "-c", "history cut[55]")
    assert "not recorded" in beyond.stderr
    assert not any(map(causes, recording.replay("history whole", "history cut[5]")))
    *_, late = recording.replay("break 8", "rc 55", "history sum(table)")
    assert causes(late) == {"omitted"}
    assert causes(recording.replay("history wide + []")[0]) == {"limit"}
    assert causes(recording.replay("watch cut", "rc")[1]) == {"omitted"}
    assert causes(recording.replay("find 1")[0]) == {"omitted"}


def test_find_reports_a_text_that_was_cut_or_redacted(ttd, one_python):
    source = 'text = "é" * 3000 + "needle".upper()'
    (whole,) = record(ttd, one_python, source).replay("find NEEDLE")
    (cut,) = record(ttd, one_python, source, "--max-text", "2000").replay("find NEEDLE")
    assert whole["rows"] and not causes(whole)
    assert not cut["rows"] and causes(cut) == {"omitted"}

    recording = record(ttd, one_python, 'password = "Zq81-" + "swordfish".title()')
    secret, absent, label = recording.replay("find Sword", "find marlin", "find <redacted:1>")
    # The answer must not tell whether a guess is right.
    assert secret == absent and causes(secret) == {"redacted"}
    assert not causes(label)


def test_find_takes_numbers_by_value_and_texts_whole(ttd, one_python):
    source = """
        import datetime, decimal
        def main():
            whole, real, price, big = 7, 7.0, decimal.Decimal("7.00"), 10**20 + 1
            near, day, bad, off = decimal.Decimal("0.57"), datetime.date(7, 7, 7), 1e999 * 0, False
            block = bytearray(b"." * 61 + b"needle".upper())
            text = "." * 5000
            text += "hay"
            text += "stack"
        main()
    """
    recording = record(ttd, one_python, source)
    sevens = ["whole =", "real =", "price ="]
    expected = {
        "7": sevens,
        "7.0": sevens,
        "0.57": ["near ="],
        "nan": ["bad ="],
        "False": ["off ="],
        str(10**20 + 1): ["big ="],
        str(10**20): [],
        "NEEDLE": ["in bytearray:"],
        "haystack": ["in a long text:"],
    }
    for needle, answer in zip(
        expected, recording.replay(*(f"find {it}" for it in expected)), strict=True
    ):
        # The program's path may have any digits.
        rows = [row["holder"] for row in answer["rows"] if row["function"] == "main"]
        assert rows == expected[needle], needle


def test_arrays_and_tables(ttd, one_python):
    source = """
        import numpy as np, pandas as pd
        def main():
            score, count, bad = np.float64(0.57), np.int16(7), np.float32("nan")
            zeros, days = np.zeros(7), np.array([7], "datetime64[D]")
            singles = np.array([0.1], "float32")
            short, long = pd.DataFrame({0: [0.0] * 9}), pd.DataFrame({0: [0.0] * 1000})
            long.loc[500, 0] = -1.0
            breakpoint()
        main()
    """
    recording = record(ttd, one_python, source, env=packages.environment(one_python))
    seven, nan, tenth, zeros, short, long = recording.replay(
        "find 7", "find nan", "find 0.1", "history zeros", "history short", "history long"
    )
    assert [row["holder"] for row in seven["rows"] if 3 <= row["line"] <= 5] == ["count ="]
    assert "bad =" in holders(nan) and "in ndarray:" in holders(tenth)
    assert ["omitted" in causes(it) for it in (zeros, short, long)] == [False, False, True]


def test_steps_that_the_trace_lacks_are_reported(ttd, one_python):
    source = """
        def work(turn):
            return turn
        for turn in range(40):
            work(turn)
    """
    recording = record(ttd, one_python, source)
    questions = ["find 3", "calls", "log 2 turn", "output", "exceptions", "history turn"]
    assert not any(map(causes, recording.replay("goto end", *questions)))

    ttd.run("share", recording.path, "-o", "part.ttd", "--from", "50", "--to", "100")
    part = type(recording)(recording.binary, ttd.folder / "part.ttd", recording.done)
    dropped = {"cause": "dropped", "first": 0, "last": 49}
    cut_short = {"cause": "cut_short", "first": 100, "last": 100}
    for answer in part.replay(*questions[:-1]):
        assert answer["gaps"][:2] == [dropped, cut_short]
    _, forth, back = part.replay("break work, turn == 0", "c", "rc")
    assert (forth["gaps"], back["gaps"]) == ([cut_short], [dropped])
    *_, local, _, shared = part.replay("break work", "c 2", "history turn", "up", "history turn")
    assert (causes(local), causes(shared)) == (set(), {"dropped", "cut_short"})
