"""Watches, with strace, for anything that a command does beyond reading the files it was given."""

import re
from pathlib import Path

from harness.driver import Argument, output_of
from harness.needs import need_program

LOOKING = re.compile(r"(open(at2?)?|\w*stat\w*|\w*access\w*|readlink(at)?|getcwd)\(")
WRITING = re.compile(r"\bO_(WRONLY|RDWR|CREAT|TRUNC|TMPFILE)\b")
STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
# Rust's library asks the kernel how many cores it may use, and so may the allocator.
KERNEL = "/proc/", "/sys/"


def beyond_reading(given: Path, *command: Argument) -> list[str]:
    """The calls that start a program, use a socket, change a file or look at another than `given`.

    The loader reads libraries, and ttd looks for an unredacted recording of that name, so looking
    counts only from the first mention of `given`.
    """
    need_program("strace")
    log = given.with_name("system-calls")
    watch = ["strace", "-f", "-qq", "-o", log, "-e", "trace=%file,%network", "-e", "signal=none"]
    output_of(*watch, *command, cwd=given.parent)
    lines = [line.split(maxsplit=1)[1] for line in log.read_text().splitlines()]
    # When threads overlap, a call's result comes on a line of its own.
    start, *calls = (line for line in lines if not line.startswith("<... "))
    assert start.startswith("execve(")
    found, is_open = [], False
    for call in calls:
        paths = set(STRING.findall(call)) - {""}
        is_open |= str(given) in paths
        others = [path for path in paths - {str(given)} if not path.startswith(KERNEL)]
        if not LOOKING.match(call) or WRITING.search(STRING.sub("", call)) or (is_open and others):
            found.append(call)
    assert is_open, f"strace did not see {given} opened"
    return found
