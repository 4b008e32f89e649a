"""ttd, a record-and-replay time-travel debugger."""
