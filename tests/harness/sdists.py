"""Pinned packages from PyPI, with the test suites of their sdists, kept under target/."""

import sys
import tarfile
from pathlib import Path

from harness import TARGET
from harness.driver import output_of
from harness.interpreters import Python

PACKAGES = {"flask": "3.1.2", "jinja2": "3.1.6", "sqlparse": "0.5.3", "pyjwt": "2.15.1"}
DEPENDENCIES = ["pytest==8.4.2", "trio", "asgiref", "python-dotenv", "click<8.3", "cryptography"]
BENCHMARKED = ["pyyaml==6.0.3", "pyaes==1.6.1"]
FOLDER = TARGET / "real-packages"


def source_folder(name: str) -> Path:
    folder = FOLDER / f"{name}-{PACKAGES[name]}"
    if not folder.exists():
        only_source = ["--no-deps", "--no-binary", name, "--dest", str(FOLDER)]
        output_of(sys.executable, "-m", "pip", "download", *only_source, pin(name))
        with tarfile.open(f"{folder}.tar.gz") as archive:
            archive.extractall(FOLDER, filter="data")
    return folder


def pin(name: str) -> str:
    return f"{name}=={PACKAGES[name]}"


def environment(python: Python) -> Path:
    """An interpreter that has the packages' dependencies and metadata."""
    interpreter = FOLDER / f"venv-{python.name}" / "bin" / "python"
    packages = [*DEPENDENCIES, *BENCHMARKED, *map(pin, PACKAGES)]
    installed = interpreter.parents[1] / "installed"
    if not installed.exists() or installed.read_text().split() != packages:
        output_of(python, "-m", "venv", interpreter.parents[1])
        output_of(interpreter, "-m", "pip", "install", *packages)
        installed.write_text(" ".join(packages))
    return interpreter
