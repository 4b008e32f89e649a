"""Runs `ttd` as a user would."""

import itertools
import json
import os
import subprocess
import sysconfig
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Argument = str | os.PathLike[str]
Done = subprocess.CompletedProcess[str]

ENVIRONMENT = {**os.environ, "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"}
# Only there to turn a hang into a failure.
TIMEOUT_SECONDS = 300


def development_binary() -> Path | None:
    """The binary that TTD_TEST_BINARY names in place of the installed one."""
    named = os.environ.get("TTD_TEST_BINARY")
    return Path(named).resolve() if named else None


def binary_under_test() -> Path:
    return development_binary() or Path(sysconfig.get_path("scripts"), "ttd")


def extension_under_test() -> Path:
    if binary := development_binary():
        return binary.with_name("libttd_recorder.so")
    return Path(sysconfig.get_path("platlib"), "ttd", "_recorder.abi3.so")


def run(
    *command: Argument,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    timeout: float | None = TIMEOUT_SECONDS,
    has_terminal: bool = True,
) -> Done:
    return subprocess.run(
        command,
        cwd=cwd,
        env={**ENVIRONMENT, **(env or {})},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=timeout,
        start_new_session=not has_terminal,
        check=False,
    )


def output_of(*command: Argument, **options: Any) -> str:
    """The stdout of a command that must succeed."""
    done = run(*command, **options)
    assert done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stderr}"
    return done.stdout


def json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.split("\n") if line]


@dataclass(frozen=True)
class Recording:
    """A trace, and how the run that made it ended."""

    binary: Path
    path: Path
    done: Done

    def info(self) -> Any:
        return json.loads(output_of(self.binary, "info", "--json", self.path))

    def dump(self, *options: str) -> list[Any]:
        return json_lines(output_of(self.binary, "dump", *options, self.path))

    def values_at(self, step: int) -> Any:
        (row,) = self.dump("--values", "--from", str(step), "--to", str(step))
        return row

    def transcript(self, *commands: str, options: Iterable[str] = ()) -> str:
        """What the prompt prints for commands that must all succeed."""
        arguments = [part for command in commands for part in ("-c", command)]
        return output_of(self.binary, "replay", self.path, *options, *arguments)

    def replay(self, *commands: str) -> list[Any]:
        """One JSON answer for each command."""
        answers = json_lines(self.transcript(*commands, options=["--json"]))
        assert len(answers) == len(commands)
        return answers


class Ttd:
    """The `ttd` command, working in a scratch folder."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder
        self.trace_numbers = itertools.count()

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, *arguments: Argument, **options: Any) -> Done:
        return run(self.binary, *arguments, cwd=self.folder, **options)

    def record(self, python: Argument, *arguments: Argument, **options: Any) -> Recording:
        """Records quietly. `arguments` are further options of `record`, then the program."""
        path = self.folder / f"recording-{next(self.trace_numbers)}.ttd"
        done = self.run("record", "-q", "--python", python, "-o", path, *arguments, **options)
        assert path.exists(), f"no trace; exit status {done.returncode}:\n{done.stderr}"
        return Recording(self.binary, path, done)
