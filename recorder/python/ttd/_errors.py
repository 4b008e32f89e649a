class RecordingError(RuntimeError):
    """A recording could not be started."""


class NoRoomError(RecordingError):
    """The disk is too full to record. It never reaches the program."""


class TraceError(RuntimeError):
    """A trace could not be opened, or cannot answer a question."""
