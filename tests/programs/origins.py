"""Each case ends in `done()`, where `why` is asked of its variable `x`."""

import contextlib
import json
from dataclasses import dataclass


def done():
    pass


def pair(first, second=2, *, third=None):
    return second, first


def count_from(n):
    yield n
    yield n + 1


@contextlib.contextmanager
def opened(name):
    yield name


class Box:
    def __init__(self, content):
        self.content = content

    @property
    def inside(self):
        return self.content


@dataclass
class Point:
    across: int


def unpacking():
    seed = 7
    _, x = pair(seed)
    done()


def default():
    x, _ = pair(
        1,
        third=3,
    )
    done()


def stars():
    arguments = [5, 6]
    x = pair(*arguments)[0]
    done()


def equal_store():
    x = 1
    other = 1
    x = other
    done()


def failed_store():
    x = 1
    with contextlib.suppress(KeyError):
        x = {}["missing"]
    done()


def generator():
    for x in count_from(10):
        pass
    done()


def appended_through_alias():
    items = []
    alias = items
    alias.append("a")
    alias.append("b")
    for _, x in enumerate(items):
        pass
    done()


def shifted():
    queue = []
    queue.append("a")
    queue.append("b")
    queue.pop(0)
    x = queue.pop()
    done()


def equal_items():
    for x in [0, 0]:
        pass
    done()


def attribute():
    box = Box("gift")
    x = box.inside
    done()


def generated_init():
    point = Point(across=4)
    x = point.across
    done()


def context():
    with opened("file") as x:
        done()


def walrus():
    table = {"k": 3}
    if (x := table.get("k")) > 1:
        done()


def augmented():
    x, step = 1, 2
    x += step
    done()


def branch():
    flag, left, right = False, 1, 1
    x = left if flag else right
    done()


def changed_by_a_call():
    box = Box(1)

    def bump():
        box.content = 5
        return 0

    x = bump() + box.content
    done()


def library():
    text = "12"
    x = json.loads(text)
    done()


def content():
    x = {}
    holder = Box(x)
    holder.content["k"] = 1
    done()


def imported():
    from os import sep as x  # noqa: F401

    done()


def long_chain():
    x = 0
    for _ in range(100):
        x = pair(x)[1]
    done()


for case in list(globals().values())[list(globals()).index("unpacking") :]:
    case()
