"""Runs each program in a folder, in a namespace of its own, after the prelude beside them.

    random_runner.py PROGRAMS [LIBRARIES [ballast] [spend]]

Each program's library is the file of the same name in LIBRARIES.
"""

import builtins
import gc
import sys
from pathlib import Path

# Finalisers must run at the same steps with and without a tracer, which allocates.
gc.disable()
prelude, *programs = sorted(Path(sys.argv[1]).glob("*.py"))


def run(path, name="__main__"):
    namespace = {"__name__": name}
    exec(compile(path.read_text(), str(path), "exec"), namespace)
    return namespace


def rearrange(holder):
    """A library's change, far from what it was given."""
    while isinstance(holder[0], tuple):
        holder = holder[0]
    holder[0].reverse()
    holder[0].append(len(holder[0]))


class Keeper:
    """A library's object, which changes a list that it was given earlier."""

    def __init__(self, kept):
        self.poke = lambda value: kept.insert(len(kept) // 2, value)


def apply(function, *arguments):
    return function(*arguments)


# As built-ins these stay out of every step's globals, which keeps the steps small.
vars(builtins).update(run(prelude)["define"](), rearrange=rearrange, Keeper=Keeper, apply=apply)
for name in ["bisect", "collections", "copy", "functools", "heapq", "itertools", "operator"]:
    setattr(builtins, name, __import__(name))
libraries, *options = sys.argv[2:] or [None]
if libraries:
    import random_library

    random_library.install(run, prelude.with_name("for_libraries"))
if "ballast" in options:
    ballast = builtins.make_ballast()
if "spend" in options:
    builtins.spend(lambda: ballast)
for program in programs:
    if libraries:
        # A warm-up may recurse without end, and the error then takes away the oracle's tracer.
        tracer = sys.gettrace()
        library = run(Path(libraries, program.name), "library")
        if sys.gettrace() is not tracer:
            sys.settrace(tracer)
        builtins.keep, builtins.make = library["keep"], library["make"]
    run(program)
