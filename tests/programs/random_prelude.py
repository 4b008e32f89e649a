"""The classes and functions that random programs use."""


def define():
    class Box:
        def __init__(self, a):
            self.a = a

        def put(self, value):
            self.b = value
            return self

    class Slotted:
        __slots__ = ("a", "b", "c")

        def __init__(self, a):
            self.a = a

    class Managed:
        def __init__(self, a):
            self.a = a

        @property
        def b(self):
            return self.c

        @b.setter
        def b(self, value):
            self.c = value

        def __enter__(self):
            self.c = 1
            return self

        def __exit__(self, kind, *_):
            self.c = 0
            return kind is KeyError

    class Mortal:
        def __init__(self, will):
            self.will = will

        def __del__(self):
            self.will.append(-1)

    class Key:
        def __init__(self, n):
            self.n = n

        def __hash__(self):
            return self.n % 1009

        def __eq__(self, other):
            return type(other) is type(self) and self.n == other.n

        def __lt__(self, other):
            return self.n < other.n

    class Stack(list):
        def push(self, value):
            super().append(value)

    class Doubling(list):
        def __setitem__(self, index, value):
            super().__setitem__(index, value)
            self.append(index if type(index) is int else 0)

    class Table(dict):
        def __missing__(self, key):
            self[key] = 0
            return 0

    def same(value):
        return value

    def add_to(items, value):
        items.append(value)
        return items

    def count(items, stop):
        for n in range(stop):
            items.append(n)
            yield n

    def fail_after(stop):
        yield from range(stop)
        raise KeyError(stop)

    return dict(locals())
