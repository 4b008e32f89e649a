"""Python-to-Python recursion needs no machine stack, so it works in a thread that has little."""
import sys
import threading


class Walker:
    def down(self, depth):
        return depth and 1 + self.down(depth=depth - 1)


def fails(depth):
    if not depth:
        raise KeyError("bottom")
    fails(depth - 1)


def work():
    print(Walker().down(20_000))
    try:
        fails(100)
    except KeyError as error:
        print(repr(error))


sys.setrecursionlimit(30_000)
for size in (65_536, 262_144):
    threading.stack_size(size)
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
