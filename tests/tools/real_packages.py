#!/usr/bin/env python3
"""Run real packages' test suites plain and recorded, from their PyPI sdists.

It fails unless every test has the same outcome both ways and under 1% of the variables at sampled
steps are uncertain.
"""

import argparse
import json
import random
import sys
import time
import xml.etree.ElementTree as ElementTree
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import TARGET, interpreters
from harness.driver import Argument, output_of, run
from harness.interpreters import Python
from harness.sdists import FOLDER, PACKAGES, environment, source_folder

LIMIT = 0.01

Node = dict[str, Any]


def run_suite(name: str, *launcher: Argument) -> tuple[dict[str, list[str]], float]:
    """Each test's outcome, and the wall time."""
    folder, report = source_folder(name), FOLDER / "report.xml"
    report.unlink(missing_ok=True)
    variables = {
        "PYTHONPATH": str(folder / "src" if (folder / "src").exists() else folder),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    started = time.perf_counter()
    run(*launcher, "-m", "pytest", "-q", f"--junitxml={report}", cwd=folder, env=variables)
    seconds = time.perf_counter() - started
    return {
        f"{case.get('classname')}::{case.get('name')}": [outcome.tag for outcome in case]
        for case in ElementTree.parse(report).iter("testcase")
    }, seconds


def objects_in(value: Any) -> Iterator[Node]:
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            if isinstance(node.get("id"), int):
                yield node
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)


def sample(ttd: Path, trace: Path, count: int) -> tuple[Counter[str], Counter[str]]:
    """How many locals and globals there are at random steps, and the uncertain ones by name."""
    steps = json.loads(output_of(ttd, "info", "--json", trace))["steps"]
    totals, uncertain = Counter[str](), Counter[str]()
    for step in map(str, random.Random(0).sample(range(steps), count)):
        row = json.loads(output_of(ttd, "dump", "--values", "--from", step, "--to", step, trace))
        objects = {node["id"]: node for node in objects_in(row)}
        for scope in ("locals", "globals"):
            for name, value in row[scope].items():
                totals[scope] += 1
                if value.get("uncertain") or objects.get(value.get("ref"), {}).get("uncertain"):
                    uncertain[f"{scope} {row['function']} {name}"] += 1
    return totals, uncertain


def check(options: argparse.Namespace, python: Python, name: str) -> bool:
    interpreter, trace = environment(python), FOLDER / f"{name}.ttd"
    plain, plain_seconds = run_suite(name, interpreter)
    recorder = [options.ttd, "record", "-q", "--python", interpreter, "-o", trace]
    recorded, seconds = run_suite(name, *recorder)
    differing = [test for test in plain | recorded if plain.get(test) != recorded.get(test)]
    totals, uncertain = sample(options.ttd, trace, options.samples)
    shares = {
        scope: sum(count for where, count in uncertain.items() if where.startswith(scope)) / total
        for scope, total in totals.items()
    }
    print(
        f"{python.name} {name}: {len(plain)} tests ({sum(map(bool, plain.values()))} not passing),",
        f"{len(differing)} differ; {plain_seconds:.1f} s plain, {seconds:.1f} s recorded;",
        ", ".join(f"{shares[scope]:.2%} of {totals[scope]} {scope}" for scope in totals),
        "uncertain",
        flush=True,
    )
    for detail in [*differing, *(uncertain.most_common(10) if options.verbose else [])]:
        print("   ", detail)
    return not differing and max(shares.values()) < LIMIT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help=f"a subset of: {', '.join(PACKAGES)}")
    parser.add_argument("--ttd", type=Path, default=TARGET / "release" / "ttd")
    parser.add_argument("--python", action="append", type=interpreters.require)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--verbose", action="store_true", help="name the most uncertain variables")
    options = parser.parse_args()
    options.ttd = options.ttd.resolve()
    pythons = options.python or interpreters.newest_patches()
    results = [
        check(options, one, name) for one in pythons for name in options.packages or PACKAGES
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
