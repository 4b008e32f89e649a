"""The suites of `tests/benchmark.py`, and what they measure with."""

from pathlib import Path

HERE = Path(__file__).parent


def source(name: str) -> str:
    """One of the programs that the suites run."""
    return (HERE / "programs" / f"{name}.py").read_text(encoding="utf-8")
