#!/usr/bin/env python3
"""Measure what ttd costs, and print Markdown tables. docs/performance.md gives the method."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import dap, diff, footprint, growth, redaction, replay, scripting, slowdown
from benchmarks.bench import Bench
from harness import TARGET, interpreters

SUITES: dict[str, Callable[[Bench], None]] = {
    "twelve": slowdown.twelve,
    "untuned": slowdown.untuned,
    "unselected": slowdown.unselected,
    "peers": slowdown.peers,
    "start-up": footprint.start_up,
    "memory": footprint.memory,
    "replay": replay.long_traces,
    "dap": dap.requests,
    "scripting": scripting.reading,
    "diff": diff.pairs,
    "interfaces": growth.interfaces,
    "commands": growth.commands,
    "changes": growth.changes,
    "redaction": redaction.growth,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:12}{run.__doc__}" for name, run in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: all")
    add("-k", dest="only", action="append", metavar="TEXT", help="only rows named so; repeatable")
    add("--ttd", type=Path, default=TARGET / "release" / "ttd", help="default: the release build")
    add("--python", action="append", help="repeatable; default: those that the tests use")
    add("--repeats", type=int, default=5, help="runs of each kind (default: 5)")
    add("--scale", type=float, default=1.0, help="multiplies the size of the inputs (default: 1)")
    add("--keep", type=Path, metavar="FOLDER", help="leave the programs and traces there")
    add("--write-only", action="store_true", help="with --keep: write the programs and stop")
    options = parser.parse_args()
    if unknown := set(options.suites) - SUITES.keys():
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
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


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        for python in options.python:
            for name in options.suites or SUITES:
                folder = Path(options.keep or scratch, python.name, name).resolve()
                folder.mkdir(parents=True, exist_ok=True)
                print(f"\n### {name}: Python {python.name}, medians of {options.repeats}\n")
                bench = Bench(
                    ttd=options.ttd.resolve(),
                    python=python,
                    folder=folder,
                    repeats=options.repeats,
                    scale=options.scale,
                    only=options.only or [],
                    write_only=options.write_only,
                )
                SUITES[name](bench)


if __name__ == "__main__":
    main()
