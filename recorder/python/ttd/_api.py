"""`record` and `mark`. The recorder is loaded at first use, so that `import ttd` is cheap."""

import _thread
import contextlib
import copy
import errno
import functools
import os
import sys
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Any, ParamSpec, Self, TypeVar, cast

from . import _extension
from ._errors import NoRoomError, RecordingError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Patterns = str | Iterable[str]

_starting_or_ending = _thread.RLock()
_explained: set[str] = set()
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# In place of a pid, for a block that there was no room to record.
_UNRECORDED = 0


def record(
    path: str | os.PathLike[str],
    *,
    only_on_error: bool = False,
    include: Patterns = (),
    exclude: Patterns = (),
    only: Patterns = (),
    max_size: int | str | None = None,
    max_items: int | None = None,
    max_text: int | None = None,
    redact: bool = True,
    quiet: bool = False,
) -> "Recording":
    """Records a `with` block, or each call of the function that it decorates, to `path`.

    With `only_on_error`, the trace is kept only if an exception ends the block or the process
    dies in it. The other arguments are the options of `ttd record`.
    """
    path = os.fspath(path)
    options = [f"--output={path}"]
    for name, patterns in {"include": include, "exclude": exclude, "only": only}.items():
        listed = [patterns] if isinstance(patterns, str) else patterns
        options += [f"--{name}={pattern}" for pattern in listed]
    limits = {"max-size": max_size, "max-items": max_items, "max-text": max_text}
    options += [f"--{name}={limit}" for name, limit in limits.items() if limit is not None]
    options += ["--no-redact"] * (not redact) + ["--quiet"] * quiet
    return Recording(path, options, only_on_error)


def mark(name: str) -> None:
    """Names the present step in the trace. It does nothing if nothing is being recorded."""
    if not isinstance(name, str):
        raise TypeError(f"a mark's name must be a str, not {type(name).__name__}")
    if recorder := _extension.if_in_use():
        recorder.mark(name)


def _is_failure(error: BaseException | None) -> bool:
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    return error is not None and not isinstance(error, GeneratorExit)


@functools.cache
def _relay_monitoring() -> None:
    """Registers anew what `sys.monitoring` tools registered before the recorder was there to
    hide its instrumented code from them."""
    monitoring = getattr(sys, "monitoring", None)
    if monitoring is None:
        return
    events = dict(vars(monitoring.events))
    if "BRANCH_LEFT" in events:
        del events["BRANCH"]
    for tool in filter(monitoring.get_tool, range(6)):
        for event in filter(None, events.values()):
            if (callback := monitoring.register_callback(tool, event, None)) is not None:
                monitoring.register_callback(tool, event, callback)
        # From the first such call on, local events are passed on to instrumented code.
        monitoring.set_local_events(tool, _tell.__code__, 0)


def _tell(message: str) -> None:
    if message and sys.stderr:
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(message)


class Recording:
    """What `record` returns: a context manager and a decorator."""

    path: str
    saved: bool
    """Whether the latest block left a trace at `path`."""

    def __init__(self, path: str, options: list[str], only_on_error: bool) -> None:
        self.path = path
        self.saved = False
        self._options = options
        self._only_on_error = only_on_error
        self._follows_callers = True
        # For each block that is open, the pid that started its recording, or None if nested.
        self._blocks: list[int | None] = []

    def __enter__(self) -> Self:
        try:
            self._start()
        except NoRoomError as error:
            self._blocks.append(_UNRECORDED)
            _tell(f"ttd: {error}; the block runs unrecorded\n")
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        failure = error if _is_failure(error) else None
        _tell(self._stop(failure is not None or not self._only_on_error, failure))

    def __call__(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        import inspect

        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("cannot decorate a generator; use `with` around the loop over it")

        def for_one_call() -> Recording:
            recording = copy.copy(self)
            recording._follows_callers, recording._blocks = False, []
            return recording

        @functools.wraps(function)
        def recorded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            with for_one_call():
                return function(*args, **kwargs)

        @functools.wraps(function)
        async def awaited(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
            with for_one_call():
                return await cast(Any, function(*args, **kwargs))

        return cast(Any, awaited) if inspect.iscoroutinefunction(function) else recorded

    def _start(self) -> None:
        recorder = _extension.load()
        with _starting_or_ending:
            self.saved = False
            if recorder.is_recording():
                recorder.mark(f"start of {self.path}")
                self._blocks.append(None)
                return
            import atexit

            from . import _collector

            session = _collector.start(self._options, self._only_on_error)
            library, python = os.path.dirname(os.__file__), sys.executable or ""
            try:
                recorder.begin(
                    session, library, python, sys.orig_argv, atexit, self._follows_callers
                )
            except (OSError, ValueError) as error:
                _collector.finish(keep=False)
                lacks_room = isinstance(error, OSError) and error.errno in _NO_ROOM
                kind = NoRoomError if lacks_room else RecordingError
                raise kind(f"cannot start recording: {error}") from None
            self._blocks.append(os.getpid())
            _relay_monitoring()

    def _stop(self, keep: bool, failure: BaseException | None) -> str:
        """Returns what to tell the user."""
        recorder = _extension.load()
        with _starting_or_ending:
            owner = self._blocks.pop()
            if owner == _UNRECORDED:
                return ""
            if owner is None:
                recorder.mark(f"end of {self.path}")
                if not keep or self.path in _explained:
                    return ""
                _explained.add(self.path)
                return f"ttd: did not write {self.path}: its steps are in the enclosing recording\n"
            is_fork = owner != os.getpid()
            recorder.end(keep or is_fork, failure)
            if is_fork:
                return ""
            from . import _collector

            self.saved, messages = _collector.finish(keep)
            return messages
