"""What replay costs on long traces."""

from dataclasses import dataclass

from benchmarks import source
from benchmarks.bench import Bench, Program
from benchmarks.measure import Command
from benchmarks.table import Table

SHORT_STEPS, LONG_STEPS = 1_000_000, 100_000_000
JUMPS_PER_REPEAT = 3
# Where the jumps land, as shares of the run.
PLACES = [0.13, 0.5, 0.97]


@dataclass(frozen=True)
class Subject:
    """A program whose `main` loops as often as its argument says, then calls `breakpoint()`."""

    name: str
    steps_per_turn: float
    shown: str
    """A global, which each jump prints."""
    scans: dict[str, list[str]]
    """Commands that cross the whole run from its end. `{hot}` and `{rare}` are marked lines."""

    def program(self, bench: Bench, steps: int) -> Program:
        turns = bench.scaled(round(steps / self.steps_per_turn))
        return Program(bench.python, bench.write(self.name, source(self.name)), [str(turns)])

    def fill(self, commands: list[str]) -> list[str]:
        lines = enumerate(source(self.name).splitlines(), 1)
        marks = {line.split("# ")[-1]: number for number, line in lines if "  # " in line}
        return [command.format(**marks) for command in commands]


LOOP = Subject(
    "loop",
    3,
    "state",
    {
        "rcontinue": ["break {rare}", "rcontinue"],
        "rcontinue, condition": ["break {hot}, i == 7", "rcontinue"],
        "watch a local": ["watch early", "rcontinue"],
        "history, rare": ["history early"],
        "history, hot": ["history total"],
        "log": ["log {hot} i"],
    },
)
SHOP = Subject(
    "shop",
    13,
    "shop.stock",
    {
        "rcontinue": ["break {rare}", "rcontinue"],
        "rcontinue, condition": ["break {hot}, order.number == 7", "rcontinue"],
        "watch a local": ["watch early", "rcontinue"],
        "watch an attribute": ["watch shop.opened", "rcontinue"],
        "history, rare": ["history shop.opened"],
        "history, hot": ["history shop.takings"],
        "history of an item": ["history shop.stock['tea']"],
        "log": ["log {hot} order.number"],
    },
)
SUBJECTS = {"loop": LOOP, "shop": SHOP}


def shops_with_a_list(bench: Bench, items: int) -> list[Program]:
    """The short and the long run of the shop, with a global list `LEDGER`."""
    script = bench.write(SHOP.name, f"LEDGER = list(range({items}))\n{source(SHOP.name)}")
    turns = [bench.scaled(round(it / SHOP.steps_per_turn)) for it in (SHORT_STEPS, LONG_STEPS)]
    return [Program(bench.python, script, [str(count)]) for count in turns]


def replay(bench: Bench, program: Program, *commands: str) -> Command:
    options = (part for command in commands for part in ("-c", command))
    return Command([bench.ttd, "replay", program.trace, *options])


def jump(bench: Bench, subject: Subject, program: Program, share: float) -> Command:
    step = int(bench.steps(program) * share)
    return replay(bench, program, f"goto {step}", f"p {subject.shown}")


def long_traces(bench: Bench) -> None:
    """Jumps in traces of 1 and 100 million steps, and searches across the longer."""
    columns = {"1M steps, ms": ".1f", "100M steps, ms": ".1f", "growth": ".2f"}
    jumps = Table("open, jump, print", columns | {"over python -c pass": ".2f", "MB": "3.0f"})
    plain_seconds = {}
    for name, subject in bench.chosen(SUBJECTS):
        short, long = (subject.program(bench, steps) for steps in (SHORT_STEPS, LONG_STEPS))
        if not bench.compare(bench.recorded(short), bench.recorded(long), repeats=1):
            continue
        plain_seconds[name] = bench.compare(long.plain(PYTHONBREAKPOINT="0"))[0].wall
        for share in PLACES:
            empty, near, far = bench.compare(
                Command([bench.python, "-c", "pass"]),
                *(jump(bench, subject, program, share) for program in (short, long)),
                repeats=bench.repeats * JUMPS_PER_REPEAT,
            )
            figures = near.wall * 1e3, far.wall * 1e3, far.wall / near.wall, far.wall / empty.wall
            jumps.add(f"{name}, at {share:.0%}", *figures, far.megabytes)
    for name, plain in plain_seconds.items():
        subject = SUBJECTS[name]
        long = subject.program(bench, LONG_STEPS)
        print(f"\n{name}: {bench.steps(long):,} steps, {plain:.2f} s plain\n")
        columns = {"seconds": ".3f", "over plain": ".2f", "CPU s": ".2f", "MB": "3.0f"}
        scans = Table("across the trace", columns)
        for title, commands in subject.scans.items():
            (cost,) = bench.compare(replay(bench, long, *subject.fill(commands)))
            scans.add(title, cost.wall, cost.wall / plain, cost.cpu, cost.megabytes)
