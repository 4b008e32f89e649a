"""Starts the recorder while `site` runs, and then takes itself out of the way.

`ttd record` puts this file on PYTHONPATH as `sitecustomize`. It must parse on Python 2.7 in order
to refuse it, hence the type comments, and it leaves no module imported that was not.
"""

import os
import sys

OLDEST, NEWEST = (3, 11), (3, 15)


def objection():  # type: () -> str | None
    version = ".".join(map(str, sys.version_info[:3]))
    name = sys.implementation.name if hasattr(sys, "implementation") else "cpython"
    flags = getattr(sys, "abiflags", "")
    if name != "cpython":
        found = name + " " + version
    elif not OLDEST <= sys.version_info[:2] <= NEWEST:
        found = "Python " + version
    elif "t" in flags or "d" in flags:
        found = ("a free-threaded" if "t" in flags else "a debug") + " build of " + version
    else:
        return None
    return "it is " + found + ", and ttd records standard builds of CPython 3.11 to 3.15"


def start(session):  # type: (str) -> None
    machinery = sys.modules["_frozen_importlib_external"]
    path = os.path.join(session, "_recorder.so")
    loader = machinery.ExtensionFileLoader("ttd._recorder", path)
    recorder = loader.create_module(machinery.spec_from_file_location(loader.name, loader=loader))
    loader.exec_module(recorder)
    was_imported = "atexit" in sys.modules
    # Registered first, so it runs last.
    __import__("atexit").register(recorder.finish)
    if not was_imported:
        del sys.modules["atexit"]
    recorder.start(session, os.path.dirname(os.__file__), sys.executable or "", sys.orig_argv)


def refuse(session, reason):  # type: (str, str) -> None
    """The program that `ttd record` started does not run; a child of it runs unrecorded."""
    if os.environ.get("TTD_COLLECTOR") == str(os.getppid()):
        open(os.path.join(session, "refused"), "w").close()
        sys.stderr.write("ttd: cannot record " + sys.executable + ": " + reason + "\n")
        sys.stderr.flush()
        os._exit(1)


def main():  # type: () -> None
    session = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != session]
    sys.path_importer_cache.pop(session, None)
    reason = objection()
    if reason is None:
        try:
            start(session)
        except (ImportError, ValueError) as error:
            reason = str(error)
    if reason is not None:
        refuse(session, reason)
    # `site` expects the ImportError if the environment has no `sitecustomize` of its own.
    _this_module = sys.modules.pop("sitecustomize")
    __import__("sitecustomize")


main()
