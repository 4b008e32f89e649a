"""What the tests and the benchmark share: interpreters, a driver for `ttd`, and comparisons."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests"
PROGRAMS = TESTS / "programs"
FORMATS = TESTS / "formats"
TOOLS = TESTS / "tools"
SAMPLES = ROOT / "samples"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
