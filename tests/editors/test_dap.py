"""`ttd dap`, through Microsoft's test client. The tests themselves are in dap/."""

import fcntl
import os

import pytest

from harness import TESTS, driver
from harness.needs import need_program

FOLDER = TESTS / "editors" / "dap"


@pytest.fixture(scope="session")
def client():
    need_program("npm")
    version = driver.output_of("node", "--print", "parseInt(process.versions.node)")
    if int(version) < 26:
        pytest.skip("needs Node.js 26")
    lock, installed = FOLDER / "package-lock.json", FOLDER / "node_modules" / ".package-lock.json"
    # Each of pytest's workers comes here.
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        if not installed.exists() or installed.stat().st_mtime < lock.stat().st_mtime:
            driver.output_of("npm", "ci", "--ignore-scripts", "--no-audit", cwd=FOLDER)


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.test.ts")))
def test_adapter(client, one_python, name):
    environment = {"TTD": str(driver.binary_under_test()), "TTD_PYTHON": os.fspath(one_python)}
    done = driver.run("node", "--test-reporter=spec", name, cwd=FOLDER, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
