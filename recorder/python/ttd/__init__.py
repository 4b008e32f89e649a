"""ttd, a record-and-replay time-travel debugger.

with ttd.record("bug.ttd"):
    order = load()
    ttd.mark("loaded")
    check_out(order)

with ttd.open("bug.ttd") as trace:
    print(trace[-1].locals)
"""

import os
from typing import TYPE_CHECKING

from ._api import Recording, mark, record
from ._errors import RecordingError, TraceError

# Without `open`, which would hide the built-in, or the reader's classes, which would be loaded.
__all__ = ["Recording", "RecordingError", "TraceError", "mark", "record"]


def open(path: str | os.PathLike[str], *, process: int | None = None) -> "Trace":
    """Opens a trace for reading. `process` defaults to the first that has steps."""
    from ._trace import Trace

    return Trace(path, process)


if TYPE_CHECKING:
    from ._rows import Call as Call
    from ._rows import Change as Change
    from ._rows import Found as Found
    from ._rows import Gap as Gap
    from ._rows import Link as Link
    from ._rows import Logged as Logged
    from ._rows import Mark as Mark
    from ._rows import Printed as Printed
    from ._rows import Raised as Raised
    from ._rows import Row as Row
    from ._rows import Rows as Rows
    from ._steps import Frame as Frame
    from ._steps import Step as Step
    from ._steps import Steps as Steps
    from ._steps import UnrecordedFrame as UnrecordedFrame
    from ._trace import Ending as Ending
    from ._trace import Process as Process
    from ._trace import Trace as Trace
    from ._values import Value as Value
    from ._values import Variables as Variables
else:
    _READER = {
        "_rows": "Call Change Found Gap Link Logged Mark Printed Raised Row Rows",
        "_steps": "Frame Step Steps UnrecordedFrame",
        "_trace": "Ending Process Trace",
        "_values": "Value Variables",
    }
    _HOMES = {name: module for module, names in _READER.items() for name in names.split()}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f".{_HOMES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
