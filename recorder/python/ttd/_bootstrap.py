"""Starts the recorder in an interpreter that `ttd record` launched."""
