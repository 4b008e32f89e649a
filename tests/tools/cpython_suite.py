"""Runs CPython's own tests plain and recorded, and prints those whose results differ.

    python tests/tools/cpython_suite.py --ttd target/release/ttd --python PYTHON [test_name ...]

The interpreter needs its `test` package, which many distributions leave out.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.driver import run

MODULES = """
grammar generators coroutines asyncgen exceptions except_star patma with scope class descr dict
list set deque weakref gc threading traceback sys_settrace sys_setprofile monitoring frame code
pdb bdb cprofile finalization yield_from raise contextlib funcattrs super
"""
RUNNER = """
import json, signal, sys, unittest
from importlib.util import find_spec

class Result(unittest.TestResult):
    def startTest(self, test):
        super().startTest(test)
        note(test, "passed")

def note(test, outcome, details=""):
    print(json.dumps([test.id(), outcome, details]), file=log, flush=True)

name, log, result = "test." + sys.argv[1], open(sys.argv[2], "w"), Result()
signal.alarm(int(sys.argv[3]))
import test.support
test.support.use_resources, test.support.verbose = [], 0
if find_spec(name):
    unittest.defaultTestLoader.loadTestsFromName(name).run(result)
for test, details in result.failures + result.errors:
    note(test, "failed", details)
for test, reason in result.skipped:
    note(test, "skipped", reason)
"""


def results(command, module, folder, timeout):
    """Each test's outcome and details. The process's own ending counts as one."""
    log = folder / "results.jsonl"
    log.write_text("")
    done = run(*command, folder / "runner.py", module, log, str(timeout), cwd=folder, timeout=None)
    ending = (f"status {done.returncode}", done.stderr[-2000:])
    rows = [json.loads(line) for line in log.read_text().splitlines()]
    return {name: rest for name, *rest in rows} | {f"{module} as a whole": ending}


def compare(options, module):
    """Prints the differences, and returns how many there are."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "runner.py").write_text(RUNNER)
        plain = results([options.python], module, folder, options.timeout)
        record = [options.ttd.resolve(), "record", "-q", "--include", "test", "-o", "t.ttd"]
        recorded = results([*record, "--python", options.python], module, folder, options.timeout)
        info = run(options.ttd.resolve(), "info", "--json", folder / "t.ttd")
    summary = json.loads(info.stdout or "{}")
    missing = ("not run", "")
    different = [
        (name, before[0], *after)
        for name in plain | recorded
        if (before := plain.get(name, missing))[0] != (after := recorded.get(name, missing))[0]
    ]
    steps, complete = summary.get("steps"), summary.get("complete")
    print(f"{module}: {len(plain) - 1} tests, {len(different)} differ; {steps=}, {complete=}")
    for name, before, after, details in different:
        if after == missing[0] and not options.verbose:
            continue
        print(f"  {name}: {before} plain, {after} recorded")
        if options.verbose and details:
            print(details)
    sys.stdout.flush()
    return len(different) + (not complete)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=[f"test_{name}" for name in MODULES.split()])
    parser.add_argument("--ttd", type=Path, required=True)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--timeout", type=int, default=300, help="seconds for each run")
    parser.add_argument("-v", "--verbose", action="store_true", help="show the failures")
    options = parser.parse_args()
    return int(sum(compare(options, module) for module in options.modules) > 0)


if __name__ == "__main__":
    sys.exit(main())
