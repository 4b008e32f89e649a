"""Tools that look at code and frames give the same answers about recorded code."""

import importlib.util
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS
from harness.compare import record_unchanged

TOOLS = PROGRAMS / "tools.py"
# Being pure Python, these run on every interpreter from pytest's own environment.
PACKAGES = ["coverage", "cloudpickle", "icecream", "executing", "asttokens", "colorama", "pygments"]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tools") / "site-packages"
    for name in PACKAGES:
        shutil.copytree(Path(importlib.util.find_spec(name).origin).parent, folder / name)
    return {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize(
    "tool",
    [
        "cprofile",
        "pdb",
        "cloudpickle",
        "icecream",
        "coverage pytrace",
        pytest.param("coverage sysmon", marks=pytest.mark.since(3, 12)),
    ],
)
def test_tool(ttd, python, environment, tool):
    recording = record_unchanged(ttd, python, TOOLS, *tool.split(), env=environment)
    assert "work" in {row["function"] for row in recording.dump()}
