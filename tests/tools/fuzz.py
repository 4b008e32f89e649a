#!/usr/bin/env python3
"""Compare recordings of random programs with the oracle, a batch to each launch."""

import argparse
import collections
import itertools
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import driver, interpreters
from harness.batches import LIBRARY_MODES, MODES, check_batch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--batch", type=int, default=125, help="programs to a launch")
    parser.add_argument("--mode", action="append", choices=MODES)
    parser.add_argument("--libraries", action="store_true", help="only the modes with a library")
    parser.add_argument("--python", action="append", help="default: those that the tests use")
    options = parser.parse_args()
    pythons = list(map(interpreters.require, options.python or [])) or interpreters.newest_patches()
    modes = options.mode or (LIBRARY_MODES if options.libraries else MODES)
    settings = itertools.cycle(itertools.product(pythons, modes))
    seeds, totals = range(options.first, options.first + options.programs), collections.Counter()
    for start, (python, mode) in zip(range(0, len(seeds), options.batch), settings, strict=False):
        batch = seeds[start : start + options.batch]
        with tempfile.TemporaryDirectory(prefix="ttd-fuzz-") as scratch:
            ttd = driver.Ttd(driver.binary_under_test(), Path(scratch))
            try:
                totals += check_batch(ttd, python, mode, batch)
                totals["programs"] += len(batch)
            except AssertionError as error:
                totals["failed batches"] += 1
                kept = Path(tempfile.mkdtemp(prefix="ttd-fault-"))
                for path in ttd.folder.iterdir():
                    path.rename(kept / path.name)
                print(f"{python.name} {mode}, {batch}:")
                print(str(error).replace(scratch, str(kept)), flush=True)
    print(dict(totals), f"{sum(os.times()[:4]):.0f} CPU seconds")
    return int(totals["failed batches"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
