"""Binds one value of each kind, and prints their `repr`s."""

import array
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import io
import json
import os
import pathlib
import re
import sys
import time
import types
import typing
import uuid


@dataclasses.dataclass
class Line:
    name: str
    tags: list
    hidden: int = dataclasses.field(default=0, repr=False)
    shared: typing.ClassVar[int] = 1

    def total(self):
        pass


class Outer:
    @dataclasses.dataclass(slots=True, frozen=True)
    class Inner:
        x: int


class Typed(typing.NamedTuple):
    left: int
    right: str


class Colour(enum.Enum):
    RED = "r"


class Level(enum.IntEnum):
    LOW = 1


class Word(enum.StrEnum):
    YES = "yes"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Day(datetime.date):
    pass


def count():
    yield 1


def main():
    dataclass, nested = Line("tea", [Level.LOW]), Outer.Inner(1)
    point, typed = collections.namedtuple("Point", "x y")(1, 2), Typed(1, "a")
    struct, stat = time.gmtime(0), os.stat(sys.executable)
    colour, level, word = Colour.RED, Level.LOW, Word.YES
    flags, no_flags = Access.READ | Access.WRITE, Access(0)
    error, group = KeyError("a", 1), ExceptionGroup("all", [ValueError(1)])
    naive, day = datetime.datetime(2020, 1, 2, 3, 4), Day(2020, 1, 2)
    aware, span = naive.replace(tzinfo=datetime.UTC), datetime.timedelta(1, 2)
    price, third = decimal.Decimal("1.5E+9"), fractions.Fraction(-1, 3)
    small_id, large_id = uuid.UUID(int=5), uuid.UUID(int=2**127 + 5)
    path, here = pathlib.Path("/a//b/./") / "c.txt", pathlib.PurePath()
    rooted = pathlib.Path("a") / "/b" / ".." / "c"
    pattern, match = re.compile("a+", re.I), re.search("b+", "abbc")
    function, method, builtin, kind = count, dataclass.total, len, Outer.Inner
    partial, generator = functools.partial(int, "7", base=8), count()
    text_file, raw_file = open(__file__), open(__file__, "rb", 0)
    binary_file, in_memory = open(__file__, "rb"), io.StringIO("a")
    ring, queue = collections.deque([1, 2, 3], maxlen=2), collections.deque()
    lists, counter = collections.defaultdict(list, a=[1]), collections.Counter("abbccc")
    ordered, no_counts = collections.OrderedDict(b=1, a=2), collections.Counter()
    namespace, table = types.SimpleNamespace(a=1, b=[2]), {"a": 1, "b": (2,)}
    keys, values, items = table.keys(), table.values(), table.items()
    proxy, ordered_keys = types.MappingProxyType(table), ordered.keys()
    numbers, singles = array.array("h", [1, -2]), array.array("f", [0.1])
    no_numbers, memory = array.array("Q"), memoryview(b"ab")
    if sys.version_info >= (3, 15):
        frozen = frozendict(a=1)  # noqa: F821
    table["c"] = 3
    numbers.append(7)
    return locals()


shown = {name: re.sub(" at 0x[0-9a-f]+", "", repr(value)) for name, value in main().items()}
print(json.dumps(shown))
