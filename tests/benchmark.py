#!/usr/bin/env python3
"""Measure what recording costs on twelve programs.

Times are of whole processes, from launch until the trace is complete. Plain and recorded runs
alternate, and each figure is a median. CPU time and peak memory are of all processes together.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from harness import TARGET, interpreters, workloads
from harness.driver import ENVIRONMENT, Argument, output_of
from harness.interpreters import Python

CALIBRATION_SECONDS = 0.2
MEMORY_POLL_SECONDS = 0.05
# Large enough that no run drops steps, which would make its trace look small.
COLUMNS = {
    "plain s": ".2f",
    "recorded s": ".2f",
    "slowdown": ".2f",
    "plain CPU s": ".2f",
    "recorded CPU s": ".2f",
    "plain MB": ".0f",
    "recorded MB": ".0f",
    "M steps": ".2f",
    "bytes/step": ".3f",
}


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def note_peaks(pid: int, peaks: dict[int, int]) -> None:
    """Notes the peak resident kilobytes of a process and of each of its descendants."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peaks[pid] = int(line.split()[1])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                note_peaks(int(child), peaks)


def measure(*command: Argument) -> Cost:
    peaks: dict[int, int] = {}
    ended = threading.Event()

    # wait4 gives only the peak of the largest process, so the sum has to be sampled.
    def watch_memory() -> None:
        while not ended.wait(MEMORY_POLL_SECONDS):
            note_peaks(process.pid, peaks)

    start = time.perf_counter()
    process = subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    watcher = threading.Thread(target=watch_memory, daemon=True)
    watcher.start()
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    ended.set()
    watcher.join()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    kilobytes = sum(peaks.values()) or usage.ru_maxrss
    return Cost(wall, usage.ru_utime + usage.ru_stime, kilobytes * 1024 / 1e6)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def write_program(name: str, python: Python, seconds: float, folder: Path) -> Path:
    """Writes the program with as many rounds as take plain Python about `seconds`."""
    path = folder / python.name / f"bm_{name}.py"
    path.parent.mkdir(parents=True, exist_ok=True)

    def time_rounds(rounds: int) -> float:
        path.write_text(workloads.script(name, rounds), encoding="utf-8")
        return measure(python, path).wall

    start_up, rounds = time_rounds(0), 1
    while (spent := time_rounds(rounds) - start_up) < CALIBRATION_SECONDS:
        rounds *= 3
    rounds = max(1, round(rounds * seconds / spent))
    path.write_text(workloads.script(name, rounds), encoding="utf-8")
    return path


def compare(ttd: Path, python: Python, program: Path, trace: Path, repeats: int) -> list[float]:
    """One figure for each of COLUMNS."""
    options: list[Argument] = ["-q", "--python", python, "-o", trace, "--max-size", "1T"]
    plain_runs, recorded_runs = [], []
    for _ in range(repeats):
        trace.unlink(missing_ok=True)
        plain_runs.append(measure(python, program))
        recorded_runs.append(measure(ttd, "record", *options, program))
        info = json.loads(output_of(ttd, "info", "--json", trace))
        if not info["complete"] or info["first_step"] or not info["steps"]:
            raise SystemExit(f"the trace of {program.name} does not hold the whole run: {info}")
    plain, recorded = median(plain_runs), median(recorded_runs)
    return [
        *(plain.wall, recorded.wall, recorded.wall / plain.wall),
        *(plain.cpu, recorded.cpu, plain.megabytes, recorded.megabytes),
        *(info["steps"] / 1e6, trace.stat().st_size / info["steps"]),
    ]


def print_row(title: str, cells: Sequence[str]) -> None:
    padded = (cell.rjust(len(column)) for cell, column in zip(cells, COLUMNS, strict=True))
    print(f"| {title:14} | {' | '.join(padded)} |", flush=True)


def print_figures(title: str, figures: Sequence[float]) -> None:
    print_row(title, list(map(format, figures, COLUMNS.values())))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("programs", nargs="*", help=f"a subset of: {', '.join(workloads.WORKLOADS)}")
    add("--ttd", type=Path, default=TARGET / "release" / "ttd", help="default: the release build")
    add("--python", action="append", help="repeatable; default: those that the tests use")
    add("--repeats", type=int, default=5, help="runs of each kind (default: 5)")
    add("--scale", type=float, default=1.0, help="seconds that a plain run takes (default: 1)")
    add("--keep", type=Path, metavar="FOLDER", help="leave the runnable programs there")
    add("--write-only", action="store_true", help="with --keep: write the programs and stop")
    options = parser.parse_args()
    if unknown := set(options.programs) - workloads.WORKLOADS.keys():
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be positive")
    if options.write_only and not options.keep:
        parser.error("--write-only needs --keep")
    if not options.write_only and not options.ttd.exists():
        parser.error(f"{options.ttd} does not exist; run `cargo build --release`")
    try:
        options.python = list(map(interpreters.require, options.python or []))
        options.python = options.python or interpreters.newest_patches()
    except LookupError as error:
        parser.error(str(error))
    return options


def report(options: argparse.Namespace, python: Python, scratch: Path) -> None:
    programs = {
        name: write_program(name, python, options.scale, options.keep or scratch)
        for name in options.programs or workloads.WORKLOADS
    }
    if options.write_only:
        print(*programs.values(), sep="\n")
        return
    print(f"\nPython {python.name}, medians of {options.repeats}\n")
    print_row("program", list(COLUMNS))
    print_row("-" * 14, ["-" * (len(column) - 1) + ":" for column in COLUMNS])
    rows = []
    for name, program in programs.items():
        trace = scratch / "benchmark.ttd"
        rows.append(compare(options.ttd.resolve(), python, program, trace, options.repeats))
        print_figures(name, rows[-1])
    print_figures("geometric mean", list(map(statistics.geometric_mean, zip(*rows, strict=True))))


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        for python in options.python:
            report(options, python, Path(scratch))


if __name__ == "__main__":
    main()
