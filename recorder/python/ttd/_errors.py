class RecordingError(RuntimeError):
    """A recording could not be started."""
