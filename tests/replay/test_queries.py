"""Stops, and the questions about a whole run, on real traces."""

import json
import re

import pytest

from harness import PROGRAMS

SHOP = PROGRAMS / "shop.py"
TURNS = 60_000
LONG = f"""
import types

counter = 0

def numbers():
    made = 0
    while True:
        made += 1
        yield made

def main():
    global counter
    box, table, seen, source = types.SimpleNamespace(), {{}}, [], numbers()
    point = type("Point", (), {{}})()
    for turn in range({TURNS}):
        last = next(source)
        counter += 1
        point.x = turn
        point.y = -1
        table[turn % 50] = turn
        if turn % 20_000 == 7:
            table.pop(0)
            seen.append(turn)
            box.rare = turn
    breakpoint()

main()
"""


def line(comment):
    lines = SHOP.read_text().splitlines()
    (number,) = [at for at, text in enumerate(lines, 1) if text.endswith(f"# {comment}")]
    return number


def text(shown):
    return shown and shown["text"]


def history(answer):
    return [(row["line"], text(row["new"])) for row in answer["rows"]]


def change(stop):
    watched = stop["watched"]
    return watched["by"]["line"], text(watched["old"]), text(watched["new"])


@pytest.fixture
def shop(ttd, python):
    return ttd.record(python, SHOP)


def test_a_condition_holds_in_both_directions(shop):
    moves = "rc", "p item", "rc", "p item", "rc", "c", "p item"
    answers = shop.replay(f"break {line('add')}, price > 3", *moves)
    assert answers[0]["condition"] == "price > 3"
    assert [answers[at]["text"] for at in (2, 4, 7)] == ["'fig'", "'pear'", "'pear'"]
    assert answers[5]["reason"] == "start"


def test_a_failing_condition_stops_and_says_why(shop):
    _, stop = shop.replay(f"break {line('add')}, prise > 3", "rc 3")
    assert "prise" in stop["condition_failed"]
    assert shop.replay(f"goto {stop['step']}", "p item")[1]["text"] == "'fig'"


def test_catch_stops_once_for_each_exception_of_a_class(shop):
    _, _, *stops = shop.replay("catch LookupError", "goto end", "rc", "rc", "rc")
    assert [stop["reason"] for stop in stops] == ["uncaught", "breakpoint", "start"]
    assert stops[1]["line"] == line("raise")
    _, _, *stops = shop.replay("catch", "goto start", "c", "c", "c")
    assert [stop["line"] for stop in stops[:2]] == [line("raise"), line("crash")]
    assert stops[2]["reason"] == "end"


def test_watch_follows_the_object_through_aliases(shop):
    _, _, back, forth = shop.replay("watch lines", "rc", "rc", "c")
    tampering = line("tamper"), "['apple', 'pear', 'fig']", "['worm', 'pear', 'fig']"
    assert change(back) == change(forth) == tampering
    assert back["line"] == line("tamper")
    assert forth["step"] == back["step"] + 1 == back["watched"]["visible"]


def test_watch_takes_any_expression(shop):
    _, back, _, forth = shop.replay("watch count > 5", "rc", "rc", "c 2")
    assert change(back) == change(forth) == (line("count"), "False", "True")


def test_stops_are_listed_and_cleared(shop):
    *_, listed, _, left, stop = shop.replay(
        "catch KeyError", "watch count", "break", "clear 2", "break", "rc"
    )
    catch, watch = listed["breakpoints"]
    assert (catch["catch"], watch["watch"]) == ("KeyError", "count")
    assert left["breakpoints"] == [catch]
    assert stop["line"] == line("raise")


def test_history_gives_each_value_with_its_line(shop):
    count, _, total, lines = shop.replay(
        "history count", "up", "history cart.total", "history cart.lines"
    )
    assert history(count)[1:] == [(line("count"), value) for value in ("3", "7", "11")]
    sums = [(line("add"), value) for value in ("3", "8", "708")]
    assert history(total) == [(line("zero"), "0"), *sums]
    assert history(lines)[-2] == (line("tamper"), "['worm', 'pear', 'fig']")
    assert lines["rows"][-2]["inside"] == "list[0] = 'worm'"


def test_log_reports_each_run_of_a_line(shop):
    logged, failed = shop.replay(
        f'log shop.py:{line("add")} f"{{item}} {{price:04}}"', f"log {line('add')} prise"
    )
    assert [row["text"] for row in logged["rows"]] == ["apple 0003", "pear 0005", "fig 0700"]
    assert ["prise" in row["error"] for row in failed["rows"]] == [True] * 3


def test_output_leads_to_the_line_that_printed(shop):
    rows = shop.replay("output")[0]["rows"][:3]
    assert [(row["line"], row["stream"], row["text"]) for row in rows] == [
        (line("report"), "stdout", "total 3"),
        (line("complain"), "stderr", "no kiwi"),
        (line("report"), "stdout", "total 8"),
    ]
    (stop,) = shop.replay(f"goto {rows[0]['step']}")
    assert (stop["event"], stop["line"]) == ("line", line("report"))


def test_find_searches_values_and_output(shop):
    word, number, nothing = shop.replay("find orm", "find 708", "find durian")
    assert (word["rows"][0]["line"], word["rows"][0]["text"]) == (line("tamper"), "'worm'")
    assert [row["holder"] for row in number["rows"]] == ["Cart.total =", "returns", "prints"]
    assert nothing["rows"] == []


def test_calls_have_arguments_and_results(shop):
    rows = shop.replay("calls price_of")[0]["rows"]
    assert [(text(row["arguments"][0]), row["outcome"], text(row["value"])) for row in rows] == [
        ("'apple'", "returned", "3"),
        ("'kiwi'", "raised", "OutOfStock('kiwi')"),
        ("'pear'", "returned", "5"),
        ("'fig'", "returned", "700"),
    ]


def test_exceptions_are_listed_once_with_their_fate(ttd, python, shop):
    caught, fatal = shop.replay("exceptions")[0]["rows"]
    assert (caught["line"], caught["handler"]["line"]) == (line("raise"), line("handler"))
    assert (fatal["line"], fatal["fate"]) == (line("crash"), "uncaught")
    swallowed = "class A:\n  def __getattr__(s, n):\n    raise AttributeError(n)\nhasattr(A(), 'x')"
    (row,) = ttd.record(python, "-c", swallowed).replay("exceptions")[0]["rows"]
    assert (row["line"], row["fate"]) == (3, "escaped")


def test_an_exception_ends_at_the_clause_that_took_it(ttd, python):
    program = PROGRAMS / "handlers.py"
    expected = {
        label: (fate, number)
        for number, source in enumerate(program.read_text().splitlines(), 1)
        for fate, labels in re.findall(r"# (caught|partly|replaced|escaped): ([\w -]+)", source)
        for label in labels.split()
    }
    (answer,) = ttd.record(python, program).replay("exceptions")
    found = {}
    for row in answer["rows"]:
        if label := re.search(r"([\w-]+)'[,)]", row["exception"]["text"]):
            fate = "partly" if row.get("partly") else row["fate"]
            found.setdefault(label[1], (fate, (row.get("handler") or row["last"])["line"]))
    assert found == expected
    assert "gaps" not in answer


def test_without_bytecode_the_clause_is_in_doubt(ttd, shop):
    ttd.run("share", shop.path, "-o", "bare.ttd", "--drop-sources")
    answer = json.loads(ttd.run("replay", "bare.ttd", "--json", "-c", "exceptions").stdout)
    assert [gap["cause"] for gap in answer["gaps"]] == ["no_bytecode"]


def test_a_name_that_is_never_set_is_refused(ttd, shop):
    for command in "watch cuont", "history cuont":
        done = ttd.run("replay", shop.path, "--json", "-c", command)
        assert "cuont" in json.loads(done.stdout)["message"]


def test_no_change_is_lost_between_chunks(ttd, one_python):
    recording = ttd.record(one_python, ttd.write("long.py", LONG))
    counts = {"turn": TURNS, "last": TURNS, "counter": TURNS + 1, "point.x": TURNS, "point.y": 1}
    counts |= {"table[49]": TURNS // 50, "seen": 4, "len(seen)": 4, "box.rare": 3}
    answers = recording.replay(*(f"history {name}" for name in counts))
    assert {it["expression"]: len(it["rows"]) + it["more"] for it in answers} == counts

    first, second, rest = recording.replay("history table[49]", "more", "more all")
    values = [int(text(row["new"])) for page in (first, second, rest) for row in page["rows"]]
    assert values == list(range(49, TURNS, 50))

    _, *stops = recording.replay("watch seen", "rc", "rc", "rc")
    assert [change(stop)[2] for stop in stops] == ["[7, 20007, 40007]", "[7, 20007]", "[7]"]
    *_, made, logged = recording.replay("break 10", "rc", "history made", "log 10 made")
    assert (made["more"], logged["more"]) == (TURNS + 1 - 100, TURNS - 100)
