"""Every kind of control flow, run cold and then hot. Its line breaks are what is tested."""

# fmt: off
import sys
import types

ROUNDS = 40


def one_liners(n):
    total = 0
    for i in range(n): total += i
    while n: n -= 1
    if total: total += 1; total += 2
    else: pass
    for i in range(2): pass
    while True: break
    for i in (): total = -1
    return total


def loops(n):
    found = []
    for i in range(n):
        if i == 1:
            continue
        for j in range(i):
            if j == 2:
                break
        else:
            found.append(i)
    while n > 0:
        n -= 1
        if n % 2:
            continue
        found.append(n)
    else:
        found.append("spent")
    while True:
        n += 1
        if n > 2:
            break
    return found


def identity(value=None, *rest, **named):
    return value


def multi_line(n):
    value = (
        identity(n)
        + identity(
            n,
            key=2,
        )
        * 3
    )
    chosen = (
        "big"
        if value > 4
        else "small"
    )
    both = (n and
            value or
            chosen)
    ordered = (0 <
               n <
               3)
    text = (" a b "
            .strip()
            .split())
    first, \
        second = text
    table = {
        first: n,
        second: [
            value,
        ],
    }
    assert (
        table
    ), "empty"
    return (
        f"{chosen}{both}",
        ordered,
    )


def fail(kind):
    if kind:
        raise kind("planted")


def handlers(kind):
    log = []
    try:
        try:
            fail(kind)
        except KeyError as error:
            log.append(error.args)
        except (IndexError, OSError):
            raise
        except ZeroDivisionError as error:
            raise ValueError("wrapped") from error
        else:
            log.append("else")
        finally:
            log.append("finally")
    except Exception:
        log.append("outer")
    try: 1 / 0
    except ZeroDivisionError: log.append("one line")
    try:
        next(iter(()))
    except StopIteration:
        log.append("an explicit next")
    return log


def leaving_through_finally(n):
    for i in range(3):
        try:
            if i == 0:
                continue
            if n == 1:
                break
            if n == 2:
                return "early"
        finally:
            identity(i)
    return "late"


class Manager:
    def __init__(self, swallow=False):
        self.swallow = swallow

    def __enter__(self):
        return self

    def __exit__(self, *details):
        return self.swallow

    async def __aenter__(self):
        await pause()
        return self

    async def __aexit__(self, *details):
        await pause()
        return self.swallow


def managers(kind):
    with Manager(True), Manager():
        fail(kind)
    with (
        Manager(True) as outer,
        Manager() as inner,
    ):
        fail(kind)
    for _ in range(2):
        with Manager():
            if kind:
                break
            continue
    with Manager(): return kind is None


def groups(kind):
    log = []
    try:
        try:
            raise ExceptionGroup("all", [KeyError(), (kind or KeyError)()])
        except* KeyError:
            log.append("key")
        except* IndexError:
            raise
        except* OSError:
            raise ValueError("other")
        finally:
            log.append("finally")
    except Exception:
        log.append("escaped")
    return log


class Point:
    __match_args__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y


def matching(subject):
    match subject:
        case 0 | 1:
            return "bit"
        case [first, *rest] if rest:
            return first
        case {"key": value, **others}:
            return value
        case Point(0,
                   y):
            return y
        case str() as text: return text
        case _:
            pass


def comprehensions(n):
    squares = [i * i for i in range(n)]
    pairs = {
        i: j
        for i in range(n)
        if i != 1
        for j in range(i)
    }
    nested = [[j for j in range(i)] for i in range(n)]
    odd = {last for i in squares if (last := i) % 2}
    lazy = sum(
        i
        for i in squares
    )
    try:
        [1 / i for i in (1, 0)]
    except ZeroDivisionError:
        pass
    return pairs, nested, odd, lazy, (lambda a: a + 1)(n)


def definitions(n):
    @identity
    @identity
    def inner(
        a=n,
    ):
        """Only a docstring."""

    @identity
    class Local(
        Point,
    ):
        size = n
        for _ in range(2):
            size += 1

    def bump():
        nonlocal n
        n += 1

    inner()
    bump()
    del inner
    return Local.size, n


def recurse(n):
    return n and recurse(n - 1)


def echo():
    try:
        while True:
            try:
                received = yield
            except KeyError:
                yield "caught"
            else:
                if received == "stop":
                    return "stopped"
    finally:
        identity()


def relay():
    result = yield from echo()
    yield result


def bare():
    yield 1
    yield 2


def generators():
    log = []
    for make in echo, relay:
        generator = make()
        next(generator)
        log.append(generator.send(1))
        log.append(generator.throw(KeyError()))
        generator.close()
        generator = make()
        next(generator)
        try:
            generator.throw(OSError())
        except OSError:
            log.append("escaped")
    generator = relay()
    next(generator)
    log.append(generator.send("stop"))
    log.extend(generator)
    return log


def abandoned_generators():
    bare().close()
    try:
        bare().throw(KeyError())
    except KeyError:
        pass
    generator = bare()
    next(generator)
    generator.close()
    generator = echo()
    next(generator)
    del generator
    for _ in bare():
        break


@types.coroutine
def pause():
    yield


async def ticks(n):
    try:
        for i in range(n):
            await pause()
            yield i
    finally:
        await pause()


class Ticker:
    left = 2

    def __aiter__(self):
        return self

    async def __anext__(self):
        self.left -= 1
        if self.left < 0:
            raise StopAsyncIteration
        return self.left


async def asynchronous(kind):
    log = [i async for i in ticks(2)]
    async for i in ticks(2):
        log.append(i)
    else:
        log.append("spent")
    async for i in Ticker(): log.append(i)
    async with Manager(True), Manager():
        fail(kind)
    source = ticks(3)
    async for i in source:
        break
    await source.aclose()
    return log


def drive(coroutine):
    try:
        while True:
            coroutine.send(None)
    except StopIteration as stop:
        return stop.value


def coroutines(kind):
    closed = asynchronous(kind)
    closed.close()
    thrown = Manager().__aenter__()
    thrown.send(None)
    try:
        thrown.throw(KeyError())
    except KeyError:
        pass
    return drive(asynchronous(kind))


def each(function, *arguments):
    return [function(argument) for argument in arguments]


NUMBERS = 0, 1, 2, 5
KINDS = None, KeyError, IndexError, OSError, ZeroDivisionError, TypeError
SUBJECTS = 1, [1, 2], [1], {"key": 2}, Point(0, 1), Point(1, 1), "text", None
TOPICS = {
    "one_liners": lambda: each(one_liners, *NUMBERS),
    "loops": lambda: each(loops, *NUMBERS) + each(recurse, *NUMBERS),
    "multi_line": lambda: each(multi_line, *NUMBERS),
    "handlers": lambda: each(handlers, *KINDS) + each(leaving_through_finally, *NUMBERS),
    "managers": lambda: each(managers, None, KeyError),
    "groups": lambda: each(groups, *KINDS),
    "matching": lambda: each(matching, *SUBJECTS),
    "comprehensions": lambda: each(comprehensions, *NUMBERS),
    "definitions": lambda: each(definitions, 1),
    "generators": generators,
    "abandoned_generators": abandoned_generators,
    "coroutines": lambda: each(coroutines, None, KeyError),
}

for topic in sys.argv[1:] or TOPICS:
    for _ in range(ROUNDS):
        result = TOPICS[topic]()
    print(topic, result)
