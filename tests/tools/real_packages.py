#!/usr/bin/env python3
"""Run the test suites of two apps and four PyPI packages plain, then recorded and sampled.

It fails unless every test has the same outcome both ways, every sampled value is right or marked
in the trace, and under 3% of the scalars that the sampled frames can reach are marked.
"""

import argparse
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import TARGET, interpreters, sampled, sdists, suites
from harness.interpreters import Python


def print_list(title: str, lines: list[str], most: int) -> None:
    if lines:
        print(f"  {title}:", *lines[:most], sep="\n    ")
    if len(lines) > most:
        print(f"    and {len(lines) - most} more")


def share(found: sampled.Findings, *groups: str) -> str:
    return f"{found.share(*groups):.2%} of {sum(found.scalars[group] for group in groups):,}"


def origins(found: sampled.Findings, by_dunders: bool) -> list[str]:
    common = found.origins.most_common()
    return [f"{count:7,} {path}" for (kind, path), count in common if kind == by_dunders]


def check(options: argparse.Namespace, python: Python, name: str) -> bool:
    suite = suites.Suite(name, python, sdists.FOLDER / f"run-{name}-{python.name}")
    plain = suite.plain()
    recorded, recording = suite.recorded(options.ttd, options.samples, options.seed)
    tests = plain.tests | recorded.tests
    differing = [test for test in tests if plain.tests.get(test) != recorded.tests.get(test)]
    found = sampled.judge(recording, suite.samples)
    print(
        f"{name} on {python.name}: {recording.path}",
        f"{len(plain.tests)} tests, {sum(map(bool, plain.tests.values()))} not passing,"
        f" {len(differing)} differ; {plain.seconds:.1f} s plain, {recorded.seconds:.1f} s sampled",
        f"{found.samples} samples: {found.agreed:,} values right, {len(found.wrong)} paths wrong",
        f"marked: {share(found, *sampled.GROUPS)} scalars; without dunder variables,"
        f" {share(found, *sampled.SCOPES)}; nearest to locals, {share(found, 'locals')}",
        sep="\n  ",
    )
    lists = {
        "Tests that differ": differing,
        "Wrong": sampled.summed_up(found.wrong),
        "Shown without attributes, and unmarked": sampled.summed_up(found.hollow),
        "Scalars marked, by where the mark begins": origins(found, by_dunders=False),
        "The same, of those that only dunder variables reach": origins(found, by_dunders=True),
    }
    for title, lines in lists.items():
        print_list(title, lines, options.show)
    sys.stdout.flush()
    is_true = found.samples > 0 and not found.wrong and not found.hollow
    return not differing and is_true and found.has_few_marks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ttd", type=Path, default=TARGET / "release" / "ttd")
    parser.add_argument(
        "--python", action="append", type=interpreters.require, help="default: the newest at hand"
    )
    parser.add_argument("-k", action="append", help=f"part of a name: {', '.join(suites.NAMES)}")
    parser.add_argument("--samples", type=int, default=100, help="for each suite")
    parser.add_argument("--seed", type=int, default=0, help="chooses the steps")
    parser.add_argument("--show", type=int, default=15, help="the most lines in a list")
    options = parser.parse_args()
    options.ttd = options.ttd.resolve()
    names = [name for name in suites.NAMES if any(part in name for part in options.k or [""])]
    if not names:
        parser.error("-k matches no suite")
    pythons = options.python or interpreters.newest_patches()[-1:]
    results = [check(options, python, name) for python in pythons for name in names]
    print(f"{sum(results)} of {len(results)} pass, in {sum(os.times()[:4]):.0f} CPU seconds")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
