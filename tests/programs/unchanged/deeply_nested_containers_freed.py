"""Freeing a deep chain of containers does not overflow the stack, and reaches the end at once."""
import collections
import sys
import threading


class Node:
    def __init__(self, rest):
        self.rest = rest


class Pile(list):
    pass


class Last:
    def __del__(self):
        print("the end is freed")


def chains():
    for wrap in (
        lambda rest: [rest],
        lambda rest: (rest,),
        lambda rest: {"rest": rest},
        lambda rest: Pile([rest]),
        lambda rest: collections.OrderedDict(rest=rest),
        lambda rest: [{"rest": (Node(rest),)}],
        Node,
    ):
        chain = Last()
        for _ in range(10_000):
            chain = wrap(chain)
        print(type(chain).__name__)
        del chain
        print("deleted")


# 3.13 nests thousands of deallocations before it puts any off.
threading.stack_size((8 if sys.version_info[:2] == (3, 13) else 1) << 20)
thread = threading.Thread(target=chains)
thread.start()
thread.join()
