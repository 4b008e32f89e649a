"""Gets a run's recording as it was before redaction, to hold against the trace made from it.

A second run with `--no-redact` would differ in its times, addresses and random tokens.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path

POLL_SECONDS = 0.002


@contextmanager
def recording_behind(trace: Path) -> Iterator[bytearray]:
    """Gives the recording's bytes, once a block that runs `ttd record -o trace` has ended.

    ttd writes it beside the trace, and unlinks it at the end; an open file outlasts that. The
    trace's folder must be new.
    """
    trace.parent.mkdir(parents=True)
    content, files, ended = bytearray(), {}, threading.Event()

    def open_new_files() -> None:
        while not ended.wait(POLL_SECONDS):
            for entry in os.scandir(trace.parent):
                with suppress(FileNotFoundError):
                    if entry.inode() not in files:
                        files[entry.inode()] = stack.enter_context(FileIO(entry))

    with ExitStack() as stack:
        watcher = threading.Thread(target=open_new_files)
        watcher.start()
        try:
            yield content
        finally:
            ended.set()
            watcher.join()
        whole = [data for file in files.values() if (data := file.read()).endswith(b"TTDX")]
    finished = trace.read_bytes()
    content += next((data for data in whole if data != finished), finished)
