#!/usr/bin/env python3
"""Record a long, steady run under --max-size, and check that memory and disk stay flat."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import PROGRAMS
from harness.driver import binary_under_test, output_of

PROGRAM = PROGRAMS / "long_run/steady.py"
COLUMNS = ["ttd MB", "program MB", "disk MB"]
PERIODS = 10
# The second period's peak, by when the file is full, may be passed by this factor.
TOLERANCE = 1.1


def resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


def sample(pid, folder):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    program = max(map(resident_megabytes, children))
    disk = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    return resident_megabytes(pid), program, disk


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--megabytes", type=int, default=50)
    parser.add_argument("--share", default="0.2", help="of a core, for the program")
    options = parser.parse_args()
    ttd, peaks = binary_under_test(), []
    with tempfile.TemporaryDirectory() as name:
        trace = Path(name, "trace.ttd")
        command = [ttd, "record", "--python", sys.executable, "-o", trace]
        command += ["--max-size", f"{options.megabytes}M"]
        command += [PROGRAM, str(options.seconds), options.share]
        print("seconds", *COLUMNS, sep="\t")
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as recording:
            start = time.monotonic()
            for period in range(1, PERIODS + 1):
                samples, end = [], options.seconds * period / PERIODS
                while time.monotonic() - start < end and recording.poll() is None:
                    # The program may not have started, or may have just ended.
                    with suppress(OSError, ValueError):
                        samples.append(sample(recording.pid, trace.parent))
                    time.sleep(0.2)
                peaks.append([max(column) for column in zip(*samples, strict=True)])
                print(f"{end:.0f}", *(f"{peak:.1f}" for peak in peaks[-1]), sep="\t", flush=True)
        info = json.loads(output_of(ttd, "info", "--json", trace))
        first = str(info["first_step"])
        oldest = output_of(ttd, "dump", "--values", "--from", first, "--to", first, trace)
    print(f"kept {info['steps']} steps from step {first}, in {info['bytes']} bytes")
    assert recording.returncode == 0
    assert info["complete"]
    assert info["first_step"] > info["steps"], "the run did not fill the bound twice"
    assert "not recorded" not in oldest
    assert max(disk for *_, disk in peaks) <= options.megabytes
    for name, column in zip(COLUMNS[:2], zip(*peaks, strict=True), strict=False):
        assert max(column[2:]) <= TOLERANCE * column[1], f"{name} grew"


if __name__ == "__main__":
    main()
