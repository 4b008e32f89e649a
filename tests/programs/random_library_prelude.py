"""The further recorded code of random programs that have a library."""

import collections
import functools


def define():
    class Cached:
        def __init__(self, a):
            self.a = a

        @functools.cached_property
        def c(self):
            return [self.a]

    class Settings(collections.UserDict):
        pass

    class Dotted(dict):
        __getattr__ = dict.get
        __setattr__ = dict.__setitem__
        __delattr__ = dict.__delitem__

    class OwnDict(dict):
        def __init__(self, a):
            self.__dict__ = self
            self.a = a

    def make_ballast():
        """A large heap, made in one step."""
        return [*range(20_000), *map(list, ["ab"] * 1000), *map(dict.fromkeys, ["ab"] * 1000)]

    def spend(get_ballast):
        """Spends the budget as a long run does. No variable holds the ballast."""
        for _ in range(400):
            apply(len, get_ballast())  # noqa: F821

    return dict(locals())
