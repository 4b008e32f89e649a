"""The answers to questions about the whole run."""

import dataclasses
import operator
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from . import _steps
from ._batch import Batch, Habits
from ._replayer import Replayer
from ._values import Value, preview

Kind = TypeVar("Kind", bound="Row")

# Each page costs a scan of the run up to its end, so pages grow quickly.
FIRST_PAGE, GROWTH, LARGEST_PAGE = 100, 32, 100_000
# The steps of rows may be far apart, and so dear to visit.
STEPS_AT_ONCE = 64


@dataclass(frozen=True, slots=True, repr=False)
class Row:
    """A step, and its place in the source."""

    step: "_steps.Step"
    file: str
    line: int | None
    function: str
    source: str | None

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        """The fields of the subclass."""
        raise NotImplementedError

    def __repr__(self) -> str:
        words = [f"step {self.step.number}", _steps.describe(self.file, self.line, self.function)]
        for field in dataclasses.fields(self)[len(dataclasses.fields(Row)) :]:
            value = getattr(self, field.name)
            if isinstance(value, _steps.Step):
                value = value.number
            if value is not None and value is not False:
                words.append(f"{field.name}={value if isinstance(value, Value) else repr(value)}")
        return f"<{type(self).__name__} {', '.join(words)}>"


def _value(replayer: Replayer, shown: Any) -> Value | None:
    return None if shown is None else Value(replayer, shown)


def _step(replayer: Replayer, number: int | None) -> "_steps.Step | None":
    return None if number is None else _steps.step_at(replayer, number)


@dataclass(frozen=True, slots=True, repr=False)
class Change(Row):
    """A row of `history`, at the line that made the change."""

    old: Value | None
    new: Value | None
    inside: str | None
    """What changed inside the value, if it is still the same object."""
    visible: "_steps.Step"
    """The first step that shows it."""
    uncertain_since: "_steps.Step | None"
    """Unrecorded code made the change, at this step or later."""

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        old, new = _value(replayer, row["old"]), _value(replayer, row["new"])
        since = _step(replayer, row.get("uncertain_since"))
        return old, new, row.get("inside"), _step(replayer, row["visible"]), since


@dataclass(frozen=True, slots=True, repr=False)
class Link(Row):
    """One fact about where a value came from."""

    expression: str
    value: Value | None
    how: str
    explanation: str
    depth: int
    """The inputs of a link are one deeper."""

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        value = _value(replayer, row["value"])
        return row["expression"], value, row["how"], row["explanation"], row["depth"]


@dataclass(frozen=True, slots=True, repr=False)
class Logged(Row):
    """An expression as `print` would write it, or else why it failed there."""

    text: str | None
    error: str | None
    uncertain: bool

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        return row.get("text"), row.get("error"), "uncertain" in row


@dataclass(frozen=True, slots=True, repr=False)
class Found(Row):
    holder: str
    """A name, `returns`, `prints`, `in list` or the like."""
    text: str

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        return row["holder"], row["text"]


@dataclass(frozen=True, slots=True, repr=False)
class Printed(Row):
    stream: Literal["stdout", "stderr"]
    text: str
    """One line, less its end."""
    after: "_steps.Step | None"
    """The latest step when it was printed, if `step` would date it too early."""

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        return row["stream"], row["text"], _step(replayer, row.get("after"))


@dataclass(frozen=True, slots=True, repr=False)
class Call(Row):
    arguments: Mapping[str, Value]
    outcome: Literal["returned", "raised", "unfinished"]
    value: Value | None
    """The result, or the exception."""
    end: "_steps.Step | None"

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        arguments = {shown["name"]: Value(replayer, shown) for shown in row["arguments"]}
        value, end = _value(replayer, row.get("value")), _step(replayer, row.get("end"))
        return arguments, row["outcome"], value, end


@dataclass(frozen=True, slots=True, repr=False)
class Raised(Row):
    exception: Value
    fate: Literal["caught", "replaced", "escaped", "uncaught", "unknown"]
    end: "_steps.Step | None"
    """Where its handler starts, or where it left recorded code."""
    partly: bool
    """An `except*` caught part of a group, and the rest went on."""

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        end = (row.get("handler") or row.get("last") or {}).get("step")
        exception = Value(replayer, row["exception"])
        return exception, row["fate"], _step(replayer, end), "partly" in row


@dataclass(frozen=True, slots=True, repr=False)
class Mark(Row):
    name: str | None
    """A `breakpoint()` has none."""

    @staticmethod
    def _read(replayer: Replayer, row: Any) -> tuple[Any, ...]:
        return (row.get("name"),)


@dataclass(frozen=True, slots=True)
class Gap:
    """Steps among which a search may have missed something. The trace may not hold them."""

    cause: Literal[
        "dropped",
        "lost",
        "cut_short",
        "uncertain",
        "omitted",
        "redacted",
        "needs_code",
        "limit",
        "rebound",
        "no_bytecode",
    ]
    first: int
    last: int
    name: str | None
    """The variable that was rebound."""


def read(replayer: Replayer, kind: type[Kind], rows: list[Any]) -> Iterator[Kind]:
    habits: Habits = {}
    for first in range(0, len(rows), STEPS_AT_ONCE):
        some = rows[first : first + STEPS_AT_ONCE]
        batch = Batch(replayer, [row["step"] for row in some], habits)
        for index, row in enumerate(some):
            place = row["file"], row["line"], row["function"], row["source"]
            yield kind(_steps.Step(batch, index), *place, *kind._read(replayer, row))


class Rows(Iterator[Kind]):
    """An iterator over an answer, in the order of the run. It reads a page at a time."""

    uncertain_from: int | None
    """For a history, the step from which unrecorded code may have made changes that it lacks."""
    gaps: tuple[Gap, ...]
    """Where rows may be missing. More may be added until the iterator is exhausted."""

    def __init__(
        self, replayer: Replayer, kind: type[Kind], of: object, start: int, step: int, up: int
    ) -> None:
        self._replayer, self._kind = replayer, kind
        self._question = {"of": of, "step": step, "up": up, "from": max(operator.index(start), 0)}
        self._lock = threading.Lock()
        self._unread: deque[Kind] = deque()
        self._fetched, self._is_fetched = 0, False
        self.gaps = ()
        self._fetch()

    def __next__(self) -> Kind:
        with self._lock:
            if not self._unread and not self._is_fetched:
                self._fetch()
            if not self._unread:
                raise StopIteration
            return self._unread.popleft()

    def _fetch(self) -> None:
        limit = min(self._fetched * GROWTH or FIRST_PAGE, LARGEST_PAGE)
        page = self._replayer.ask("rows", skip=self._fetched, limit=limit, **self._question)
        self.uncertain_from = page.get("uncertain_from")
        self._add_gaps(page.get("gaps", []))
        rows = deque(read(self._replayer, self._kind, page["rows"]))
        fetched = self._fetched + len(rows)
        self._unread, self._fetched, self._is_fetched = rows, fetched, not page["more"]

    def _add_gaps(self, found: list[Any]) -> None:
        gaps = {(gap.cause, gap.name): gap for gap in self.gaps}
        for gap in found:
            cause, name, first, last = gap["cause"], gap.get("name"), gap["first"], gap["last"]
            if known := gaps.get((cause, name)):
                first, last = min(first, known.first), max(last, known.last)
            gaps[cause, name] = Gap(cause, first, last, name)
        self.gaps = tuple(gaps.values())

    def __repr__(self) -> str:
        with self._lock:
            texts = [repr(row) for row, _ in zip(self._unread, range(FIRST_PAGE), strict=False)]
        shown = preview(iter(texts + ["..."] * (not self._is_fetched)), "\n  ")
        gaps = "".join(f"\n  {gap!r}" for gap in self.gaps)
        return f"<Rows\n  {shown}{gaps}>" if shown else f"<Rows: none{gaps}>"
