"""Times one use of `ttd.open`: `reader.py TRACE CASE STEPS`. It prints the seconds."""

import collections
import sys
import time

start = time.perf_counter()
import ttd  # noqa: E402

trace = ttd.open(sys.argv[1])
middle, count = len(trace) // 2, int(sys.argv[3])
steps = trace[middle - count // 2 : middle + count // 2]


def each(look, steps=steps):
    collections.deque(map(look, steps), 0)


CASES = {
    "open": lambda: None,
    "jump and value": lambda: trace[middle].eval("shop.stock").to_python(),
    "steps": lambda: each(lambda step: step.line),
    "steps backwards": lambda: each(lambda step: step.line, reversed(steps)),
    "steps, a variable": lambda: each(lambda step: step.locals.get("number")),
    "steps, an attribute": lambda: each(lambda step: step.eval("shop.takings").to_python()),
    "backwards, attribute": lambda: each(lambda step: step.eval("shop.takings"), reversed(steps)),
    "steps, all locals": lambda: each(lambda step: dict(step.locals)),
    "history, rare": lambda: list(trace[-1].history("shop.opened")),
    "history, first row": lambda: next(trace[-1].history("shop.takings")),
    "calls, first row": lambda: next(trace.calls("sell")),
    "why": lambda: trace[middle].why("shop.takings"),
    "list to plain data": lambda: trace[-1].globals["LEDGER"].to_python(),
}

if sys.argv[2] != "open":
    start = time.perf_counter()
CASES[sys.argv[2]]()
print(time.perf_counter() - start)
