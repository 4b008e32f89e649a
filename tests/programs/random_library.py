"""What random programs and their libraries both use. None of it is recorded."""

import array
import builtins
import collections
import contextlib
import ctypes
import io
import logging
import logging.handlers
import queue
import random
import struct
import sys
import threading
import types
from unittest import mock

MODULES = [array, contextlib, io, queue, random, struct, sys, types]
# Enough for every supported version to specialise an instruction.
HOT = 12
MISSING = object()


class Record:
    def __init__(self, a):
        self.a = a

    def put(self, value):
        self.b = value


class SlottedRecord:
    __slots__ = ("a", "b", "c")

    def __init__(self, a):
        self.a = a


class Library:
    """The base of each program's library. Its operators run the change of that number."""

    def __init__(self):
        self.store()
        builtins.poke = lambda number: self[number]

    def __getitem__(self, number):
        return getattr(self, f"change{number}")()

    __contains__ = __add__ = __getitem__

    def __format__(self, number):
        return str(self[number])


class Will:
    def __init__(self, action):
        self.action = action

    def __del__(self):
        self.action()


class Appender(logging.Handler):
    def __init__(self, lines):
        super().__init__()
        self.lines = lines

    def emit(self, record):
        self.lines.append(record.getMessage())

    def retract(self):
        self.lines.pop()


class Queuer(logging.handlers.QueueHandler):
    def prepare(self, record):
        return record.levelno

    def retract(self):
        self.queue.get_nowait()


def buffering(records):
    handler = logging.handlers.BufferingHandler(1000)
    handler.buffer, handler.retract = records, records.pop
    return handler


def logger(handler):
    made = logging.Logger("shop")
    made.addHandler(handler)
    return made


def filled(waiting, size):
    for number in range(size):
        waiting.put(number)
    return waiting


def widened(instance, size):
    """From about 30 attributes, an instance keeps them in a dict of its own."""
    for number in range(30 if size > 2 else 0):
        setattr(instance, f"field{number}", number)
    return instance


def lent(buffer):
    """A C pointer into its memory, which `pin` keeps from moving."""
    pin = memoryview(buffer)
    address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    alias = (ctypes.c_ubyte * pin.nbytes).from_address(address)
    alias.pin = pin
    return alias


def set_global(value):
    global shared
    shared = value


def global_setter(space):
    return types.FunctionType(set_global.__code__, space)


def cell_setter(function, cell=None):
    def set_cell(value):
        nonlocal cell
        cell = value

    return types.FunctionType(set_cell.__code__, {}, closure=function.__closure__[:1])


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def managed(generator_function):
    return contextlib.contextmanager(generator_function)()


def call_between(generator, callback):
    for _ in generator:
        callback()


def restorer(value):
    """What gives `value` its present contents again."""
    match value:
        case collections.UserDict() | collections.UserList():
            return restorer(value.data)
        case collections.ChainMap():
            return restorer(value.maps[0])
        case queue.Queue():
            return restorer(value.queue)
        case list() | bytearray() | array.array():
            old = value[:]
            base = list if isinstance(value, list) else type(value)
            return lambda: base.__setitem__(value, slice(None), old)
        case collections.deque():
            old = list(value)
            return lambda: (value.clear(), value.extend(old))
        case dict() | set():
            old = dict(value) if isinstance(value, dict) else set(value)
            return lambda: (value.clear(), value.update(old))
    old = {name: getattr(value, name, MISSING) for name in "ab"}

    def restore():
        for name, held in old.items():
            if held is MISSING:
                delattr(value, name)
            else:
                setattr(value, name, held)

    return restore


def saved(*values):
    restorers = []
    for value in values:
        with contextlib.suppress(Exception):
            restorers.append(restorer(value))

    def restore():
        for one in restorers:
            with contextlib.suppress(Exception):
                one()

    return restore


def warm_up(keep, twins, changes):
    cell = 0
    library = keep({"shared": 0}, lambda value=None: (cell, value)[1], *twins)
    for number in range(1, changes + 1):
        for _ in range(HOT):
            list(library[number] or ())


def install(run, folder):
    """Makes built-ins of all this, and of what the recorded files in `folder` define."""
    source = folder / "module.py"
    code = compile(source.read_text(), str(source), "exec")

    def module():
        made = types.ModuleType("__main__")
        exec(code, vars(made))
        return made

    own = {name: value for name, value in globals().items() if callable(value)}
    modules = {module.__name__: module for module in MODULES}
    vars(builtins).update(own | modules, mock=mock, module=module)
    vars(builtins).update(run(folder / "prelude.py")["define"]())
