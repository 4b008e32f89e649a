"""PEP 517 backend: maturin, plus the `ttd` binary.

maturin puts an extension or a binary in a wheel, not both. So it builds the extension, and the
binary rides in the wheel's data directory under `scripts/`.
"""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin

Settings = Mapping[str, Any] | None

# Inside `tool.maturin.data`. Hooks run with the source tree as their working directory.
SCRIPTS = Path("packaging/data/scripts")


def build_binary() -> Path:
    if not shutil.which("cargo"):
        raise SystemExit("Building ttd needs Rust, and `cargo` is not on PATH: see rustup.rs")
    command = ["cargo", "build", "--release", "--locked", "--package", "ttd-cli", "--bin", "ttd"]
    command.append("--message-format=json-render-diagnostics")
    messages = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    (binary,) = filter(None, (json.loads(message).get("executable") for message in messages))
    return Path(binary)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(build_binary(), SCRIPTS)
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
    finally:
        shutil.rmtree(SCRIPTS)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    SCRIPTS.parent.mkdir(exist_ok=True)
    return str(maturin.build_sdist(sdist_directory, config_settings))


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings = None
) -> str:
    SCRIPTS.parent.mkdir(exist_ok=True)
    return str(maturin.prepare_metadata_for_build_wheel(metadata_directory, config_settings))
