class RecordingError(RuntimeError):
    """A recording could not be started."""


class TraceError(RuntimeError):
    """A trace could not be opened, or cannot answer a question."""
