"""Takes a function's name, a size, and `plain` or `recorded`."""

import contextlib
import sys

if sys.argv[3] == "recorded":
    from ttd import record
else:

    @contextlib.contextmanager
    def record(path, **options):
        yield


def work(count):
    totals = {}
    for n in range(count):
        totals[n % 100] = totals.get(n % 100, 0) + n


def saved_blocks(size):
    for _ in range(size):
        with record("block.ttd", quiet=True):
            work(100)


def only_on_error(size):
    handle = record("block.ttd", only_on_error=True)(work)
    for _ in range(size):
        handle(100)


def long_block(size):
    with record("block.ttd", quiet=True):
        totals = {}
        for n in range(size):
            totals[n % 100] = totals.get(n % 100, 0) + n


def long_call(size):
    record("block.ttd", quiet=True)(work)(size)


globals()[sys.argv[1]](int(sys.argv[2]))
