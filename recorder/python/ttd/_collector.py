"""Talks to `ttd collect`, the process that writes the traces. One serves many recordings."""

# Unlike `socket`, this is not replaced by gevent or by tests that forbid the network.
import _socket
import os
import subprocess
from collections.abc import Sequence

from . import _binary
from ._errors import NoRoomError, RecordingError

# By pid, since a fork needs a collector of its own.
_addresses: dict[int, bytes] = {}


def _launch() -> bytes:
    command = [_binary.find(RecordingError), "collect", str(os.getpid())]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode or not done.stdout:
        raise RecordingError(f"cannot start the collector: {os.fsdecode(done.stderr).strip()}")
    if done.stdout.startswith(b"\0"):
        raise NoRoomError(os.fsdecode(done.stdout[1:]))
    return done.stdout


def _ask(fields: Sequence[bytes]) -> tuple[str, str]:
    """Both parts of the answer are empty if the collector has gone."""
    answer = b""
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(None)
        connection.connect(_addresses[os.getpid()])
        connection.sendall(b"\0".join(fields), _socket.MSG_NOSIGNAL)
        connection.shutdown(_socket.SHUT_WR)
        while piece := connection.recv(1 << 16):
            answer += piece
    except (KeyError, ConnectionError, FileNotFoundError):
        pass
    except BaseException:
        # After an interruption it may be at any stage, so the next recording gets another.
        del _addresses[os.getpid()]
        raise
    finally:
        connection.close()
    word, _, detail = os.fsdecode(answer).partition("\0")
    return word, detail


def start(options: Sequence[str], is_conditional: bool) -> str:
    """Opens a session with these options of `ttd record`, and returns its path."""
    if any("\0" in option for option in options):
        raise ValueError("embedded null byte")
    variables = [f"{name}={value}" for name, value in os.environ.items()]
    fields = ["if-kept" if is_conditional else "always", os.getcwd(), *options, "", *variables]
    request = list(map(os.fsencode, fields))
    word, detail = _ask(request)
    if not word:
        _addresses[os.getpid()] = _launch()
        word, detail = _ask(request)
    if word == "full":
        raise NoRoomError(detail)
    if word != "started":
        raise RecordingError(detail.removesuffix(" with -o") or "the collector has ended")
    return detail


def finish(keep: bool) -> tuple[bool, str]:
    """Waits for the trace to be complete. Returns whether there is one, and what to tell."""
    word, detail = _ask([b"keep" if keep else b"discard"])
    if word in ("saved", "unsaved"):
        return word == "saved", detail
    return False, f"ttd: cannot finish the trace: {detail or 'the collector has ended'}\n"
