"""Third-party packages for recorded programs, installed once for each version under target/."""

import fcntl
import sys
from pathlib import Path

from . import driver
from .interpreters import Python

CACHE = Path(__file__).parents[2] / "target" / "test-packages"
NAMES = ["numpy", "pandas", "gevent"]


def environment(python: Python) -> dict[str, str]:
    """What lets `python` import the packages. It fails where they have no wheels."""
    version = ".".join(map(str, python.version[:2]))
    folder = CACHE / version / "site-packages"
    folder.mkdir(parents=True, exist_ok=True)
    with (CACHE / version / "installed").open("a+") as installed:
        fcntl.flock(installed, fcntl.LOCK_EX)
        installed.seek(0)
        if installed.read().split() != NAMES:
            pip = sys.executable, "-m", "pip", "install", "--upgrade", "--python-version", version
            driver.output_of(*pip, "--only-binary", ":all:", "--target", folder, *NAMES)
            installed.truncate(0)
            installed.write(" ".join(NAMES))
    return {"PYTHONPATH": str(folder)}
