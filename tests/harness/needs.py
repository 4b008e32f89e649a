"""What a test needs of the machine. In CI a lack is a failure, since a skip would hide it."""

import os
import shutil

import pytest


def need(is_there: object, what: str) -> None:
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_program(name: str) -> None:
    need(shutil.which(name), name)
