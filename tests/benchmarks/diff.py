"""What `ttd diff` costs, against one search across one of its traces."""

from benchmarks import source
from benchmarks.bench import Bench, Program
from benchmarks.measure import Command
from benchmarks.replay import LONG_STEPS, SHOP, Subject, replay
from benchmarks.table import Table

SMALL_STEPS = 10_000
LEDGER = Subject("ledger", 9, "turns", {"search": ["break {hot}, number == 7", "rcontinue"]})
# Extra turns of an early loop; where the cause lies, as a share of the run; whether the paths
# also part and rejoin all the way. Timestamps differ in every turn.
PAIRS = {
    "alike": (0, None, False),
    "cause near the end": (3, 0.99, False),
    "cause near the start": (3, 0.01, False),
    "parting in most turns": (3, 0.99, True),
}


def ledger(bench: Bench, steps: int, retries: int, cause: float | None, salt: bool) -> Program:
    turns = bench.scaled(round(steps / LEDGER.steps_per_turn))
    numbers = [turns, retries, turns if cause is None else int(turns * cause), 2 * salt]
    script = bench.write(LEDGER.name, source(LEDGER.name))
    return Program(bench.python, script, list(map(str, numbers)), status=int(cause is not None))


def pairs(bench: Bench) -> None:
    """Compares runs of 10,000 and of 100 million steps."""
    columns = {"seconds": ".3f", "over a search": ".2f", "CPU s": ".2f", "MB": "3.0f"}
    table = Table("ttd diff", columns)

    def measure(title: str, good: Program, bad: Program, search: list[str]) -> None:
        for program in (good, bad):
            if bench.write_only or not program.trace.exists():
                bench.compare(bench.recorded(program), repeats=1)
        diff = Command([bench.ttd, "diff", good.trace, bad.trace], status=bad.status)
        if costs := bench.compare(diff, replay(bench, good, "goto end", *search)):
            cost, searched = costs
            table.add(title, cost.wall, cost.wall / searched.wall, cost.cpu, cost.megabytes)

    for size, steps in {"10k": SMALL_STEPS, "100M": LONG_STEPS}.items():
        for name, case in bench.chosen(PAIRS):
            good, bad = ledger(bench, steps, 0, None, False), ledger(bench, steps, *case)
            measure(f"{size} steps, {name}", good, bad, LEDGER.fill(LEDGER.scans["search"]))
        for name, subject in bench.chosen({"objects and output, alike": SHOP}):
            program, search = subject.program(bench, steps), subject.scans["rcontinue, condition"]
            measure(f"{size} steps, {name}", program, program, subject.fill(search))
