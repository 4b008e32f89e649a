"""Lines that only read, cut short in every way; and calls that are inlined, or fail to be."""

import collections
import textwrap


class Reading:
    def __init__(self, level):
        self.level = level

    @property
    def doubled(self):
        if self.level < 0:
            raise ValueError(self.level)
        return 2 * self.level

    def __del__(self):
        pass


def grade(reading, seen, wrapper):
    if reading is None:
        return "none"
    if reading.level == 1:
        return "one"
    if reading.level == 2:
        return seen["two"]
    if reading.level == 3:
        return 1 / (reading.level - 3)
    if reading.level == 4:
        return wrapper.missing
    if reading.doubled > 10:
        return "high"
    if reading.level and reading.doubled:
        pass
    return "low"


def readings():
    for level in range(-1, 8):
        if level % 2:
            yield Reading(level)
        elif level:
            yield Reading(level)
        else:
            yield None


def pair(a, b=2):
    return a, b


def single(a):
    return (a,)


def call_with_one(function):
    try:
        return function(Reading(1)) is None
    except TypeError as error:
        return type(error).__name__, function.__code__.co_consts


def main():
    seen, wrapper = collections.defaultdict(list), textwrap.TextWrapper()
    for _ in range(30):
        for reading in readings():
            try:
                print(grade(reading, seen, wrapper))
            except (ValueError, ZeroDivisionError, AttributeError) as error:
                print(repr(error), error.__traceback__.tb_next.tb_lineno)
        for defaults in [(2,), (3,), None, (4,)]:
            pair.__defaults__ = defaults
            print(call_with_one(pair), call_with_one(single), call_with_one(Reading(1).__init__))
        namespace = {}
        exec(compile("def made(a):\n    return a", __file__, "exec"), namespace)
        print(call_with_one(namespace["made"]), call_with_one(namespace["made"]))


main()
