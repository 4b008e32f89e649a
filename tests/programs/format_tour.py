"""Puts something of every kind into a trace, in few steps."""

import asyncio
import collections
import decimal
import heapq
import os
import sys
import threading


class Label(str):
    pass


class Point:
    __slots__ = ("x",)


def values():
    point, text = Point(), "é" * 300
    point.x = [None, True, -7, 2**70, 1.5, 2j, b"\xff", "\udc80", decimal.Decimal("1.10"), range(3)]
    text += "!"
    password = "correct horse battery"
    return point, text, password, {1}, frozenset({2}), collections.deque([3]), Label("a"), iter(())


def changes():
    items, table, buffer, count = [3, 1], {"a": 1}, bytearray(b"ab"), 1000
    heapq.heapify(items)
    del table["a"]
    buffer.append(0)
    count += 1
    sys.stash = items
    exec("import sys; sys.stash.append(2)", {})
    return sorted(items, key=lambda item: item * count)


async def task():
    await asyncio.sleep(0)


def main():
    values()
    worker = threading.Thread(target=changes)
    worker.start()
    worker.join()
    asyncio.run(task())
    print("out")
    print("err", file=sys.stderr)
    breakpoint()
    if os.fork() == 0:
        os.abort()
    os.wait()
    raise ValueError("the end")


main()
