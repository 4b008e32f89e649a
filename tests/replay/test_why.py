"""`why` follows a value through each way that Python moves one, and stops where it cannot."""

import re

from harness import PROGRAMS, packages

LITERAL = "assigned, as a literal"
CHAINS = {
    "unpacking": [
        "x = 7: assigned",
        "pair(seed)[1] = 7: returned by pair",
        "first = 7: passed to pair",
        f"seed = 7: {LITERAL}",
    ],
    "default": [
        "x = 2: assigned",
        "pair( 1, third=3, )[0] = 2: returned by pair",
        "second = 2: the default, 2",
    ],
    "stars": [
        "x = 6: assigned",
        "pair(*arguments)[0] = 6: returned by pair",
        "second = 6: passed to pair",
        f"arguments[1] = 6: {LITERAL}",
    ],
    "equal_store": ["x = 1: assigned", f"other = 1: {LITERAL}"],
    "failed_store": [f"x = 1: {LITERAL}"],
    "generator": [
        "x = 11: taken by a loop",
        "next(count_from(10)) = 11: yielded by count_from",
        "n + 1 = 11: computed from",
        "  n = 10: passed to count_from, as a literal",
    ],
    "appended_through_alias": [
        "x = 'b': taken by a loop",
        "items[1] = 'b': put there by append, as a literal",
    ],
    "shifted": [
        "x = 'b': assigned",
        "queue[0] = 'b': set while this line ran",
        "queue[1] = 'b': put there by append, as a literal",
    ],
    "equal_items": [
        "x = 0: taken by a loop",
        "an item of [0, 0] = 0: taken from",
        "  [0, 0]: written in the source",
    ],
    "attribute": [
        "x = 'gift': assigned",
        "box.inside = 'gift': returned by Box.inside",
        "self.content = 'gift': assigned",
        "content = 'gift': passed to Box.__init__, as a literal",
    ],
    "generated_init": ["x = 4: assigned", f"point.across = 4: {LITERAL}"],
    "context": [
        "x = 'file': given by a context manager",
        "x = 'file': yielded by opened",
        "name = 'file': passed when this generator or coroutine was made, which is not a step",
    ],
    "walrus": ["x = 3: assigned", f"table['k'] = 3: {LITERAL}"],
    "augmented": ["x = 3: updated", f"  step = 2: {LITERAL}", f"x = 1: {LITERAL}"],
    "branch": ["x = 1: assigned", f"right = 1: {LITERAL}"],
    "changed_by_a_call": [
        "x = 5: assigned",
        "bump() + box.content = 5: computed from",
        "  bump() = 0: returned by changed_by_a_call.<locals>.bump, as a literal",
        f"  box.content = 5: {LITERAL}",
    ],
    "library": [
        "x = 12: assigned",
        "json.loads(text) = 12: came out of json.loads, which is not recorded",
        "  text = '12': not followed further",
    ],
    "imported": ["x = '/': imported"],
    "content": ["x = {'k': 1}: its content was last changed", f"x = {{}}: {LITERAL}"],
}


def spelled(link):
    value = f" = {link['value']['text']}" if link["value"] else ""
    return f"{'  ' * link['depth']}{link['expression']}{value}: {link['explanation']}"


def test_chains(ttd, python):
    recording = ttd.record(python, PROGRAMS / "origins.py")
    answers = recording.replay("break done", *["continue", "up", "why x"] * (len(CHAINS) + 1))
    links = {
        frame["function"]: why["links"]
        for frame, why in zip(answers[2::3], answers[3::3], strict=True)
    }
    long_chain = links.pop("long_chain")
    assert len(long_chain) < 30
    assert long_chain[-1]["how"] == "unfollowed"
    assert {case: list(map(spelled, chain)) for case, chain in links.items()} == CHAINS
    assert links["content"][0]["source"].strip() == 'holder.content["k"] = 1'
    assert links["appended_through_alias"][1]["source"].strip() == 'alias.append("b")'


def test_goto_a_link(ttd, one_python):
    recording = ttd.record(one_python, ttd.write("a.py", "a = 0\nb = a\n1 / b\n"))
    why, stop = recording.replay("why b", "goto #2")
    assert (stop["step"], stop["line"]) == (why["links"][1]["step"], 1)
    done = ttd.run("replay", recording.path, "-c", "why b", "-c", "goto #3")
    assert "there is no link #3; the last is #2" in done.stderr


def test_a_moved_item_is_named_by_its_container(ttd, one_python):
    source = "queue, order = ['a', 'b'], [0]\nqueue.pop(0)\n1 / 0\n"
    recording = ttd.record(one_python, ttd.write("a.py", source))
    [why] = recording.replay("why queue[order[0]]")
    assert [link["expression"] for link in why["links"][:2]] == ["queue[order[0]]", "queue[1]"]


def test_the_last_store_is_named_though_it_changed_nothing(ttd, python):
    program = PROGRAMS / "equal_stores.py"
    lines = {
        case: number
        for number, line in enumerate(program.read_text().splitlines(), 1)
        for cases in re.findall(r"# last: ([\w, ]+\w)", line)
        for case in cases.split(", ")
    }
    recording = ttd.record(python, program)
    answers = recording.replay("break done", *["continue", "why value"] * len(lines))
    found = {}
    for why in answers[2::2]:
        passed, stored, *_ = why["links"]
        case = passed["function"].replace("Job.retry", "private")
        found[case] = stored["line"]
        assert ("doubt" in stored) == case.startswith("maybe"), why
        assert stored["explanation"].endswith(stored.get("doubt", ""))
    assert found == lines


def ask(ttd, python, source, *expressions, options=(), **more):
    recording = ttd.record(python, *options, ttd.write("a.py", source + "1 / 0\n"), **more)
    return [why["links"] for why in recording.replay(*(f"why {it}" for it in expressions))]


def inputs(links):
    """The first value that is shown for each input, in order."""
    shown = [(it["expression"], it["value"]["text"]) for it in links if it["depth"] and it["value"]]
    return list(dict.fromkeys(shown))


READS = """\
import heapq, queue, threading, types
def bump():
    box.n += 1
    return True
def later(rate):
    def update():
        box.rate = rate
        amounts.put(100)
    threading.Timer(0.05, update).start()
    return 0
box, amounts = types.SimpleNamespace(), queue.Queue()
box.n = box.rate = 1
one, two, three, heap = [10, 20, 30], [10, 20, 30], [10, 20, 30], [1, 5, 9]
after_pop = one.pop() + one[-1]
before_pop = two[-1] + two.pop()
between_pops = three.pop() + three[-1] + three.pop()
box.least = heapq.heappop(heap) + heap[0]
twice = box.n + bump() + box.n
chosen = box.n * 2 if bump() else 0
after_wait = later(3) + amounts.get() * box.rate
before_wait = box.rate * (later(4) + amounts.get())
"""


def test_an_input_is_shown_as_its_line_read_it(ttd, python):
    wanted = {
        "after_pop": [("one[1]", "20")],
        "before_pop": [("two[2]", "30")],
        "between_pops": [("three[-1]", "30 <uncertain>")],
        "box.least": [("heap[0]", "5")],
        "twice": [("box.n", "1"), ("box.n", "2")],
        "chosen": [("box.n", "3")],
        "after_wait": [("box.rate", "3")],
        "before_wait": [("box.rate", "3")],
    }
    for (name, values), links in zip(wanted.items(), ask(ttd, python, READS, *wanted), strict=True):
        assert [it for it in inputs(links) if it[0] == values[0][0]][: len(values)] == values, name
        assert not any("doubt" in link for link in links[:2]), name


def test_inputs_that_do_not_give_the_result_are_marked(ttd, python):
    source = """\
import types
box = types.SimpleNamespace()
def size(n):
    return n
# No step shows `len` as anything but the built-in.
import builtins
real, box.text, total = len, "abc", 1
builtins.len = "abc".count
wrong = len(box.text) + 1
total += len(box.text)
builtins.len = real
right = [len(box.text) + size(1) / 3, {size(5), 9, 100}]
"""
    wrong, total, right = ask(ttd, python, source, "wrong", "total", "right")
    for links in wrong, total:
        assert any("do not give this value" in link["explanation"] for link in links)
        assert ("box.text", "'abc' <uncertain>") in inputs(links)
    assert not any("doubt" in link or link["value"].get("uncertain") for link in right)


def test_a_change_deep_inside_is_the_last_change(ttd, one_python):
    source = """\
class Backlog:
    def __init__(self):
        self.items = {"open": []}
backlog, grid = Backlog(), ([0], [0])
backlog.items["open"].append("job")
grid[1][0] = 7
size = len(backlog.items["open"]) if backlog else 0
both = [backlog, size]
"""
    backlog, grid, both = ask(ttd, one_python, source, "backlog", "grid", "both")
    assert [(links[0]["how"], links[0]["line"]) for links in (backlog, grid)] == [
        ("changed", 5),
        ("changed", 6),
    ]
    assert inputs(both)[0] == ("backlog", "Backlog(items={'open': ['job']})")


def test_arrays_and_tables_changed_in_place(ttd, one_python):
    source = """\
import numpy as np, pandas as pd
shifted, masked, ordered, long = np.arange(3.0), np.arange(3), np.array([2, 1]), np.zeros(500)
table = pd.DataFrame({"n": [1, 2]})
def change(shifted):
    shifted -= 100
    masked[masked > 1] = 0
    ordered.sort()
    table.loc[0, "n"] = 5
    long[499] = 1
change(shifted)
"""
    names = ["shifted", "masked", "ordered", "table", "long"]
    options, env = ["--max-items", "100"], packages.environment(one_python)
    *changed, long = ask(ttd, one_python, source, *names, options=options, env=env)
    assert [links[0]["line"] for links in changed] == [5, 6, 7, 8]
    assert "not recorded may have changed" in long[0]["explanation"]
