#!/usr/bin/env python3
"""Prints the replayer's printable.txt, from what the interpreters given as arguments say."""

import subprocess
import sys
from itertools import groupby

ASK = """
import sys
printable = bytes(chr(point).isprintable() for point in range(sys.maxunicode + 1))
sys.stdout.buffer.write(bytes([sys.version_info.minor]) + printable)
"""


def table(pythons: list[str]) -> str:
    answers = sorted(subprocess.check_output([python, "-c", ASK]) for python in pythons)
    minors = [answer[0] for answer in answers]
    rows, start = [], 0
    for verdicts, points in groupby(zip(*(answer[1:] for answer in answers), strict=True)):
        end = start + sum(1 for _ in points)
        if list(verdicts) != sorted(verdicts):
            raise ValueError(f"U+{start:04X} has stopped being printable; the table cannot say so")
        if any(verdicts):
            rows.append(f"{start:04X} {end - 1:04X} {minors[verdicts.index(1)]}\n")
        start = end
    return "".join(rows)


if __name__ == "__main__":
    print(table(sys.argv[1:]), end="")
