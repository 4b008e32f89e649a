#!/usr/bin/env python3
"""Keep traces of a new format version: one from each Python version, and a shared copy."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import FORMATS, PROGRAMS, driver, formats, interpreters


def record(python, folder):
    """The interpreter is reached through a link, so that the trace holds no path to it."""
    home = folder / "python"
    home.unlink(missing_ok=True)
    home.symlink_to(driver.output_of(python, "-c", "import sys; print(end=sys.base_prefix)"))
    name = ".".join(map(str, python.version[:2]))
    trace = folder / f"python-{name}.ttd"
    command = [driver.binary_under_test(), "record", "-q", "-o", trace]
    command += ["--python", home / "bin" / f"python{name}", "format_tour.py"]
    # With no allowance, a change is found late.
    env = {"PATH": os.defpath, "PYTHONHOME": home, "TTD_ALLOWANCE_PERCENT": "0"}
    subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False)
    return trace


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", type=int)
    kept, binary = FORMATS / str(parser.parse_args().version), driver.binary_under_test()
    # A released version's traces are never replaced.
    kept.mkdir()
    with tempfile.TemporaryDirectory(prefix="ttd-") as scratch:
        folder = Path(scratch)
        shutil.copy(PROGRAMS / "format_tour.py", folder)
        traces = [record(python, folder) for python in interpreters.newest_patches()]
        driver.output_of(binary, "share", traces[-1], "--from", "30", "-o", folder / "shared.ttd")
        for trace in [*traces, folder / "shared.ttd"]:
            lines = [json.dumps(row, separators=",:") for row in formats.reading(binary, trace)]
            (kept / trace.name).write_bytes(trace.read_bytes())
            (kept / f"{trace.stem}.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
