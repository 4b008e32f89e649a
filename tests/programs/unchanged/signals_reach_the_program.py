"""What a signal handler raises is never lost, whatever is being recorded as the signal comes."""
import _thread
import ctypes
import datetime
import decimal
import operator
import random
import re
import signal
import sys
import threading
import zoneinfo
from functools import partial


class Interrupt(BaseException):
    pass


class Box:
    def __init__(self, value):
        self.value = value

    def __enter__(self):
        return self.value

    def __exit__(self, *error):
        pass

    @property
    def content(self):
        return self.value


def interrupt(*_):
    fired.append(True)
    raise Interrupt


class ZoneFile:
    """UTC in the oldest format, so that no zone database is needed."""

    def __init__(self):
        self.data = b"TZif" + bytes(32) + b"\0\0\0\1\0\0\0\4" + bytes(6) + b"UTC\0"

    def read(self, count):
        taken, self.data = self.data[:count], self.data[count:]
        return taken


HOUR = datetime.timedelta(hours=1)
MAKERS = [
    partial(datetime.datetime.now, datetime.UTC),
    partial(datetime.datetime.now, zoneinfo.ZoneInfo.from_file(ZoneFile(), key="UTC")),
    partial(datetime.time, 1, tzinfo=datetime.timezone(HOUR, "CET")),
    partial(datetime.timezone, HOUR),
    partial(datetime.timedelta, 1, 2),
    partial(decimal.Decimal, "1.5"),
    partial(slice, 1, 10**30),
    partial(range, 10**30),
    partial(operator.lshift, 1, 500),
    partial(complex, 1, 2),
    partial(re.compile("a+").match, "aaa"),
    partial(open, __file__, "rb", 0),
    partial(memoryview, b"bytes"),
    partial(dict, key=slice(2)),
    partial(list, [slice(3), 1.5, "text"]),
]


def with_one_due(make, trigger):
    """The interpreter does not look for signals between the trigger and the stores."""
    box = Box(None)
    value, _ = map(operator.call, [make, trigger])
    box.value = value
    for _ in range(3):
        pass


def echo(value):
    return value


def repeat(value):
    yield value
    yield from [value]


def at_every_checkpoint(make, lock):
    global latest
    shared = None

    def share(value):
        nonlocal shared
        shared = value

    while not fired:
        value = make()
        latest = echo(make())
        box = Box(make())
        box.value = make()
        items = [box.content, *repeat(value)]
        items[0] = make()
        items[1:] = [make()]
        items.append(make())
        share(value=make())
        with box as held:
            del box.value
        for _ in range(5):
            with lock:
                held = None
        try:
            raise KeyError(make())
        except KeyError:
            pass


def caught(work, *arguments):
    try:
        work(*arguments)
    except Interrupt:
        return 1
    return 0


def after(delay, *arguments):
    signal.setitimer(signal.ITIMER_REAL, delay)
    at_every_checkpoint(*arguments)


fired = []
signal.signal(signal.SIGALRM, interrupt)
throw = ctypes.pythonapi.PyThreadState_SetAsyncExc
for name, trigger in {
    "signal": partial(_thread.interrupt_main, signal.SIGALRM),
    "thrown": partial(throw, ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Interrupt)),
}.items():
    print(name, [caught(with_one_due, make, trigger) for make in MAKERS])

chance = random.Random(1)
count = left_locked = 0
for _ in range(400):
    fired, lock = [], threading.Lock()
    # A file that is dropped warns, and a handler that runs then is ignored.
    make = chance.choice([make for make in MAKERS if make.func is not open])
    count += caught(after, chance.uniform(0.00001, 0.001), make, lock)
    left_locked += lock.locked()
print("caught", count)
if sys.version_info[:2] != (3, 14):  # It can interrupt a `with` before the block begins.
    print("left locked", left_locked)
