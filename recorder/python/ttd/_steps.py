"""Steps and their frames."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

from . import _rows
from ._batch import Batch, Event, Kind, Look, Site, batches
from ._replayer import Replayer, inert
from ._values import Value, Variables, preview


class _Place(NamedTuple):
    file: str
    line: int | None
    function: str
    source: str | None


def describe(file: str, line: int | None, function: str) -> str:
    return inert(f"{file.rpartition('/')[2]}{f':{line}' if line else ''} in {function}")


class _InFrame:
    """What can be asked of a recorded frame at a step."""

    __slots__ = ("_batch", "_index")
    _batch: Batch
    _index: int

    @property
    def _up(self) -> int:
        return 0

    @property
    def _place(self) -> Site | _Place:
        raise NotImplementedError

    @property
    def file(self) -> str:
        return self._place.file

    @property
    def line(self) -> int | None:
        """0 at a module's start, and None where the compiler gave no line."""
        return self._place.line

    @property
    def function(self) -> str:
        """Its qualified name."""
        return self._place.function

    @property
    def source(self) -> str | None:
        """The text of the line, as recorded."""
        return self._place.source

    @property
    def locals(self) -> Variables:
        return Variables(self._batch.replayer, self._look, "local")

    @property
    def globals(self) -> Variables:
        return Variables(self._batch.replayer, self._look, "global")

    def eval(self, expression: str) -> Value:
        """The value of a Python expression, worked out from what was recorded."""
        return Value(self._batch.replayer, self._look(("expression", expression)))

    def history(self, expression: str, *, start: int = 0) -> "_rows.Rows[_rows.Change]":
        """Each change of an expression in the run, or for a local in this frame's life."""
        return _rows.Rows(
            self._batch.replayer, _rows.Change, {"history": expression}, start, *self._at
        )

    def why(self, expression: str) -> "list[_rows.Link]":
        """Where an expression's value came from, latest link first."""
        links = self._ask("why", expression=expression)["links"]
        return list(_rows.read(self._batch.replayer, _rows.Link, links))

    def over(self, *, backward: bool = False) -> "Step | None":
        """This frame's nearest step, over calls, as `next` and `rnext` go."""
        return self._move("next", backward)

    def out(self, *, backward: bool = False) -> "Step | None":
        """This frame's return, or its call, as `return` and `rreturn` go."""
        return self._move("return", backward)

    @property
    def _at(self) -> tuple[int, int]:
        return self._batch.numbers[self._index], self._up

    def _look(self, at: Look) -> Any:
        return self._batch.look(self._index, self._up, at)

    def _ask(self, request: str, **fields: object) -> Any:
        step, up = self._at
        return self._batch.replayer.ask(request, step=step, up=up, **fields)

    def _move(self, motion: str, backward: bool) -> "Step | None":
        number = self._ask("move", motion=motion, backward=backward)["step"]
        return None if number is None else step_at(self._batch.replayer, number)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _InFrame) or type(other) is not type(self):
            return NotImplemented
        return self._batch.replayer is other._batch.replayer and self._at == other._at

    def __hash__(self) -> int:
        return hash(self._at)

    def _describe(self) -> str:
        source = f": {inert(self.source.strip())}" if self.source else ""
        return describe(self.file, self.line, self.function) + source


class Step(_InFrame):
    """One event of the run. Variables and moves are those of the frame that was running."""

    __slots__ = ()

    def __init__(self, batch: Batch, index: int) -> None:
        self._batch, self._index = batch, index

    @property
    def _place(self) -> Site:
        return self._batch.facts()[self._index][0]

    @property
    def number(self) -> int:
        return self._batch.numbers[self._index]

    @property
    def event(self) -> Event:
        """As `sys.settrace` names it."""
        return self._place.event

    @property
    def kind(self) -> Kind:
        """As `event`, but it tells a resume from a call, and a yield or unwinding from a return."""
        return self._place.kind

    @property
    def thread(self) -> int:
        return self._place.thread

    @property
    def task(self) -> str | None:
        """The name of the asyncio task."""
        return self._place.task

    @property
    def depth(self) -> int:
        """How many recorded frames the stack has."""
        return self._batch.facts()[self._index][2]

    @property
    def frame(self) -> "Frame":
        """The running frame."""
        site, frame, _ = self._batch.facts()[self._index]
        return Frame(self, 0, frame, site)

    @property
    def stack(self) -> "list[Frame]":
        """The recorded frames, innermost last."""
        return [frame for frame in self.full_stack if isinstance(frame, Frame)]

    @property
    def full_stack(self) -> "list[Frame | UnrecordedFrame]":
        """The stack with its library frames and C functions."""
        frames: list[Frame | UnrecordedFrame] = []
        up = self.depth
        for entry in self._batch.replayer.ask("stack", step=self.number)["frames"]:
            if entry["kind"] == "recorded":
                up -= 1
                place = _Place(*map(entry.get, _Place._fields))
                frames.append(Frame(self, up, entry["frame"], place))
            elif "function" in entry:
                function, file, line = map(entry.get, ["function", "file", "line"])
                frames.append(UnrecordedFrame(function, file, line))
        return frames

    @property
    def returned(self) -> Value | None:
        """What this step returns or yields."""
        return self._operand() if self.kind in ("return", "yield") else None

    @property
    def raised(self) -> Value | None:
        """The exception of an `exception` step."""
        return self._operand() if self.kind == "exception" else None

    def next(self) -> "Step | None":
        """This thread's next step, into calls."""
        return self._move("step", False)

    def previous(self) -> "Step | None":
        """This thread's previous step, into calls."""
        return self._move("step", True)

    def _operand(self) -> Value | None:
        shown = self._look("operand")
        return None if shown is None else Value(self._batch.replayer, shown)

    def __index__(self) -> int:
        return self.number

    def __repr__(self) -> str:
        if self._batch.replayer.closed:
            return f"<Step {self.number} of a closed trace>"
        return f"<Step {self.number} {self.kind} {self._describe()}>"


class Frame(_InFrame):
    """A recorded frame at one step."""

    __slots__ = ("_calls_out", "_id", "_where")

    def __init__(self, step: Step, up: int, id: int, place: Site | _Place) -> None:
        self._batch, self._index = step._batch, step._index
        self._calls_out, self._id, self._where = up, id, place

    @property
    def _up(self) -> int:
        return self._calls_out

    @property
    def _place(self) -> Site | _Place:
        return self._where

    @property
    def id(self) -> int:
        """Names one call for its whole life."""
        return self._id

    @property
    def step(self) -> Step:
        return Step(self._batch, self._index)

    def __repr__(self) -> str:
        return f"<Frame {self._describe()}>"


@dataclass(frozen=True, slots=True)
class UnrecordedFrame:
    """A frame of code that was not selected, or with no file a C function."""

    function: str
    file: str | None
    line: int | None


def step_at(replayer: Replayer, number: int) -> Step:
    return Step(Batch(replayer, (number,), {}), 0)


class Steps(Sequence[Step]):
    """A slice of a trace. Like any slice, it counts from 0."""

    def __init__(self, replayer: Replayer, numbers: range) -> None:
        self._replayer, self._numbers = replayer, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> "Steps": ...
    def __getitem__(self, index: int | slice) -> "Step | Steps":
        if isinstance(index, slice):
            return Steps(self._replayer, self._numbers[index])
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no step at {index} in a slice of {len(self)}")
        return step_at(self._replayer, self._numbers[index])

    def __iter__(self) -> Iterator[Step]:
        for batch in batches(self._replayer, self._numbers):
            yield from map(functools.partial(Step, batch), range(len(batch.numbers)))

    def __reversed__(self) -> Iterator[Step]:
        return iter(self[::-1])

    def __contains__(self, step: object) -> bool:
        is_own = isinstance(step, Step) and step._batch.replayer is self._replayer
        return is_own and isinstance(step, Step) and step.number in self._numbers

    def __repr__(self) -> str:
        shown = preview(map(repr, self), "\n  ")
        return f"<{len(self):,} steps\n  {shown}>" if self else "<0 steps>"
