"""What a test needs of the machine. In CI, conftest.py turns these skips into failures."""

import shutil

import pytest


def need_program(name: str) -> None:
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
