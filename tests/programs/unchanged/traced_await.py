"""A trace function hears once that an awaited coroutine or a delegated generator has ended."""
import sys


def tracer(frame, event, argument):
    print(event, frame.f_code.co_name, frame.f_lineno)
    return tracer


async def answer():
    return 42


async def ask():
    return await answer() + await answer()


def inner():
    yield 1
    return 2


def outer():
    yield from inner()
    for _ in inner():
        pass


sys.settrace(tracer)
print(list(outer()), list(ask().__await__()))
sys.settrace(None)
