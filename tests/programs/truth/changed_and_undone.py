"""Library code makes a change and takes it back, with steps between the two."""

import bisect
import collections
import contextlib
import functools
import heapq
import queue
import sys
from unittest import mock

RATE = 20


class Settings:
    debug = False

    def __init__(self):
        self.level = 1

    @functools.cached_property
    def total(self):
        return 7


class DotDict(dict):
    __setattr__ = dict.__setitem__
    __delattr__ = dict.__delitem__


def patched():
    settings, table = Settings(), {"mode": "live"}
    with mock.patch.object(sys.modules[__name__], "RATE", 0), mock.patch.dict(table, mode="test"):
        inside = RATE, table["mode"]
    with mock.patch.object(settings, "level", 2), mock.patch.object(Settings, "debug", True):
        inside = settings.level, settings.debug
    inside = settings.total
    del settings.total
    return inside


def queued():
    waiting = [], collections.deque()
    ranked, plain = queue.PriorityQueue(), queue.Queue()
    ranked.queue, plain.queue = waiting
    for jobs in (ranked, plain):
        jobs.put(5)
        size = jobs.qsize()
        jobs.get()
    del ranked, plain, jobs
    return size


def wrapped():
    data, items = {"mode": "live"}, [1, 2]
    options, sequence = collections.UserDict(), collections.UserList()
    options.data, sequence.data = data, items
    for _ in range(3):
        options["mode"] = "test"
        sequence[0] = 9
        options["mode"] = "live"
        sequence[0] = 1


def misjudged():
    config, items, cache = DotDict(), [1, 3], collections.OrderedDict(a=1, b=2)
    config.debug = True
    del config.debug
    bisect.insort(x=2, a=items)
    items.remove(2)
    cache.pop(default=None, key="b")
    cache["b"] = 2
    for _ in map(functools.partial(heapq.heappush, items), [0, 7]):
        heapq.heappop(items)
    with contextlib.ExitStack() as stack:
        stack.callback(items.pop)
        items.append(4)


for scenario in (patched, queued, wrapped, misjudged):
    scenario()
