"""Calls functions in every form, often enough for the interpreter to specialise each call site.

Some specialised calls bypass a frame-evaluation hook. Each form is driven from this file, and from
a copy of it that the test leaves out of the selection.
"""

import functools
import runpy
import types

ROUNDS = 120


def plain(a, b):
    return a + b


def defaults(a, b=2, *, c=3):
    return a + b + c


def variadic(*args, **kwargs):
    return len(args) + len(kwargs)


def make_closure(offset):
    def closure(a):
        return a + offset

    return closure


class Simple:
    def __init__(self, value):
        self.value = value

    def __getitem__(self, key):
        return self.value + key

    def __setitem__(self, key, value):
        self.value = value

    def __call__(self, a):
        return self.value + a

    def __add__(self, other):
        return self.value + other

    def __lt__(self, other):
        return self.value < other

    def __len__(self):
        return 1

    def __contains__(self, item):
        return item == self.value

    def __enter__(self):
        return self

    def __exit__(self, *details):
        return False

    def method(self, a, b=0):
        return self.value + a + b

    @property
    def doubled(self):
        return self.value * 2

    @doubled.setter
    def doubled(self, value):
        self.value = value // 2

    @classmethod
    def build(cls, value):
        return cls(value)

    @staticmethod
    def static(a):
        return a


class Derived(Simple):
    def __init__(self, value):
        super().__init__(value)

    def method(self, a, b=0):
        return super().method(a, b)


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


class Allocated:
    def __new__(cls):
        return object.__new__(cls)


class Intercepting:
    def __getattribute__(self, name):
        return len(name)


class Lenient:
    def __getattr__(self, name):
        return len(name)


class Countdown:
    def __init__(self, left):
        self.left = left

    def __iter__(self):
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.left


def numbers(count):
    for i in range(count):
        yield i
    return count


@types.coroutine
def pause():
    yield


async def leaf(a):
    await pause()
    return a


async def ticks(count):
    for i in range(count):
        yield i


def call_functions(targets):
    plain, defaults, variadic = targets.plain, targets.defaults, targets.variadic
    closure, partial = targets.make_closure(1), functools.partial(plain, 1)
    total = 0
    for i in range(ROUNDS):
        total += plain(i, 1)
        total += plain(i, b=1)
        total += plain(*(i, 1))
        total += plain(**{"a": i, "b": 1})
        total += defaults(i)
        total += defaults(i, c=1)
        total += variadic(i, i, key=i)
        total += closure(i)
        total += partial(i)
        total += sum(map(closure, (i, i)))
        total += sorted((i, 0), key=closure)[0]
    return total


def call_classes(targets):
    simple, derived = targets.Simple, targets.Derived
    slotted, allocated = targets.Slotted, targets.Allocated
    total = 0
    for i in range(ROUNDS):
        total += simple(i).value
        total += simple(value=i).value
        total += derived(i).value
        total += slotted(i).value
        total += simple.build(i).value
        allocated()
    return total


def call_methods(targets):
    simple, derived = targets.Simple(1), targets.Derived(1)
    intercepting, lenient = targets.Intercepting(), targets.Lenient()
    bound = simple.method
    total = 0
    for i in range(ROUNDS):
        total += simple.method(i, 0)
        total += simple.method(i)
        total += simple.method(i, b=1)
        total += derived.method(i, 0)
        total += bound(i, 0)
        total += bound(i)
        total += bound(i, b=1)
        total += bound(*(i,))
        total += simple.static(i)
        total += simple[i]
        simple[0] = i
        total += simple.doubled
        simple.doubled = i
        total += intercepting.anything
        total += lenient.missing
        total += simple(i) + (simple + i) + (simple < i) + len(simple) + (i in simple)
        with simple:
            total += 1
    return total


def delegate(generator):
    return (yield from generator)


def call_generators(targets):
    numbers = targets.numbers
    total = sum(numbers(ROUNDS))
    for i in numbers(ROUNDS):
        total += i
    for i in delegate(numbers(ROUNDS)):
        total += i
    for _ in range(ROUNDS):
        for i in numbers(1):
            total += i
        for i in delegate(numbers(1)):
            total += i
        for i in targets.Countdown(1):
            total += i
    return total


async def await_all(targets):
    total = 0
    for i in range(ROUNDS):
        total += await targets.leaf(i)
    async for i in targets.ticks(ROUNDS):
        total += i
    return total


def call_coroutines(targets):
    coroutine = await_all(targets)
    try:
        while True:
            coroutine.send(None)
    except StopIteration as stop:
        return stop.value


def call_everything(targets):
    callers = call_functions, call_classes, call_methods, call_generators, call_coroutines
    print([caller(targets) for caller in callers])


if __name__ == "__main__":
    selected = types.SimpleNamespace(**globals())
    unselected = types.SimpleNamespace(**runpy.run_path("unselected.py"))
    # The later pairings meet call sites that are already specialised for other callees.
    selected.call_everything(selected)
    unselected.call_everything(selected)
    selected.call_everything(unselected)
    unselected.call_everything(unselected)
    unselected.call_everything(selected)
