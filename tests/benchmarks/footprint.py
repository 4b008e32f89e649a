"""What recording costs apart from its steps: start-up and memory."""

from benchmarks import source
from benchmarks.bench import Bench, Program
from benchmarks.table import Table
from harness import workloads
from harness.workloads import Workload

# A start takes milliseconds, so it takes many to get a steady median.
STARTS_PER_REPEAT = 20
SCRIPTS = {"empty": "", "one line": "print('hello')\n"}
# Each round leaves the heap as it found it.
STEADY = {
    "fib": workloads.WORKLOADS["fib"],
    "float": workloads.WORKLOADS["float"],
    "server": Workload("serve(20_000)", source("server")),
    "large_heap": Workload("touch(rows)", source("large_heap"), "rows = load(500_000)"),
    "small_objects": Workload("touch(nodes)", source("small_objects"), "nodes = load(5_000_000)"),
    "tokens": Workload("log_in(10_000)", source("tokens")),
}


def start_up(bench: Bench) -> None:
    """`ttd record` on a script that does nothing."""
    columns = {"plain ms": ".1f", "recorded ms": ".1f", "slowdown": ".2f", "CPU ratio": ".2f"}
    table = Table("script", columns)
    for name, text in bench.chosen(SCRIPTS):
        program = Program(bench.python, bench.write(name.replace(" ", "_"), text))
        commands = program.plain(), bench.recorded(program)
        if costs := bench.compare(*commands, repeats=bench.repeats * STARTS_PER_REPEAT):
            plain, recorded = costs
            ratios = recorded.wall / plain.wall, recorded.cpu / plain.cpu
            table.add(name, plain.wall * 1e3, recorded.wall * 1e3, *ratios)


def memory(bench: Bench) -> None:
    """The extra memory of all processes, in one short run and one ten times as long."""
    columns = {"plain MB": ".0f", "extra MB, short": ".0f", "extra MB, long": ".0f"}
    table = Table("program", columns | {"M steps, long": ".0f"})
    for name, workload in bench.chosen(STEADY):
        rounds = bench.rounds(name, workload)
        short = Program(bench.python, bench.write_rounds(name, workload, rounds))
        long = Program(bench.python, bench.write_rounds(name, workload, rounds * 10, "_long"))
        commands = short.plain(), bench.recorded(short), bench.recorded(long)
        if costs := bench.compare(*commands, repeats=1):
            plain, *recorded = (cost.megabytes for cost in costs)
            table.add(name, plain, *(peak - plain for peak in recorded), bench.steps(long) / 1e6)
