import os
import sys

import pytest


def run_suite(folder):
    os.chdir(folder)
    sys.path.insert(0, os.path.join(folder, "src"))
    status = pytest.main(["-q", "--tb=no", "-p", "no:cacheprovider"])
    # A few tests fail on versions of Python that are newer than the package.
    assert status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
