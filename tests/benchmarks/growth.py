"""How each feature's cost grows, from an input of a usual size to one ten times as large.

A growth of about 10 is linear, and one of about 100 quadratic.
"""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import keypress, replay, source
from benchmarks.bench import Bench, Program
from benchmarks.measure import Command
from benchmarks.table import Table
from harness import library, packages, sdists
from harness.driver import Argument

# The functions of `programs/everyday.py`, and the usual size for each.
EVERYDAY = {
    "threads": 10_000,
    "many_threads": 200,
    "asyncio_tasks": 2_000,
    "asyncio_queue": 20_000,
    "forks": 20,
    "subprocesses": 5,
    "large_json": 20_000,
    "printing": 20_000,
    "fresh_secrets": 10_000,
    "exceptions": 50_000,
}
WITH_PACKAGES = {"numpy_steps": 5_000, "numpy_large": 200_000, "pandas_frames": 20_000}
# The functions of `programs/blocks.py`.
BLOCKS = {"saved_blocks": 20, "only_on_error": 100, "long_block": 200_000, "long_call": 200_000}
# How many tests there are, and pytest's exit status.
TESTS = {"passing": (200, 0), "failing": (10, 1)}

USUAL_STEPS = 1_000_000
QUESTIONS = {
    "why": ["why shop.takings"],
    "why, long ago": ["why shop.opened"],
    "find a text": ["find opening"],
    "find a number": ["find 4242"],
    "calls": ["calls Shop.sell"],
    "exceptions": ["exceptions"],
    "output": ["output"],
    "rreturn, next": ["rreturn", "up", "next"],
}
# What follows `ttd`, and by how much the trace is shorter than usual.
TOOLS = {
    "info": (["info"], 1),
    "report": (["report"], 1),
    "share": (["share", "-o", "shared.zip"], 1),
    "share, cut": (["share", "-o", "shared.zip", "--max-size", "200K"], 1),
    "dump": (["dump"], 10),
    "dump --values": (["dump", "--values"], 1000),
}
KEYS = {"rstep": "S", "rnext": "N", "step": "s", "rreturn": "R", "continue": "c", "rcontinue": "C"}

# How each object starts, and the body of each loop over `range(n)`.
CHANGES = {
    "append": ("[]", "x.append(i)"),
    "list +=": ("[]", "x += [i]"),
    "heap push": ("[]", "heapq.heappush(x, i * 7919 % n)"),
    "heap push, pop": ("[]", "heapq.heappush(x, i * 7919 % n)", "heapq.heappop(x)"),
    "dict store": ("{}", "x[i] = i"),
    "dict store, del": ("{}", "x[i] = i", "del x[i]"),
    "dict subclass": ("Checked()", "x[i] = i"),
    "OrderedDict": ("collections.OrderedDict()", "x[i] = i", "x.popitem(last=False)"),
    "set add": ("set()", "x.add(i)"),
    "deque": ("collections.deque()", "x.append(i)", "x.popleft()"),
    "deque, left": ("collections.deque()", "x.appendleft(i)", "x.pop()"),
    "deque, bounded": ("collections.deque(maxlen=n // 20)", "x.append(i)"),
    "str +=": ("''", "x += 'ab'"),
    "str +=, passed": ("''", "x += 'ab'; use(x)"),
    "list to library": ("list(range(n))", "random.choice(x)"),
}
USUAL_CHANGES = 100_000
CHANGING = """
import collections, heapq, random, sys
class Checked(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value)
def use(value):
    return len(value)
def main(n):
    x = {start}
{loops}
main(int(sys.argv[1]))
"""

Pairs = list[tuple[Command, Command]]
"""The plain command and ttd's: at the usual size, then at ten times that."""


def sizes(bench: Bench, usual: int) -> list[str]:
    return [str(bench.scaled(usual) * times) for times in (1, 10)]


def plain_and_recorded(bench: Bench, programs: list[Program]) -> Pairs:
    return [(program.plain(), bench.recorded(program)) for program in programs]


def tabulate(bench: Bench, cases: Iterator[tuple[str, int, Pairs]]) -> None:
    columns = {"usual size": ",", "seconds": ".3f", "slowdown": ".1f", "10x: seconds": ".3f"}
    columns |= {"10x: slowdown": ".1f", "10x: extra MB": ".0f", "growth": ".1f"}
    table = Table("case", columns)
    for name, size, (usual_pair, large_pair) in cases:
        if costs := bench.compare(*usual_pair, *large_pair):
            plain, usual, large_plain, large = costs
            table.add(
                name,
                *(bench.scaled(size), usual.wall, usual.wall / plain.wall),
                *(large.wall, large.wall / large_plain.wall),
                *(large.megabytes - large_plain.megabytes, large.wall / usual.wall),
            )


def under_record(bench: Bench) -> Iterator[tuple[str, int, Pairs]]:
    script = bench.write("everyday", source("everyday"))
    for name, usual in bench.chosen(EVERYDAY | WITH_PACKAGES):
        environment = packages.environment(bench.python) if name in WITH_PACKAGES else {}
        programs = [
            Program(bench.python, script, [name, size], environment=environment)
            for size in sizes(bench, usual)
        ]
        yield name, usual, plain_and_recorded(bench, programs)


def from_python(bench: Bench) -> Iterator[tuple[str, int, Pairs]]:
    installed = library.lay_out(Path(tempfile.mkdtemp(dir=bench.folder)), bench.ttd)
    script = bench.write("blocks", source("blocks"))
    for name, usual in bench.chosen({f"ttd.record {name}": n for name, n in BLOCKS.items()}):
        commands: list[list[Argument]] = [
            [bench.python, script, name.split()[1], size] for size in sizes(bench, usual)
        ]
        pairs = [(Command([*c, "plain"]), Command([*c, "recorded"], installed)) for c in commands]
        yield name, usual, pairs
    script = bench.write("test_orders", source("test_orders"))
    for name, (usual, status) in bench.chosen({f"pytest {k}": v for k, v in TESTS.items()}):
        pytest: list[Argument] = [
            sdists.environment(bench.python),
            "-m",
            "pytest",
            "-q",
            "--tb=line",
        ]
        pytest += ["-p", "ttd.pytest_plugin", f"{script}::test_{name.split()[1]}"]
        counts = [installed | {"TEST_COUNT": size} for size in sizes(bench, usual)]
        pairs = [
            (Command(pytest, count, status), Command([*pytest, "--ttd"], count, status))
            for count in counts
        ]
        yield name, usual, pairs


def interfaces(bench: Bench) -> None:
    """Threads, asyncio, children, JSON, numpy, pandas, `ttd.record` and `pytest --ttd`."""
    tabulate(bench, (case for kind in (under_record, from_python) for case in kind(bench)))


def changes(bench: Bench) -> None:
    """Many changes to one object."""

    def cases() -> Iterator[tuple[str, int, Pairs]]:
        for name, (start, *bodies) in bench.chosen(CHANGES):
            loops = "\n".join(f"    for i in range(n):\n        {body}" for body in bodies)
            text = CHANGING.format(start=start, loops=loops)
            script = bench.write(f"change_{list(CHANGES).index(name)}", text)
            programs = [Program(bench.python, script, [n]) for n in sizes(bench, USUAL_CHANGES)]
            yield name, USUAL_CHANGES, plain_and_recorded(bench, programs)

    tabulate(bench, cases())


def commands(bench: Bench) -> None:
    """`why`, `find`, `dump`, `share`, `report`, the other questions, and keypresses."""
    columns = {"usual steps": ",", "usual ms": ".1f", "10x: ms": ".1f", "growth": ".1f"}
    table = Table("command", columns)
    made: dict[int, list[Program]] = {}

    def traces(steps: int) -> list[Program]:
        if steps not in made:
            made[steps] = [replay.SHOP.program(bench, steps * times) for times in (1, 10)]
            for program in made[steps]:
                bench.run(bench.recorded(program))
        return made[steps]

    def add(name: str, steps: int, seconds: list[float]) -> None:
        if seconds:
            usual, large = seconds
            table.add(name, bench.scaled(steps), usual * 1e3, large * 1e3, large / usual)

    for name, asked in bench.chosen(QUESTIONS):
        costs = bench.compare(*(replay.replay(bench, one, *asked) for one in traces(USUAL_STEPS)))
        add(name, USUAL_STEPS, [cost.wall for cost in costs])
    script = bench.write("everyday", source("everyday"))
    for name, usual in bench.chosen({"tasks": EVERYDAY["asyncio_tasks"]}):
        programs = [
            Program(bench.python, script, ["asyncio_tasks", n]) for n in sizes(bench, usual)
        ]
        bench.compare(*map(bench.recorded, programs), repeats=1)
        # By the first result, every task has started.
        asked = ["tbreak work", "continue", name]
        if costs := bench.compare(*(replay.replay(bench, one, *asked) for one in programs)):
            add(name, round(bench.steps(programs[0]) / bench.scale), [cost.wall for cost in costs])
    for name, (arguments, shorter) in bench.chosen(TOOLS):
        steps = USUAL_STEPS // shorter
        costs = bench.compare(*(Command([bench.ttd, *arguments, p.trace]) for p in traces(steps)))
        add(name, steps, [cost.wall for cost in costs])
    for _, keys in bench.chosen({} if bench.write_only else {"screen": KEYS}):
        medians = []
        for program in traces(USUAL_STEPS):
            runs = [
                keypress.latencies(bench.ttd, program.trace, list(keys.values()))
                for _ in range(bench.repeats)
            ]
            medians.append(map(statistics.median, zip(*runs, strict=True)))
        for name, *seconds in zip(["open", *keys], *medians, strict=True):
            add(f"screen: {name}", USUAL_STEPS, seconds)
