"""How long the full-screen debugger takes to answer a key."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from collections.abc import Sequence
from pathlib import Path

from harness.driver import ENVIRONMENT

ROWS, COLUMNS = 50, 160
QUIET_SECONDS = 0.1


def processor_ticks(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]


def settle(terminal: int, pid: int, start: float) -> float:
    """Waits until the debugger neither draws nor works. Gives the seconds until it last drew."""
    drawn = None
    while True:
        ticks = processor_ticks(pid)
        if select.select([terminal], [], [], QUIET_SECONDS)[0]:
            os.read(terminal, 1 << 16)
            drawn = time.perf_counter()
        elif drawn and ticks == processor_ticks(pid):
            return drawn - start


def latencies(ttd: Path, trace: Path, keys: Sequence[str]) -> list[float]:
    """The seconds until the screen is complete: on opening, and after each key."""
    terminal, inner = pty.openpty()
    fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    start = time.perf_counter()
    process = subprocess.Popen(
        [ttd, "replay", trace],
        env={**ENVIRONMENT, "TERM": "xterm-256color"},
        stdin=inner,
        stdout=inner,
        stderr=inner,
        start_new_session=True,
    )
    os.close(inner)
    try:
        seconds = [settle(terminal, process.pid, start)]
        for key in keys:
            start = time.perf_counter()
            os.write(terminal, key.encode())
            seconds.append(settle(terminal, process.pid, start))
        return seconds
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
