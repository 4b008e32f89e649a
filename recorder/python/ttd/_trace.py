"""What `ttd.open` returns."""

import dataclasses
import functools
import operator
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self, SupportsIndex, overload

from ._replayer import Replayer, inert
from ._rows import Call, Found, Kind, Logged, Mark, Printed, Raised, Rows, read
from ._steps import Step, Steps, step_at


@dataclass(frozen=True, slots=True)
class Ending:
    """How a process ended."""

    kind: Literal[
        "exited",
        "finished",
        "uncaught",
        "crashed",
        "killed",
        "replaced",
        "running",
        "outlived",
        "unrecorded",
    ]
    status: int | None = None
    signal: int | None = None
    cause: Literal["cut", "disk_full", "file_limit", "bound", "fault"] | None = None
    """Why the recording stopped first, if the kind is `unrecorded`."""


@dataclass(frozen=True, slots=True)
class Process:
    process: int
    """Its number, for `ttd.open`."""
    pid: int
    parent_pid: int
    python: str
    argv: list[str]
    directory: str
    steps: int
    first_step: int
    complete: bool
    status: int | None
    signal: int | None
    ending: Ending


class Trace:
    """The steps of one recorded process, by their numbers."""

    path: str
    process: int
    python: str
    """The version that ran the program."""

    def __init__(self, path: str | os.PathLike[str], process: int | None = None) -> None:
        self.path = os.fsdecode(path)
        self._replayer = Replayer(self.path, process)
        run = self._replayer.run
        self.process, self.python = run["process"], run["python"]
        self._numbers = range(run["first"], run["last"] + 1)
        self._steps = Steps(self._replayer, self._numbers)

    @property
    def first_step(self) -> int:
        """Above 0 if the oldest steps were dropped."""
        return self._numbers.start

    @property
    def complete(self) -> bool:
        """False if the program was cut short or the recorder gave up."""
        return bool(self._info["complete"])

    @property
    def ending(self) -> Ending:
        return Ending(**self._replayer.run["ending"])

    @property
    def crash(self) -> Step | None:
        """The raise of the uncaught exception, or the last step of a program that died."""
        number = self._replayer.run["crash"]
        return None if number is None else self[number]

    @property
    def processes(self) -> list[Process]:
        names = [field.name for field in dataclasses.fields(Process)]
        rows = (each | {"ending": Ending(**each["ending"])} for each in self._info["processes"])
        return [Process(*map(row.get, names)) for row in rows]

    @property
    def marks(self) -> list[Mark]:
        """Where the program called `ttd.mark` or `breakpoint`."""
        return list(read(self._replayer, Mark, self._replayer.ask("marks")["marks"]))

    def find(self, sought: str | float, *, start: int = 0) -> Rows[Found]:
        """Where a string that contains this text, or a number that equals this one, appeared."""
        if sought == "":
            raise ValueError("the text to find is empty")
        text = f'"{sought}"' if isinstance(sought, str) else str(sought + 0)
        return self._rows(Found, {"find": text}, start)

    def log(
        self, file: str | os.PathLike[str], line: int, expression: str, *, start: int = 0
    ) -> Rows[Logged]:
        """An expression's text each time that a line was about to run."""
        question = {"file": os.fspath(file), "line": line, "expression": expression}
        return self._rows(Logged, {"log": question}, start)

    def calls(self, function: str | None = None, *, start: int = 0) -> Rows[Call]:
        """The calls of a function, or of all, with their arguments and results."""
        return self._rows(Call, {"calls": function}, start)

    def exceptions(self, *, start: int = 0) -> Rows[Raised]:
        """Each exception once, where it was raised."""
        return self._rows(Raised, "exceptions", start)

    def output(self, *, start: int = 0) -> Rows[Printed]:
        """Each printed line, at the line of code that printed it."""
        return self._rows(Printed, "output", start)

    def close(self) -> None:
        """Ends the process that reads the trace."""
        self._replayer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, number: SupportsIndex) -> Step: ...
    @overload
    def __getitem__(self, number: slice) -> Steps: ...
    def __getitem__(self, number: SupportsIndex | slice) -> Step | Steps:
        if isinstance(number, slice):
            start, stop = self._position(number.start), self._position(number.stop)
            return self._steps[start : stop : number.step]
        given, numbers = operator.index(number), self._numbers
        found = given + numbers.stop if given < 0 else given
        if found not in numbers:
            held = f"the trace holds steps {numbers[0]} to {numbers[-1]}"
            raise IndexError(f"there is no step {given}; {held}")
        return step_at(self._replayer, found)

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps)

    def __reversed__(self) -> Iterator[Step]:
        return reversed(self._steps)

    def __contains__(self, step: object) -> bool:
        return step in self._steps

    def __repr__(self) -> str:
        crash = self._replayer.run["crash"]
        words = [repr(self.path), f"Python {inert(self.python)}"]
        words += [f"steps {self._numbers[0]} to {self._numbers[-1]}"]
        words += [f"crash at {crash}"] * (crash is not None) + ["closed"] * self._replayer.closed
        return f"<Trace {', '.join(words)}>"

    @functools.cached_property
    def _info(self) -> Any:
        return self._replayer.ask("info")

    def _position(self, bound: SupportsIndex | None) -> int | None:
        """A slice's bound, from a step's number to its place among those kept."""
        if bound is None:
            return None
        number = operator.index(bound)
        if number < 0:
            return number
        return number - self.first_step if number >= self.first_step else -len(self) - 1

    def _rows(self, kind: type[Kind], question: object, start: int) -> Rows[Kind]:
        return Rows(self._replayer, kind, question, start, self.first_step, 0)
