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
    atexit = __import__("atexit")
    if not was_imported:
        del sys.modules["atexit"]
    library, executable = os.path.dirname(os.__file__), sys.executable or ""
    reads_input = sys.argv[0] in ("", "-") and not (sys.flags.interactive or os.isatty(0))
    recorder.start(session, library, executable, sys.orig_argv, atexit, reads_input)


def restore_environment(session):  # type: (str) -> None
    """A final slash on the session stands for a PYTHONPATH that was set but empty."""
    first, colon, rest = os.environ.get("PYTHONPATH", "").partition(":")
    if first == session and not colon:
        del os.environ["PYTHONPATH"]
    elif first in (session, session + "/"):
        os.environ["PYTHONPATH"] = rest
    else:
        # A shell on the way here has put entries in front.
        entries = os.environ.get("PYTHONPATH", "").split(":")
        kept = [entry for entry in entries if entry.rstrip("/") != session]
        if kept != entries:
            os.environ["PYTHONPATH"] = ":".join(kept)


def claim_program(session):  # type: (str) -> bool
    """Whether this is the interpreter that `ttd record` started, and not a later one."""
    try:
        os.rmdir(os.path.join(session, "child-of-" + str(os.getppid())))
    except OSError:
        return False
    return True


def refuse(session, reason):  # type: (str, str) -> None
    open(os.path.join(session, "refused"), "w").close()
    sys.stderr.write("ttd: cannot record " + sys.executable + ": " + reason + "\n")
    sys.stderr.flush()
    os._exit(1)


def main():  # type: () -> None
    session = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != session]
    sys.path_importer_cache.pop(session, None)
    restore_environment(session)
    is_program = claim_program(session)
    reason = objection()
    if reason is None:
        try:
            start(session)
        except (ImportError, ValueError) as error:
            reason = str(error)
    # Any later interpreter runs unrecorded.
    if reason is not None and is_program:
        refuse(session, reason)
    # `site` expects the ImportError if the environment has no `sitecustomize` of its own.
    _this_module = sys.modules.pop("sitecustomize")
    __import__("sitecustomize")


main()
