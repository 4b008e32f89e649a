"""What is shipped works outside the checkout. The other tests run on the installed wheel."""

import importlib.metadata
import sys

import pytest

from harness import ROOT, TARGET
from harness.driver import Ttd, development_binary, output_of

pytestmark = pytest.mark.skipif(
    development_binary() is not None, reason="TTD_TEST_BINARY stands in for the wheel"
)


def test_wheel_and_command_have_one_version(ttd):
    assert ttd.run("--version").stdout == f"ttd {importlib.metadata.version('ttd-debugger')}\n"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="the sdist is made from what git tracks")
def test_sdist_installs_a_working_command(tmp_path, one_python):
    # Building the wheel has filled the target folder with nearly all that this needs.
    build = {"env": {"CARGO_TARGET_DIR": str(TARGET)}, "cwd": tmp_path, "timeout": None}
    output_of(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT, **build)
    (sdist,) = tmp_path.glob("ttd_debugger-*.tar.gz")
    output_of(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    output_of(tmp_path / "venv/bin/pip", "install", "--no-cache-dir", sdist, **build)

    output_of(tmp_path / "venv/bin/python", "-c", "import ttd._recorder", cwd=tmp_path)
    installed = Ttd(tmp_path / "venv/bin/ttd", tmp_path)
    recording = installed.record(one_python, "-c", "answer = 6 * 7\npass")
    assert "42" in recording.transcript("goto end", "p answer")
