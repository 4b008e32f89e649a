#!/usr/bin/env python3
"""Measure how the cost of recording grows with the work done on one object.

Each figure is the CPU time of a run with ten times the operations over that of the shorter run,
both less that of an empty one. Linear cost gives about 10, and quadratic cost about 100.
"""

import argparse
import resource
import tempfile
from pathlib import Path

from harness import TARGET, interpreters
from harness.driver import Argument, output_of

# How each object starts, and the body of each loop over `range(n)`.
CASES = {
    "append": ("[]", "x.append(i)"),
    "list +=": ("[]", "x += [i]"),
    "heap push": ("[]", "heapq.heappush(x, i * 7919 % n)"),
    "heap push, pop": ("[]", "heapq.heappush(x, i * 7919 % n)", "heapq.heappop(x)"),
    "dict store": ("{}", "x[i] = i"),
    "dict store, del": ("{}", "x[i] = i", "del x[i]"),
    "dict subclass": ("Checked()", "x[i] = i"),
    "OrderedDict": ("collections.OrderedDict()", "x[i] = i", "x.popitem(last=False)"),
    "set add": ("set()", "x.add(i)"),
    "deque": ("collections.deque()", "x.append(i)", "x.popleft()"),
    "deque, left": ("collections.deque()", "x.appendleft(i)", "x.pop()"),
    "deque, bounded": ("collections.deque(maxlen=n // 20)", "x.append(i)"),
    "str +=": ("''", "x += 'ab'"),
    "str +=, passed": ("''", "x += 'ab'; use(x)"),
    "list to library": ("list(range(n))", "random.choice(x)"),
}
PROGRAM = """
import collections, heapq, random, sys
class Checked(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value)
def use(value):
    return len(value)
def main(n):
    x = {start}
{loops}
main(int(sys.argv[1]))
"""


def program(case: str) -> str:
    start, *bodies = CASES[case]
    loops = "\n".join(f"    for i in range(n):\n        {body}" for body in bodies)
    return PROGRAM.format(start=start, loops=loops)


def cpu_seconds(*command: Argument) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output_of(*command)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help=f"a subset of: {'; '.join(CASES)}")
    add("--ttd", type=Path, default=TARGET / "release" / "ttd", help="default: the release build")
    add("--python", action="append", help="repeatable; default: those that the tests use")
    add("--operations", type=int, default=1_000_000, help="in the longer run")
    add("--repeats", type=int, default=3, help="runs of which the cheapest counts (default: 3)")
    options = parser.parse_args()
    pythons = list(map(interpreters.require, options.python or [])) or interpreters.newest_patches()
    print("| case |", " | ".join(python.name for python in pythons), "|")
    print("| --- |", " | ".join("---:" for _ in pythons), "|")
    with tempfile.TemporaryDirectory() as scratch:
        script, trace = Path(scratch, "case.py"), Path(scratch, "case.ttd")
        for case in options.cases or CASES:
            script.write_text(program(case), encoding="utf-8")
            cells = []
            for python in pythons:
                command = [options.ttd, "record", "-q", "--python", python, "-o", trace, script]
                empty, short, long = (
                    min(cpu_seconds(*command, str(count)) for _ in range(options.repeats))
                    for count in (0, options.operations // 10, options.operations)
                )
                cells.append(f"{(long - empty) / (short - empty):.1f} ({long:.2f} s)")
            print(f"| {case} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
