"""What a command costs: the time and memory of all of its processes."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path

from harness.driver import ENVIRONMENT, Argument

MEMORY_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Command:
    arguments: Sequence[Argument]
    environment: Mapping[str, str] = field(default_factory=dict)
    status: int = 0
    """The exit status that it must have."""
    writes: Path | None = None
    """Removed before each run, so that no run pays for deleting the last one's."""
    may_fail: bool = False
    """A run that fails is reported, and counts with the time that it took."""

    def __str__(self) -> str:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return shlex.join([*variables, *(os.fspath(part) for part in self.arguments)])


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def note_peaks(pid: int, peaks: dict[int, int]) -> None:
    """Notes the peak resident kilobytes of a process and of each of its descendants."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peaks[pid] = int(line.split()[1])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                note_peaks(int(child), peaks)


def measure(command: Command, folder: Path) -> Cost:
    kilobytes = 0
    ended = threading.Event()

    # wait4 gives only the peak of the largest process, so the sum has to be sampled.
    def watch_memory() -> None:
        nonlocal kilobytes
        while not ended.wait(MEMORY_POLL_SECONDS):
            peaks: dict[int, int] = {}
            note_peaks(process.pid, peaks)
            kilobytes = max(kilobytes, sum(peaks.values()))

    if command.writes:
        # SQLite keeps further files beside a database.
        for file in command.writes.parent.glob(f"{command.writes.name}*"):
            file.unlink()
    # Users have their bytecode cached.
    environment = {**ENVIRONMENT, "PYTHONDONTWRITEBYTECODE": "", **command.environment}
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command.arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        watcher = threading.Thread(target=watch_memory, daemon=True)
        watcher.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        ended.set()
        watcher.join()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != command.status:
            errors.seek(0)
            if not command.may_fail:
                raise SystemExit(f"{command} gave {process.returncode}:\n{errors.read()}")
            print(f"{command} gave {process.returncode}", file=sys.stderr)
    megabytes = max(kilobytes, usage.ru_maxrss) * 1024 / 1e6
    return Cost(wall, usage.ru_utime + usage.ru_stime, megabytes)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))
