"""Third-party packages for recorded programs, installed once for each version under target/."""

import fcntl

from . import TARGET, driver
from .interpreters import Python

CACHE = TARGET / "test-packages"
NAMES = ["numpy", "pandas", "gevent"]


def environment(python: Python) -> dict[str, str]:
    """What lets `python` import the packages. It fails where they have no wheels."""
    version = ".".join(map(str, python.version[:2]))
    venv = CACHE / version
    venv.mkdir(parents=True, exist_ok=True)
    with (venv / "installed").open("a+") as installed:
        fcntl.flock(installed, fcntl.LOCK_EX)
        installed.seek(0)
        if installed.read().split() != NAMES:
            driver.output_of(python, "-m", "venv", venv)
            driver.output_of(venv / "bin" / "pip", "install", "--only-binary", ":all:", *NAMES)
            installed.truncate(0)
            installed.write(" ".join(NAMES))
    return {"PYTHONPATH": str(venv / "lib" / f"python{version}" / "site-packages")}
