"""Threads, tasks, generators and a child process, then a crash in C."""

import asyncio
import ctypes
import os
import sys
import threading


def squares(limit):
    for number in range(limit):
        yield number * number


def work(results):
    results.extend(squares(3))
    print("worked", results, file=sys.stderr)


async def fetch(name, results):
    await asyncio.sleep(0)
    results.append(name)


async def gather(results):
    await asyncio.gather(fetch("a", results), fetch("b", results))


results = []
threads = [threading.Thread(target=work, args=(results,)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
asyncio.run(gather(results))
if os.fork() == 0:
    work(results)
    os._exit(3)
os.wait()
breakpoint()
ctypes.string_at(0)
