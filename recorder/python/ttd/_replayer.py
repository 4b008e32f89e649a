"""Talks to a `ttd replay --json` process. Its requests are self-contained, so any such process
can answer any of them, and one that was interrupted or has died is simply replaced."""

import contextlib
import json
import os
import subprocess
import threading
import weakref
from typing import Any

from . import _binary
from ._errors import TraceError

_replayers: "weakref.WeakSet[Replayer]" = weakref.WeakSet()


def inert(text: str) -> str:
    """Recorded text on one line, with nothing that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _end(child: "subprocess.Popen[bytes]") -> None:
    # In a fork it is no child, which `kill` finds out before it sends anything.
    with child:
        child.kill()


def _open(path: str, unredacted: str | None) -> int:
    """Opens the file that the child found for `path`."""
    # Only the suffix is taken from its answer, since JSON cannot spell every path.
    suffix = os.path.splitext(unredacted or "")[1]
    if suffix.startswith(".unredacted"):
        # A recording that has ended since has taken the trace's name.
        with contextlib.suppress(FileNotFoundError):
            return os.open(os.path.realpath(path).removesuffix(suffix) + suffix, os.O_RDONLY)
    return os.open(path, os.O_RDONLY)


class _Child:
    def __init__(self, arguments: list[str], files: list[int]) -> None:
        command = [_binary.find(TraceError), "replay", "--json", *arguments]
        pipe = subprocess.PIPE
        try:
            # In a session of its own, Ctrl-C at a terminal does not reach it.
            self.process = subprocess.Popen(
                command, 0, None, pipe, pipe, pipe, pass_fds=files, start_new_session=True
            )
        except OSError as error:
            raise TraceError(f"cannot run {command[0]}: {error.strerror}") from None
        self.end = weakref.finalize(self, _end, self.process)

    def exchange(self, request: bytes) -> bytes:
        process = self.process
        assert process.stdin and process.stdout and process.stderr
        with contextlib.suppress(BrokenPipeError):
            while request:
                request = request[process.stdin.write(request) :]
        pieces = []
        while piece := process.stdout.read(1 << 16):
            pieces.append(piece)
            if piece.endswith(b"\n"):
                return b"".join(pieces)
        complaint = process.stderr.read().decode(errors="replace")
        if process.wait() == 1 and complaint:
            raise TraceError(f"\n{complaint}".rpartition("\nttd: ")[2].strip())
        raise TraceError(f"ttd replay ended with status {process.returncode} {complaint}".strip())


class Replayer:
    def __init__(self, path: str, process: int | None) -> None:
        self.closed = False
        self._lock = threading.Lock()
        self._options = [] if process is None else [f"--process={process:d}"]
        self._child: _Child | None = _Child([*self._options, "--", path], [])
        self.run = self.ask("run")
        # A later child reads this very file, even if the path has come to name another.
        try:
            self._file = _open(path, self.run["unredacted_file"])
        except OSError as error:
            raise TraceError(f"cannot open {inert(path)}: {error.strerror}") from None
        self._close_file = weakref.finalize(self, os.close, self._file)
        _replayers.add(self)

    def ask(self, request: str, **fields: object) -> Any:
        line = json.dumps({"request": request, **fields}, ensure_ascii=False) + "\n"
        try:
            encoded = line.encode()
        except UnicodeEncodeError:
            raise TraceError("a question cannot hold a lone surrogate") from None
        with self._lock:
            if self.closed:
                raise TraceError("the trace is closed")
            if self._child is None:
                path = f"/proc/self/fd/{self._file}"
                self._child = _Child([*self._options, path], [self._file])
            try:
                text = self._child.exchange(encoded)
            except BaseException:
                self._drop_child()
                raise
        reply = json.loads(text)
        if reply["reply"] == "error":
            raise TraceError(inert(reply["message"]))
        return reply

    def close(self) -> None:
        self.closed = True
        # Another thread may hold the lock for a long question.
        if child := self._child:
            child.process.kill()
        with self._lock:
            self._drop_child()
            self._close_file()

    def _drop_child(self) -> None:
        child, self._child = self._child, None
        if child:
            child.end()


def _leave_children_to_parent() -> None:
    for replayer in _replayers:
        replayer._lock = threading.Lock()
        replayer._drop_child()


os.register_at_fork(after_in_child=_leave_children_to_parent)
