"""A breakpoint stops wherever Python finds its condition true, or fails on it, and nowhere else.

A search sifts simple conditions without the evaluator, so each is also tried in a form that only
the evaluator knows.
"""

import json
import re

import pytest

from harness.driver import Ttd, binary_under_test, output_of

# Given conditions, it prints what each comes to at each visit.
PROGRAM = """\
import json, sys
class Plain:
    size = 0
    def __init__(self, size):
        self.size, self.next = size, None
class Slotted:
    __slots__ = ("size", "next")
    __init__ = Plain.__init__
class Changing(Plain):
    pass
limit = 3
def visit(n, x, name, item, old):
    return n
def judge(condition, **names):
    try:
        return bool(eval(condition, globals(), names))
    except Exception:
        return "fails"
def main(conditions):
    kept, old = Plain(0), Changing(0)
    for n in range(-6, 7):
        for _ in range(2_000):
            pass
        for kind in Plain, Slotted, Changing:
            item = kind(n)
            item.size = n + n % 2
            item.next = kept if n % 3 else None
            kept.size = -n
            x, name = n / 2 if n else float("nan"), "ab"[n % 2]
            visit(n, x, name, item, old)
            if conditions:
                names = dict(n=n, x=x, name=name, item=item, old=old)
                print(json.dumps([judge(condition, **names) for condition in conditions]))
            if (n, kind) == (4, Plain):
                Changing.size = property(lambda self: 1 / 0, lambda self, size: None)
main(sys.argv[1:])
"""
SIMPLE = """
    n == -2 ; n != 0 ; n < 2 ; n <= 2 ; n > 2 ; n >= 2 ; -2 < n <= 1 ; not n ; n & 1 ; n & 6 == 4
    n % 4 == 3 ; n // 4 == -1 ; n % -4 == -1 ; n // -4 == -1 ; 6 // n == 7 ; n * n - 1 == n + 5
    x >= 2 ; x > 0.5 ; 1 > x ; x != x ; n == x * 2 ; n + 9007199254740992 != 9007199254740992.0
    n * 4611686018427387904 > 0 ; name == 'b' and n > limit ; name < 'b' or n == 1
    not (n > 0 and n < 4) ; not (n < 0 or n > 4) ; name != n ; name < n ; missing == 1
    item.size == 2 ; item.size == 99 ; old.size == 99 ; item.next is None ; item.nothing
    item.next.size == 1 ; item.next is not None and item.next.size > item.size
"""
CONDITIONS = re.split(r"\s*[;\n]\s*", SIMPLE.strip())


@pytest.fixture(scope="module")
def recording(tmp_path_factory, one_python):
    ttd = Ttd(binary_under_test(), tmp_path_factory.mktemp("conditions"))
    # The bound makes chunks small, so that the classes are at rest in most.
    return ttd.record(one_python, "--max-size", "200K", ttd.write("visits.py", PROGRAM))


@pytest.fixture(scope="module")
def verdicts(recording, one_python):
    """For each condition, what Python makes of it at the step of each visit."""
    rows = recording.dump()
    steps = [row["step"] for row in rows if (row["function"], row["event"]) == ("visit", "line")]
    lines = output_of(one_python, "-c", PROGRAM, *CONDITIONS).splitlines()
    columns = zip(*map(json.loads, lines), strict=True)
    return {
        condition: dict(zip(steps, column, strict=True))
        for condition, column in zip(CONDITIONS, columns, strict=True)
    }


def stops(answers):
    return [
        (answer["step"], "fails" if "condition_failed" in answer else True)
        for answer in answers
        if answer["reason"] == "breakpoint"
    ]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_stops_where_python_would(recording, verdicts, condition):
    expected = [(step, verdict) for step, verdict in verdicts[condition].items() if verdict]
    assert expected, "with no stop to lose, a search that passes over everything would be right"
    moves = len(expected) + 1
    there_and_back = [*["continue"] * moves, *["rcontinue"] * moves]
    # A list is more than the sieve knows.
    for form in condition, f"[{condition}][0]":
        answers = recording.replay("goto start", f"break visit, {form}", *there_and_back)[2:]
        assert stops(answers[:moves]) == expected, form
        assert stops(answers[moves:]) == expected[::-1], form
