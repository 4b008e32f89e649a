"""Runs a script under `sys.settrace` and writes the steps in that file. It shares no code with ttd.

    python settrace_log.py OUTPUT.json SCRIPT [ARG...]

A row is [event, function, line, depth, frame], with frames numbered in order of appearance.
"""

import dis
import itertools
import json
import os
import runpy
import sys

# Where a frame stands when the interpreter itself takes a StopIteration as the end of a loop, an
# `await` or a `yield from`. That is no step; one that reaches `next(it)`, say, is.
ENDS_ITERATION = {"FOR_ITER", "END_FOR", "SEND", "END_SEND", "GET_ANEXT"}


def is_step(frame, event, argument):
    if event == "exception" and issubclass(argument[0], (StopIteration, StopAsyncIteration)):
        # 3.12 may point into the instruction's cache, whose opcodes are 0.
        opcodes = frame.f_code.co_code[: frame.f_lasti + 1 : 2].rstrip(b"\0")
        return dis.opname[opcodes[-1]] not in ENDS_ITERATION
    return event != "line" or bool(frame.f_lineno)


def has_returned(caller):
    """3.11.0 leaves a frame on the stack while it frees that frame's variables."""
    return dis.opname[caller.f_code.co_code[caller.f_lasti]] == "RETURN_VALUE"


def main():
    output, script = sys.argv[1], os.path.abspath(sys.argv[2])
    rows, serials = [], itertools.count()

    def depth(frame):
        count = 1
        while frame := frame.f_back:
            count += frame.f_code.co_filename == script and not has_returned(frame)
        return count

    def follower(serial):
        def follow(frame, event, argument):
            if is_step(frame, event, argument):
                rows.append((event, frame.f_code.co_qualname, frame.f_lineno, depth(frame), serial))
            return follow

        return follow

    def enter(frame, event, argument):
        if frame.f_code.co_filename != script:
            return None
        # A generator's frame keeps its f_trace while suspended, and so its serial.
        return (frame.f_trace or follower(next(serials)))(frame, event, argument)

    sys.argv = [script, *sys.argv[3:]]
    sys.path[0] = os.path.dirname(script)
    sys.settrace(enter)
    try:
        runpy.run_path(script, run_name="__main__")
    finally:
        sys.settrace(None)
        with open(output, "w") as file:
            json.dump(rows, file)


if __name__ == "__main__":
    main()
