"""ttd, a record-and-replay time-travel debugger.

with ttd.record("bug.ttd"):
    order = load()
    ttd.mark("loaded")
    check_out(order)
"""

from ._api import Recording, mark, record
from ._errors import RecordingError

__all__ = ["Recording", "RecordingError", "mark", "record"]
