"""Lets any interpreter import the `ttd` package under test."""

import sysconfig
from pathlib import Path

from . import ROOT, driver


def lay_out(folder: Path, build: Path | None = None) -> dict[str, str]:
    """The environment for that. The package is the wheel's, or for a cargo build the checkout's."""
    build = build or driver.development_binary()
    extension = build.with_name("libttd_recorder.so") if build else driver.extension_under_test()
    source = ROOT / "recorder/python/ttd" if build else extension.parent
    package = folder / "ttd"
    package.mkdir(parents=True)
    for file in source.glob("*.py"):
        (package / file.name).symlink_to(file)
    (package / "_recorder.abi3.so").symlink_to(extension)
    return {"PYTHONPATH": str(folder)}


def with_pytest(environment: dict[str, str]) -> dict[str, str]:
    """Adds the suite's own pytest, which is pure Python."""
    added = {"PYTHONPATH": f"{environment['PYTHONPATH']}:{sysconfig.get_path('purelib')}"}
    if driver.development_binary():
        added["PYTEST_PLUGINS"] = "ttd.pytest_plugin"
    return environment | added
