"""Reads all that a frame can reach, through built-in types' own methods. It runs no other code.

A scalar is `(type, repr)`, and any other value its address, a key of the snapshot's `objects`.
Nothing here is shared with ttd.
"""

import _thread
import array
import collections
import contextlib
import ctypes
import datetime
import decimal
import gc
import sys
import types

# By address, since a metaclass may define `__hash__`.
SCALARS = {
    id(cls): cls.__name__
    for cls in (
        *(type(None), bool, int, float, complex, str, bytes, bytearray, range),
        *(decimal.Decimal, datetime.date, datetime.timedelta),
    )
}
PLAIN = {str: str.__str__, int: int.__int__, float: float.__float__, bytes: bytes.__bytes__}
SEQUENCES = (list, tuple, collections.deque, array.array)
# What leads into the interpreter, or differs by thread.
OPAQUE = (
    *(types.FunctionType, types.BuiltinFunctionType, types.CodeType, types.FrameType),
    *(types.TracebackType, types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, _thread._local),
)
EXCEPTION = {name: vars(BaseException)[name] for name in ("args", "__cause__", "__context__")}

name_of, mro_of, namespace_of, dict_offset_of = (
    vars(type)[name].__get__ for name in ("__name__", "__mro__", "__dict__", "__dictoffset__")
)
generic_dict = ctypes.pythonapi["PyObject_GenericGetDict"]
generic_dict.argtypes, generic_dict.restype = [ctypes.c_void_p, ctypes.c_void_p], ctypes.py_object


def dict_of(value):
    return generic_dict(id(value), None)


def slots_and_members(cls):
    slots, members = {}, dict(EXCEPTION) if issubclass(cls, BaseException) else {}
    for base in reversed(mro_of(cls)):
        namespace = namespace_of(base)
        for name, member in namespace.items():
            if type(member) is types.MemberDescriptorType and member.__objclass__ is base:
                (slots if "__slots__" in namespace else members)[name] = member
    return slots, members


class Reader:
    def __init__(self, source):
        self.source, self.objects, self.pending, self.layouts = source, {}, [], {}
        # No address may be used again during the reading.
        self.held = []

    def value(self, value):
        cls = type(value)
        if name := SCALARS.get(id(cls)):
            return name, repr(value)
        if cls is datetime.datetime or cls is datetime.time:
            if value.tzinfo is None or type(value.tzinfo) is datetime.timezone:
                return cls.__name__, repr(value)
        if id(value) not in self.objects:
            self.objects[id(value)] = {"type": name_of(cls)}
            self.pending.append(value)
            self.held.append(value)
        return id(value)

    def names(self, pairs):
        return {
            str.__str__(name): self.value(value)
            for name, value in pairs
            if issubclass(type(name), str) and str.__str__(name) != "__builtins__"
        }

    def described(self, descriptors, value):
        for name, descriptor in descriptors.items():
            with contextlib.suppress(AttributeError):
                yield name, descriptor.__get__(value)

    def is_own(self, module):
        file = dict_of(module).get("__file__") if issubclass(type(module), types.ModuleType) else ""
        return type(file) is str and file.startswith(self.source)

    def read(self, value):
        cls, node = type(value), self.objects[id(value)]
        if issubclass(cls, type):
            namespace = namespace_of(value)
            module = namespace.get("__module__")
            if type(module) is str and self.is_own(sys.modules.get(module)):
                node["attrs"] = self.names(namespace.items())
        elif issubclass(cls, types.ModuleType):
            if self.is_own(value):
                node["attrs"] = self.names(dict_of(value).items())
        elif not issubclass(cls, OPAQUE):
            self.contents(node, cls, value)
            if id(cls) not in self.layouts:
                self.layouts[id(cls)] = slots_and_members(cls)
            slots, members = self.layouts[id(cls)]
            node["members"] = self.names(self.described(members, value))
            node["attrs"] = self.names(self.described(slots, value))
            if dict_offset_of(cls):
                node["attrs"] |= self.names(dict.items(dict_of(value)))
            if cls is types.MappingProxyType:
                node["members"]["mapping"] = self.value(gc.get_referents(value)[0])

    def contents(self, node, cls, value):
        if issubclass(cls, dict):
            entries = dict.items(value)
            if issubclass(cls, collections.OrderedDict):
                # Its own order is had only by hashing the keys.
                if any(id(type(key)) not in SCALARS for key in dict.keys(value)):
                    return
                entries = collections.OrderedDict.items(value)
            node["entries"] = [(self.value(key), self.value(held)) for key, held in entries]
        elif issubclass(cls, (*SEQUENCES, set, frozenset)):
            base = next(base for base in (*SEQUENCES, set, frozenset) if issubclass(cls, base))
            node["items"] = list(map(self.value, base.__iter__(value)))
            node["is_set"] = base not in SEQUENCES
        elif cls is types.CellType:
            with contextlib.suppress(ValueError):
                node["value"] = self.value(value.cell_contents)
        for base, plain in PLAIN.items():
            if issubclass(cls, base):
                node["value"] = self.value(plain(value))


def snapshot(frame, source):
    """`source` is the folder whose modules and classes are read too."""
    sys.set_int_max_str_digits(0)
    reader = Reader(source)
    scopes = {"locals": frame.f_locals, "globals": frame.f_globals}
    found = {name: reader.names(scope.items()) for name, scope in scopes.items()}
    while reader.pending:
        reader.read(reader.pending.pop())
    return {**found, "objects": reader.objects}
