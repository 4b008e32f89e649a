"""Evaluates each line of a file over some values, and writes what Python answers."""

import collections
import dataclasses
import enum
import json
import sys
import warnings


class Base:
    rate = 0.25


@dataclasses.dataclass
class Line(Base):
    name: str
    count: int


class Odd:
    price = property(lambda self: 1)
    __eq__ = __getitem__ = __getattr__ = lambda self, other: 1
    __len__ = __str__ = lambda self: 1


class Colour(enum.Enum):
    RED = 1


class Level(enum.IntEnum):
    LOW = 3


def look(
    n, big, x, s, xs, words, t, d, group, line, point, colour, level, tally, odd, table, error
):
    names = {**globals(), **locals()}
    answers = [answer(text, names) for text in open(sys.argv[1], encoding="utf-8")]
    json.dump(answers, open(sys.argv[2], "w"))
    breakpoint()


warnings.simplefilter("ignore")
answer = eval("lambda text, names: attempt(text, names)", scope := {})
exec(
    """
def attempt(text, names):
    try:
        return {"text": repr(eval(text, names))}
    except Exception as error:
        return {"error": type(error).__name__}
""",
    scope,
)
Point = collections.namedtuple("Point", "x y")
look(
    *(7, -(3**50), 2.675, " Héllo, wörld ", [3, -1, 4, 1, 5], ["pear", "Fig", "apple"], (1, "a")),
    *({"a": 1, 2: [2], (1, "a"): None}, {1, 4, 9}, Line("tea", 2), Point(1, 2.5), Colour.RED),
    *(
        Level.LOW,
        collections.Counter("abca"),
        Odd(),
        dict.fromkeys(range(0, 600, 2)),
        KeyError("k"),
    ),
)
