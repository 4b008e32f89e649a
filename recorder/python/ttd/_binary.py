"""Finds the `ttd` command that belongs to this package."""

from pathlib import Path

from ._extension import OWN


def find(failure: type[Exception]) -> str:
    """Looks beside the recorder, as cargo leaves it, and then in the folders above."""
    recorder = Path(OWN).resolve()
    for place in [recorder.with_name("ttd"), *(up / "bin/ttd" for up in recorder.parents[1:5])]:
        if place.is_file():
            return str(place)
    raise failure(f"cannot find the ttd command for {recorder}; reinstall ttd-debugger")
