"""Runs a script as `__main__` under `sys.settrace`, and writes each step with its values.

    python oracle.py OUTPUT FOLDER STRIDE SCRIPT [ARG...]

Code in FOLDER is followed, and every STRIDEth step has values. A scalar is `(type, repr)`; any
other value is its address, a key of the step's `objects`. Nothing here is shared with ttd.
"""

import abc
import array
import builtins
import collections
import ctypes
import datetime
import decimal
import functools
import importlib.machinery
import inspect
import itertools
import marshal
import opcode
import os
import sys
import threading
import types

SCALARS = {
    cls: cls.__name__
    for cls in (
        *(type(None), bool, int, float, complex, str, bytes, bytearray, range),
        *(decimal.Decimal, datetime.date, datetime.timedelta),
    )
}
# What could be longer than `repr` allows is written another way.
LARGEST_DECIMAL = 1 << 4096
SEQUENCES = (list, tuple, collections.deque)
SETS = (set, frozenset)
PLAIN = {str: str.__str__, int: int.__int__, float: float.__float__}
# The attributes of these modules' instances are the same in every run.
LIBRARIES = {"collections", "queue", "random_library"}


def is_own(cls):
    return vars(cls).get("__module__") == "__main__"


def is_read(cls):
    """Whether the attributes of its instances are judged."""
    is_known = is_own(cls) or vars(cls).get("__module__") in LIBRARIES
    return is_known and type(cls) in (type, abc.ABCMeta)


def attributes(value):
    found = {}
    for cls in type(value).__mro__:
        if "__slots__" not in vars(cls):
            continue
        for name, slot in vars(cls).items():
            if type(slot) is types.MemberDescriptorType:
                try:
                    found[name] = slot.__get__(value)
                except AttributeError:
                    continue
    if type(value).__dictoffset__:
        found.update(object.__getattribute__(value, "__dict__"))
    return found


class Snapshot:
    def __init__(self):
        self.objects = {}

    def namespace(self, names):
        """Dunder and compiler-made names are not judged."""
        return {
            name: self.value(value)
            for name, value in names.items()
            if type(name) is str and name[:2] != "__" and name.isidentifier()
        }

    def value(self, value):
        cls = type(value)
        if name := SCALARS.get(cls):
            return name, hex(value) if cls is int and abs(value) > LARGEST_DECIMAL else repr(value)
        address = id(value)
        if address not in self.objects:
            self.objects[address] = node = {"type": cls.__name__}
            self.fill(node, cls, value)
        return address

    def fill(self, node, cls, value):
        if issubclass(cls, dict):
            base = collections.OrderedDict if issubclass(cls, collections.OrderedDict) else dict
            node["entries"] = [(self.value(k), self.value(v)) for k, v in entries(base, value)]
        elif issubclass(cls, SEQUENCES + SETS):
            base = next(base for base in SEQUENCES + SETS if issubclass(cls, base))
            items = list(map(self.value, base.__iter__(value)))
            node["members" if base in SETS else "items"] = items
        elif cls is array.array:
            node["items"] = list(map(self.value, value))
        elif cls is types.ModuleType and vars(value).get("__name__") == "__main__":
            node["attrs"] = self.namespace(vars(value))
        elif issubclass(cls, type) and is_own(value):
            data = vars(value).items()
            node["class_attrs"] = self.namespace(
                {k: v for k, v in data if k[0] != "_" and not hasattr(type(v), "__get__")}
            )
            node["class_names"] = list(vars(value))
        node["mutable"] = issubclass(cls, (list, dict, set, collections.deque, array.array))
        if cls is types.SimpleNamespace or is_read(cls):
            node["attrs"] = self.namespace(attributes(value))
            node["mutable"] = not issubclass(cls, (tuple, frozenset, str, bytes, int, float))
            for base, plain in PLAIN.items():
                if issubclass(cls, base):
                    node["value"] = self.value(plain(value))

    def variables(self, frame):
        names = frame.f_locals
        found = self.namespace(names)
        if sys.version_info < (3, 13) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
            # This copy would delay finalisers. Writing it back first lets it be emptied safely.
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
            if "locals" not in frame.f_code.co_names:
                names.clear()
        return found


def entries(base, mapping):
    return list(base.items(mapping))


class Tracer:
    def __init__(self, folder, stride):
        self.folder, self.stride = os.path.join(folder, ""), stride
        self.rows, self.serials = [], itertools.count()

    def is_followed(self, frame):
        return frame.f_code.co_filename.startswith(self.folder)

    def __call__(self, frame, event, argument):
        if not self.is_followed(frame):
            return None
        follow = frame.f_trace or functools.partial(self.step, next(self.serials))
        follow(frame, event, argument)
        return follow

    def step(self, serial, frame, event, argument):
        code, line = frame.f_code, frame.f_lineno
        if event == "exception" and argument[0] in (StopIteration, StopAsyncIteration):
            return
        if event == "line" and not line:
            return
        callers, caller = [], frame
        while caller := caller.f_back:
            # 3.11.0 leaves a frame on the stack while it frees that frame's variables.
            has_returned = caller.f_code.co_code[caller.f_lasti] == opcode.opmap["RETURN_VALUE"]
            if self.is_followed(caller) and not has_returned:
                callers.append(caller)
        place = event, code.co_qualname, None if event == "call" else line, len(callers) + 1
        row = {"place": place, "frame": serial}
        if len(self.rows) % self.stride == 0:
            row |= self.values(frame, event, argument, callers)
        self.rows.append(row)

    def values(self, frame, event, argument, callers):
        snapshot, flags = Snapshot(), frame.f_code.co_flags
        is_function = flags & inspect.CO_OPTIMIZED
        row = {"objects": snapshot.objects, "globals": snapshot.namespace(frame.f_globals)}
        if is_function or (event == "line" and frame.f_code.co_name != "<module>"):
            row["locals" if is_function else "class_body"] = snapshot.variables(frame)
        if event == "exception":
            row["exception"] = argument[0].__name__
        # An asynchronous generator yields an internal wrapper, and None may mean an exception.
        elif argument is not None and is_function and not flags & inspect.CO_ASYNC_GENERATOR:
            row["value"] = snapshot.value(argument)
        if event == "call" and callers and callers[0].f_code.co_flags & inspect.CO_OPTIMIZED:
            row["caller"] = snapshot.variables(callers[0])
        return row


def main():
    output, folder, stride, *sys.argv[:] = sys.argv[1:]
    script = sys.argv[0]
    sys.path[0] = os.path.dirname(script)
    module = types.ModuleType("__main__")
    module.__loader__ = loader = importlib.machinery.SourceFileLoader("__main__", script)
    # The entries that the interpreter gives a script, in its order.
    if sys.version_info < (3, 14):
        module.__annotations__ = {}
    module.__builtins__, module.__file__ = builtins, script
    if sys.version_info < (3, 15):
        module.__cached__ = None
    code = loader.source_to_code(loader.get_data(script), script)
    _oracle, sys.modules["__main__"] = sys.modules["__main__"], module
    tracer = Tracer(folder, int(stride))
    threading.settrace(tracer)
    sys.settrace(tracer)
    try:
        exec(code, vars(module))
    finally:
        sys.settrace(None)
        with open(output, "wb") as file:
            file.write(marshal.dumps(tracer.rows, 4))


if __name__ == "__main__":
    main()
