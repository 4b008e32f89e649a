"""The stand-ins that see writes leave results, errors, hashes and inheritance as they were."""

import array
import bisect
import collections
import copy
import heapq
import pickle
import types


def attempt(action):
    try:
        print(repr(action()))
    except Exception as error:
        print(type(error).__name__, error)


class Plain:
    def __init__(self):
        self.value = 0


class Slotted:
    __slots__ = ("value",)


class Checked(Plain):
    def __setattr__(self, name, value):
        super().__setattr__(name, value + 1)


class Mixed(Slotted):
    pass


class Failure(ValueError):
    def __setattr__(self, name, value):
        BaseException.__setattr__(self, name, value)


class Module(types.ModuleType):
    def __setattr__(self, name, value):
        super().__setattr__(name, value)


class Meta(type):
    def __setattr__(cls, name, value):
        super().__setattr__(name, value)


class Shaped(metaclass=Meta):
    pass


things = [Plain(), Slotted(), Checked(), Mixed(), Failure(), Module("m"), types.SimpleNamespace()]
for thing in things:
    for _ in range(2):
        attempt(lambda: object.__setattr__(thing, "value", 1))
        attempt(lambda: setattr(thing, "other", 2))
        attempt(lambda: object.__setattr__(thing, "third", 3))
        attempt(lambda: object.__delattr__(thing, "absent"))
        attempt(lambda: delattr(thing, "absent"))
        attempt(lambda: object.__setattr__(thing, 5, 5))
        attempt(lambda: object.__setattr__(thing))
        attempt(lambda: thing.value)
attempt(lambda: object.__setattr__(Shaped, "value", 1))
attempt(lambda: setattr(Shaped, "value", 1))
attempt(lambda: type.__setattr__(int, "value", 1))
attempt(lambda: Slotted.value.__set__(things[0], 1))
attempt(lambda: vars(pickle.loads(pickle.dumps(things[0]))))
attempt(lambda: vars(copy.copy(things[2])))
print("__setattr__" in vars(Plain), Plain.__setattr__ is object.__setattr__)

items, table = [3, 1], {}
containers = [items, table, set(), bytearray(), collections.deque(), array.array("i")]
for container in containers:
    for method in ("append", "pop", "clear", "remove", "update", "__init__", "__delitem__"):
        for arguments in ((), (1,), (1, 2, 3)):
            attempt(lambda: getattr(container, method)(*arguments))
        attempt(lambda: getattr(container, method)(unknown=1))
attempt(lambda: heapq.heappush(table, 1))
attempt(lambda: heapq.heappush())
attempt(lambda: bisect.insort(x=2, a=items) or items)
attempt(lambda: bisect.insort())
print(items.append == items.append, items.append == items.extend, {items.pop: 1}[items.pop])

view = memoryview(containers[3])
view.release()
attempt(lambda: view.__setitem__(0, 1))
