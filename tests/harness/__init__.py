"""What the tests and the benchmark share: interpreters, a driver for `ttd`, and comparisons."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
SAMPLES = ROOT / "samples"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
