#!/usr/bin/env python3
"""Record generated programs that hold invented secrets, and list what redaction got wrong.

Each seed gives one program. It fails if a secret is in the trace or in its shared copy, or if an
ordinary value or name cannot be read there.
"""

import argparse
import shutil
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import TARGET, interpreters
from harness.planted import judge, program

FOLDER = TARGET / "planted-secrets"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--ttd", type=Path, default=TARGET / "release" / "ttd", help="default: the release build")
    add("--python", type=interpreters.require, help="default: the newest at hand")
    add("--first", type=int, default=0, metavar="SEED", help="default: 0")
    add("--programs", type=int, default=20, help="default: 20")
    add("-k", dest="only", action="append", default=[], help="part of a kind's name; repeatable")
    add("--show", type=int, default=2, help="the most faults shown of a kind (default: 2)")
    add("--no-redact", action="store_true", help="check instead that each secret is recorded")
    options = parser.parse_args()
    if options.programs < 1:
        parser.error("--programs must be positive")
    if not options.ttd.exists():
        parser.error(f"{options.ttd} does not exist; run `cargo build --release`")
    if not program.plants(0, options.only):
        parser.error(f"-k matches none of these: {', '.join(program.kinds())}")
    return options


def main() -> int:
    options = parse_options()
    binary, python = options.ttd.resolve(), options.python or interpreters.newest_patches()[-1]
    planted, failed = Counter(), Counter()
    for seed in range(options.first, options.first + options.programs):
        plants, folder = program.plants(seed, options.only), FOLDER / str(seed)
        shutil.rmtree(folder, ignore_errors=True)
        faults = judge.faults(binary, python, plants, folder, not options.no_redact)
        planted.update(plant.kind for plant in plants)
        is_shown = False
        for fault in faults:
            failed[fault.plant.kind] += 1
            if failed[fault.plant.kind] <= options.show:
                print(f"seed {seed}, {fault}\n", flush=True)
                is_shown = True
        if not is_shown:
            shutil.rmtree(folder)
    for kind, count in failed.most_common():
        print(f"{count:6,} of {planted[kind]:,}  {kind}")
    print(f"{failed.total():,} of {planted.total():,} plants fail, in {len(planted)} kinds")
    if failed and options.show:
        print(f"The programs shown, and their traces, are in {FOLDER}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
