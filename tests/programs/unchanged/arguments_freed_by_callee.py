"""A callee that drops its argument frees it at once, however it was called."""
import sys


class Noisy:
    def __del__(self):
        print("  freed")

    def forget(self):
        del self
        print("  dropped")


class Owner:
    def __init__(self, value=None):
        del value
        print("  dropped")

    def method(self, value):
        del value
        print("  dropped")

    @classmethod
    def of_class(cls, value):
        del value
        print("  dropped")

    @staticmethod
    def static(value):
        del value
        print("  dropped")


class Dynamic:
    """With `__getattr__`, as pandas' classes have, a method is bound before it is called."""

    def __getattr__(self, name):
        raise AttributeError(name)

    def count(self, unused=None):
        return sys.getrefcount(self)


def gather(*values, **named):
    print("  counts", [sys.getrefcount(value) for value in (*values, *named.values())])
    del values, named
    print("  dropped")


def function(value, other=None):
    del value
    print("  dropped")


def generator(value):
    del value
    print("  dropped")
    yield


def in_handler():
    for _ in "x":
        try:
            raise KeyError
        except KeyError:
            [1, 2, function(Noisy())]


def count(value):
    return sys.getrefcount(value)


owner = Owner()
bound = owner.method
for name, call in {
    "function": lambda: function(Noisy()),
    "keyword": lambda: function(other=1, value=Noisy()),
    "method": lambda: owner.method(Noisy()),
    "method, keyword": lambda: owner.method(value=Noisy()),
    "bound": lambda: bound(Noisy()),
    "class method": lambda: Owner.of_class(Noisy()),
    "static": lambda: Owner.static(Noisy()),
    "generator": lambda: next(generator(Noisy())),
    "gathered": lambda: gather(Noisy(), named=Noisy()),
    "nested": lambda: function(Noisy(), function(Noisy())),
    "unpacked": lambda: function(Noisy(), *[1]),
    "no keywords": lambda: function(Noisy(), **{}),
    "conditional": lambda: function(*([1] if owner else (Noisy(),))),
    "in a handler": lambda: in_handler(),
    "class": lambda: Owner(Noisy()),
}.items():
    print(name)
    call()
    print("  returned")
if sys.version_info[:2] != (3, 14):  # See docs/limits.md.
    Noisy().forget()


def counts():
    held = Owner()
    print(count(held), count(value=held), count([]), sys.getrefcount(held))
    print(Dynamic().count(), Dynamic().count(unused=1))
    gather(held, [], named=held)


for _ in range(30):
    counts()
