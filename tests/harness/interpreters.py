"""Finds the interpreters to test with, and sorts them into supported and refused."""

import functools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SUPPORTED = [(3, 11), (3, 12), (3, 13), (3, 14), (3, 15)]
NAMES = [
    *(f"python3.{minor}" for minor in range(10, 17)),
    *(f"python3.{minor}t" for minor in range(13, 17)),
    "python2.7",
    "pypy3",
]
DESCRIBE = """
import json, platform, sys, sysconfig
kind = "free-threaded" if sysconfig.get_config_var("Py_GIL_DISABLED") else None
print(json.dumps([sys.executable, sys.version_info[:3], kind or platform.python_implementation()]))
"""


@dataclass(frozen=True)
class Python:
    """An interpreter. It can stand wherever a path can."""

    path: Path
    version: tuple[int, ...]
    kind: str

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        number = ".".join(map(str, self.version))
        return number if self.kind == "CPython" else f"{number}-{self.kind}"

    @property
    def is_supported(self) -> bool:
        return self.kind == "CPython" and self.version[:2] in SUPPORTED


def describe(executable: str) -> Python | None:
    """None if it does not run, as with a pyenv shim for a version that is not active."""
    if not shutil.which(executable):
        return None
    done = subprocess.run([executable, "-c", DESCRIBE], capture_output=True, check=False)
    if done.returncode:
        return None
    path, version, kind = json.loads(done.stdout)
    return Python(Path(path), tuple(version), kind)


def require(executable: str) -> Python:
    if python := describe(executable):
        return python
    raise LookupError(f"{executable} is not a Python that runs")


@functools.cache
def available() -> list[Python]:
    """Those in TTD_TEST_PYTHONS, or else those on PATH; oldest first."""
    if listed := os.environ.get("TTD_TEST_PYTHONS"):
        found = [require(path) for path in listed.split(os.pathsep) if path]
    else:
        found = list(filter(None, map(describe, [sys.executable, *NAMES])))
    return sorted({python.name: python for python in found}.values(), key=lambda p: p.version)


def supported() -> list[Python]:
    return [python for python in available() if python.is_supported]


def newest_patches() -> list[Python]:
    return list({python.version[:2]: python for python in supported()}.values())


def refused() -> list[Python]:
    return [python for python in available() if not python.is_supported]


def lacking() -> list[str]:
    """What a full run needs and this machine has not."""
    versions = {python.version[:2] for python in supported()}
    names = [f"{major}.{minor}" for major, minor in SUPPORTED if (major, minor) not in versions]
    if not any(python.version < SUPPORTED[0] for python in refused()):
        names.append("an older version to refuse")
    if not any(python.kind == "free-threaded" for python in refused()):
        names.append("a free-threaded build to refuse")
    return names
