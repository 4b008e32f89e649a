"""Each exception's text is a label. A comment with that label marks the line where it ends."""

import asyncio
import contextlib


def fail(label, kind=ValueError):
    raise kind(label)


def later_clause():
    try:
        fail("later")
    except TypeError:
        pass
    except (KeyError, ValueError):  # caught: later
        pass
    try:
        fail("bare")
    except TypeError:
        pass
    except:  # noqa: E722  # caught: bare
        pass


def one_line():
    # fmt: off
    try: fail("short")  # noqa: E701
    except TypeError: pass  # noqa: E701
    except ValueError: pass  # noqa: E701  # caught: short
    except KeyError: pass  # noqa: E701
    # fmt: on


def through_cleanup():
    try:
        try:
            with contextlib.nullcontext():
                [fail("cleanup") for _ in range(2)]
        except TypeError:
            pass
        finally:
            for _ in range(2):
                try:
                    fail("inner", KeyError)
                except KeyError:  # caught: inner
                    pass
    except ValueError:  # caught: cleanup
        pass


def raised_again(label, again):
    try:
        fail(label)
    except ValueError as error:  # caught: kept
        if again == "bare":
            raise
        if again == "named":
            raise error


def reraises():
    raised_again("kept", None)
    for how in "bare", "named":
        try:
            raised_again(f"again-{how}", how)
        except ValueError:  # caught: again-bare again-named
            pass
    try:
        try:
            fail("same-frame")
        except ValueError:
            raise
    except Exception:  # caught: same-frame
        pass


def converted():
    try:
        try:
            fail("cause")
        except ValueError as error:  # caught: cause
            raise KeyError("effect") from error
    except KeyError:  # caught: effect
        pass
    try:
        try:
            fail("lost")
        finally:
            fail("usurper", KeyError)  # replaced: lost
    except KeyError:  # caught: usurper
        pass


@contextlib.contextmanager
def tidy():
    try:
        yield
    except KeyError:  # caught: by-manager
        pass
    finally:
        len("tidied")


def managers():
    with contextlib.suppress(ValueError):  # caught: suppressed
        fail("suppressed")
    with tidy():
        fail("by-manager", KeyError)
    try:
        with tidy():
            fail("past-manager")
    except ValueError:  # caught: past-manager
        pass


def group(label, *kinds):
    try:
        raise ExceptionGroup(label, [kind() for kind in kinds])
    except* TypeError:
        pass
    except* ValueError:  # caught: group  # partly: half
        pass


def groups():
    group("group", ValueError)
    with contextlib.suppress(ExceptionGroup):  # caught: unmatched
        group("unmatched", OSError)
    with contextlib.suppress(ExceptionGroup):
        group("half", ValueError, OSError)
    try:
        fail("naked")
    except* KeyError:
        pass
    except* ValueError:  # caught: naked
        pass


async def numbers():
    yield 1


async def waiting():
    try:
        try:
            async with contextlib.AsyncExitStack():
                await asyncio.sleep(0)
                fail("async")
        finally:
            async for _ in numbers():
                await asyncio.sleep(0)
    except TypeError:
        pass
    except ValueError:  # caught: async
        pass


async def failing():
    raise OSError


async def thrown_in():
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(failing())
    except* KeyError:
        pass
    except* OSError:  # caught: TaskGroup
        pass


class Absent:
    def __getattr__(self, name):
        try:
            raise AttributeError("left")  # escaped: left
        except KeyError:
            pass
        finally:
            len(name)


for case in later_clause, one_line, through_cleanup, reraises, converted, managers, groups:
    case()
asyncio.run(waiting())
asyncio.run(thrown_in())
hasattr(Absent(), "name")
