"""Assigning `__class__`, `__bases__` and `__del__`, and what the collector and `type` report."""
import gc
import sys
import types


class Plain:
    pass


class Other:
    pass


class Items(list):
    pass


class MoreItems(list):
    pass


class Child(Plain):
    pass


class Module(types.ModuleType):
    pass


def descendants(base):
    for child in type.__subclasses__(base):
        yield child
        yield from descendants(child)


for value, target in ((Plain(), Other), (Items(), MoreItems), (sys.modules[__name__], Module)):
    value.__class__ = target
    print(type(value).__name__)
Child.__bases__ = (Other,)
print(Child.__mro__, hasattr(Plain, "__del__"), Plain.__subclasses__())
early = Plain()
Plain.__del__ = lambda self: print("late __del__")
del early
late = Plain()
del late
del Plain.__del__
gone = Plain()
del gone
kept = []


class Phoenix:
    def __del__(self):
        kept.append(self)


bird = Phoenix()
del bird
print(gc.is_finalized(kept[0]), gc.is_finalized(Plain()), gc.is_tracked(kept[0]))
kept.clear()
print(kept, gc.isenabled(), gc.get_threshold(), gc.callbacks, gc.garbage)
print([each for each in descendants(object) if "ttd" in repr(each) or "pyo3" in repr(each)])
