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


def function(value, other=None):
    del value
    print("  dropped")


def generator(value):
    del value
    print("  dropped")
    yield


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
    "class": lambda: Owner(Noisy()),
}.items():
    print(name)
    call()
    print("  returned")
if sys.version_info < (3, 14):  # See docs/limits.md.
    Noisy().forget()


def counts():
    held = Owner()
    print(count(held), count(value=held), count([]), sys.getrefcount(held))


counts()
