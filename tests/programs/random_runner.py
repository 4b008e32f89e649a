"""Runs each program in a folder, in a namespace of its own, after the prelude beside them."""

import builtins
import gc
import sys
from pathlib import Path

# Finalisers must run at the same steps with and without a tracer, which allocates.
gc.disable()
prelude, *programs = sorted(Path(sys.argv[1]).glob("*.py"))


def run(path):
    namespace = {"__name__": "__main__"}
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
for program in programs:
    run(program)
