"""What reading a trace with `ttd.open` costs."""

import re
import shutil
import statistics

from benchmarks import source
from benchmarks.bench import Bench, Program
from benchmarks.replay import shops_with_a_list
from benchmarks.table import Table
from harness import library
from harness.driver import output_of

# The steps that a loop visits, and the items of the list.
COUNT = 100_000


def reading(bench: Bench) -> None:
    """`ttd.open` on traces of 1 and 100 million steps; loops visit 100,000."""
    count = bench.scaled(COUNT)
    programs = shops_with_a_list(bench, count)
    reader = bench.write("reader", source("reader"))
    if not bench.compare(*map(bench.recorded, programs), repeats=1):
        return
    shutil.rmtree(bench.folder / "library", ignore_errors=True)
    # Users have their bytecode cached.
    env = library.lay_out(bench.folder / "library", bench.ttd) | {"PYTHONDONTWRITEBYTECODE": ""}

    def milliseconds(program: Program, case: str) -> float:
        command = bench.python, reader, program.trace, case, str(count)
        runs = (float(output_of(*command, env=env)) for _ in range(bench.repeats))
        return 1e3 * statistics.median(runs)

    table = Table("ttd.open", {"1M steps, ms": ".1f", "100M steps, ms": ".1f", "growth": ".2f"})
    cases = dict.fromkeys(re.findall(r'^    "(.+)": lambda', source("reader"), re.MULTILINE))
    for case, _ in bench.chosen(cases):
        short, long = (milliseconds(program, case) for program in programs)
        table.add(case, short, long, long / short)
