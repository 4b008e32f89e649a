"""Finds the compiled recorder, of which a process must not load two."""

import functools
import importlib.machinery
import importlib.util
import os
from typing import Any

from ._errors import RecordingError

OWN = os.path.join(os.path.dirname(__file__), "_recorder.abi3.so")
FILE_NAMES = (b"/ttd/_recorder.abi3.so\n", b"/libttd_recorder.so\n")

_module: Any = None


@functools.cache
def _loaded_at_launch() -> str | None:
    """`ttd record` may have brought the recorder of another installation."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            found = next((line for line in maps if line.endswith(FILE_NAMES)), None)
    except OSError:
        return None
    return os.fsdecode(found[found.index(b"/") : -1]) if found else None


def load() -> Any:
    global _module
    if _module is None:
        path = _loaded_at_launch() or OWN
        loader = importlib.machinery.ExtensionFileLoader("ttd._recorder", path)
        try:
            spec = importlib.machinery.ModuleSpec(loader.name, loader, origin=path)
            module = importlib.util.module_from_spec(spec)
            loader.exec_module(module)
        except ImportError as error:
            raise RecordingError(f"cannot load the recorder: {error}") from None
        _module = module
    return _module


def if_in_use() -> Any:
    """The recorder, or None if nothing can have started it."""
    return load() if _module or _loaded_at_launch() else None
