"""Asks about many steps at once, so that a loop over them does not wait for each."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from ._errors import TraceError
from ._replayer import Replayer, inert

Event = Literal["call", "line", "return", "exception"]
Kind = Literal["call", "resume", "line", "return", "yield", "unwind", "exception"]
# The `at` of a `look` request, as a name or as a name and its argument.
Look = str | tuple[str, str]

MOST_STEPS = 4096
# Batches stop growing at this cost, which bounds the work that a `break` wastes.
SECONDS_AHEAD = 0.05


class Site(NamedTuple):
    """What many steps have in common."""

    event: Event
    kind: Kind
    thread: int
    task: str | None
    file: str
    line: int | None
    function: str
    source: str | None


class Pace:
    """How many steps to ask about next."""

    def __init__(self) -> None:
        self.size = 1

    @contextlib.contextmanager
    def measured(self, count: int) -> Iterator[None]:
        start = time.monotonic()
        yield
        if time.monotonic() - start > SECONDS_AHEAD:
            self.size = max(count // 2, 1)
        elif count >= self.size:
            self.size = min(2 * count, MOST_STEPS)


class Habit(Pace):
    """The sites at which a loop has looked at one thing, and so is likely to again."""

    def __init__(self) -> None:
        super().__init__()
        self.sites: set[Site] = set()


Habits = dict[tuple[int, Look], Habit]


class Batch:
    """Some steps, in the order in which they are visited. What it keeps can never go stale."""

    def __init__(self, replayer: Replayer, numbers: Sequence[int], habits: Habits) -> None:
        self.replayer, self.numbers, self._habits = replayer, numbers, habits
        self._facts: list[tuple[Site, int, int]] = []
        self._seen: dict[tuple[int, Look], dict[int, Any]] = {}

    def facts(self) -> list[tuple[Site, int, int]]:
        """The site, frame and depth of each step."""
        if not self._facts:
            # Forwards is the cheap way through a trace.
            ordered = sorted(self.numbers)
            reply = self.replayer.ask("steps", steps=ordered)
            sites = [Site(**site) for site in reply["sites"]]
            rows = dict(zip(ordered, reply["steps"], strict=True))
            listed = map(rows.__getitem__, self.numbers)
            self._facts = [(sites[site], frame, depth) for site, frame, depth in listed]
        return self._facts

    def look(self, index: int, up: int, at: Look) -> Any:
        seen = self._seen.setdefault((up, at), {})
        number = self.numbers[index]
        if number not in seen:
            self._look_ahead(index, up, at, seen)
        result = seen[number]
        if result and "error" in result:
            raise TraceError(inert(result["error"]))
        return result

    def _look_ahead(self, index: int, up: int, at: Look, seen: dict[int, Any]) -> None:
        wanted = [self.numbers[index]]
        habit = Habit()
        if len(self.numbers) > 1:
            # A loop may build a new expression for each step.
            if len(self._habits) > MOST_STEPS:
                self._habits.clear()
            habit, facts = self._habits.setdefault((up, at), habit), self.facts()
            if facts[index][0] in habit.sites:
                later = (
                    self.numbers[each]
                    for each in range(index + 1, len(facts))
                    if facts[each][0] in habit.sites and self.numbers[each] not in seen
                )
                wanted += itertools.islice(later, habit.size - 1)
            habit.sites.add(facts[index][0])
        wanted.sort()
        what = at if isinstance(at, str) else dict([at])
        with habit.measured(len(wanted)):
            results = self.replayer.ask("look", steps=wanted, up=up, at=what)["results"]
        seen.update(zip(wanted, results, strict=True))


def batches(replayer: Replayer, numbers: range) -> Iterator[Batch]:
    pace = Pace()
    habits: Habits = {}
    while numbers:
        batch = Batch(replayer, numbers[: pace.size], habits)
        try:
            with pace.measured(len(batch.numbers)):
                batch.facts()
        except TraceError:
            if len(batch.numbers) == 1:
                raise
            # The steps before a damaged one can still be read.
            pace.size = 1
            continue
        yield batch
        numbers = numbers[len(batch.numbers) :]
