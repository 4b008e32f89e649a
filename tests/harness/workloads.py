"""The twelve benchmark programs, as scripts that need only the standard library.

Ten are pyperformance's, fetched from PyPI on first use, with a plain call in place of pyperf's
runner.
"""

import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from harness import TARGET
from harness.driver import output_of

PYPERFORMANCE = "1.14.0"
PYPERFORMANCE_SHA256 = "94068ac2935b6952ccb5e8a302eb9cebc26e82454494bef6e53822738adf0049"

SUM = """\
def total(count):
    result = 0
    for i in range(count):
        result += i
    return result
"""
FIB = """\
def fib(n):
    if n < 2:
        return n
    return fib(n - 1) + fib(n - 2)
"""


@dataclass(frozen=True)
class Workload:
    call: str
    """One round, which takes some tens of milliseconds or more."""
    source: str | None = None
    """None for pyperformance's program of the same name."""
    setup: str = ""
    """Runs once, before the rounds."""


WORKLOADS = {
    "sum": Workload("total(1_000_000)", SUM),
    "fib": Workload("fib(27)", FIB),
    "richards": Workload("assert Richards().run(1)"),
    "deltablue": Workload("delta_blue(100)"),
    "nbody": Workload("bench_nbody(1, DEFAULT_REFERENCE, DEFAULT_ITERATIONS)"),
    "raytrace": Workload("bench_raytrace(1, DEFAULT_WIDTH, DEFAULT_HEIGHT, None)"),
    "go": Workload("versus_cpu()"),
    "hexiom": Workload("main(1, DEFAULT_LEVEL)"),
    "fannkuch": Workload("fannkuch(DEFAULT_ARG)"),
    "nqueens": Workload("bench_n_queens(8)"),
    "spectral_norm": Workload("bench_spectral_norm(1)"),
    "float": Workload("benchmark(POINTS)"),
}


def pyperformance_wheel() -> Path:
    wheel = TARGET / "downloads" / f"pyperformance-{PYPERFORMANCE}-py3-none-any.whl"
    if not wheel.exists():
        wheel.parent.mkdir(parents=True, exist_ok=True)
        # Parallel test workers may each get here; the rename lets none see half a file.
        with tempfile.TemporaryDirectory(dir=wheel.parent) as folder:
            pin = Path(folder, "requirements.txt")
            pin.write_text(f"pyperformance=={PYPERFORMANCE} --hash=sha256:{PYPERFORMANCE_SHA256}")
            output_of(sys.executable, "-m", "pip", "download", "--no-deps", "-r", pin, "-d", folder)
            Path(folder, wheel.name).replace(wheel)
    return wheel


def pyperformance_file(name: str, path: str) -> bytes:
    with zipfile.ZipFile(pyperformance_wheel()) as wheel:
        return wheel.read(f"pyperformance/data-files/benchmarks/bm_{name}/{path}")


def definitions(name: str, workload: Workload | None = None) -> str:
    """A program's source, without anything that would start it."""
    if source := (workload or WORKLOADS[name]).source:
        return source
    source = pyperformance_file(name, "run_benchmark.py").decode()
    # Outside their main blocks, the programs use pyperf for `perf_counter` alone.
    return source[: source.index("\nif __name__ ==")].replace(
        "import pyperf", "import time as pyperf"
    )


def script(name: str, rounds: int, workload: Workload | None = None) -> str:
    """A runnable program. The workload defaults to the one of that name among the twelve."""
    workload = workload or WORKLOADS[name]
    source = definitions(name, workload)
    return f"{source}\n{workload.setup}\nfor _round in range({rounds}):\n    {workload.call}\n"
