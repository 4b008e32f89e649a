"""Objects whose attributes are not simply what they hold, and Python's answers about them."""

import collections
import http
import json
import logging
import sys
import threading
import types
import urllib.parse
import uuid
from unittest import mock

# What is made here has no file, so it counts as a library's.
LIBRARY = """
class Deferred:
    def __get__(self, instance, owner):
        return "loaded"
class Undeletable(Deferred):
    def __delete__(self, instance):
        pass
class Model:
    limit, unit, tags = 20, "kg", []
    number, guarded = Deferred(), Undeletable()
class Proxy:
    def __init__(self, target):
        self.target = target
    __class__ = property(lambda self: type(self.target))
class Loud:
    def __getattribute__(self, name):
        return name.upper()
class Meta(type):
    __name__ = property(lambda cls: "disguised")
def answers(texts, names):
    for text in texts:
        try:
            yield repr(eval(text, names))
        except Exception as error:
            yield type(error).__name__
"""
library = types.ModuleType("library")
exec(LIBRARY, vars(library))


class Cart:
    pass


class Order(library.Model):
    guarded_too = library.Undeletable()


class Worker(threading.Thread):
    pass


class Context(threading.local):
    user = None


class Shouting(library.Loud):
    pass


class Claiming:
    __class__ = Cart


class Annotated(Cart):
    size: int


class Heir(Annotated):
    pass


class Masked(metaclass=library.Meta):
    pass


class Slotted:
    __slots__ = ("__dict__", "empty", "full")


class Lazy(types.ModuleType):
    version = property(lambda self: 2)


order, worker, context, shouting, slotted = Order(), Worker(), Context(), Shouting(), Slotted()
vars(order).update(number=7, guarded=1, guarded_too=1, note="n")
vars(worker).update(daemon=True, job="j")
vars(slotted).update(empty=1)
context.user, shouting.word, slotted.full = "ann", "low", 2
fake, plain_fake = mock.Mock(spec=Cart), mock.Mock()
proxy, claiming, bare = library.Proxy(Cart()), Claiming(), Order()
lazy = Lazy("lazy")
vars(lazy).update(version=1)
logger, identifier, status = logging.getLogger("shop"), uuid.UUID(int=5), http.HTTPStatus.OK
address, ordered = urllib.parse.urlsplit("http://shop/cart"), collections.OrderedDict(a=1)
method, error = worker.start, json.JSONDecodeError("bad", "", 0)
numbers = [8, 1, 16]

with open(sys.argv[1]) as asked:
    print(json.dumps(list(library.answers(json.load(asked), dict(globals())))))
breakpoint()
