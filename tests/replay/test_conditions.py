"""A simple condition, which a search sifts without the evaluator, stops where any other would."""

PROGRAM = """\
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
def visit(n, x, name, item):
    return n
def main():
    kept = Plain(0)
    for n in range(-6, 7):
        for _ in range(2_000):
            pass
        for kind in Plain, Slotted, Changing:
            item = kind(n)
            item.size += n % 2
            item.next = kept if n % 3 else None
            kept.size = -n
            visit(n, n / 2 if n else float("nan"), "ab"[n % 2], item)
            if n == 4 and kind is Changing and "size" not in vars(kind):
                kind.size = property(lambda self: 99, lambda self, size: None)
main()
"""
CONDITIONS = """
    n == -2 ; -2 < n <= 1 ; n % 4 == 3 ; n // 4 == -1 ; n & 1 ; not n ; n * n - 1 == n + 5
    n % -4 == -1 ; 6 // n == 7 ; x >= 2 ; x != x ; n == x * 2 ; 2**53 + n == 9007199254740992.0
    name == 'b' and n > limit ; name < 'b' or n == 1 ; name == n ; name < n ; missing == 1
    item.size == 2 ; item.size == 99 ; item.next is None ; item.next.size == 1 ; item.nothing
    item.next is not None and item.next.size > item.size
"""


def test_simple_conditions_stop_where_the_evaluator_does(ttd, one_python):
    # The bound makes chunks small, so that the classes are at rest in most.
    recording = ttd.record(one_python, "--max-size", "200K", ttd.write("visits.py", PROGRAM))

    def stops(condition):
        answers = recording.replay(
            f"break visit, {condition}", *["continue"] * 8, "goto end", *["rcontinue"] * 8
        )
        return [answer["step"] for answer in answers[1:]]

    for condition in CONDITIONS.strip().replace("\n", ";").split(";"):
        # A list is more than the sieve knows.
        assert stops(condition) == stops(f"[{condition}][0]"), condition
