"""Runs code with many kinds of instruction, and prints what `dis` says of each code object."""

import dis
import io
import json
import runpy
import sys
import types
from contextlib import redirect_stdout
from pathlib import Path


def constants(x, *, flag=True):
    from os import path

    class Child(dict):
        def get(self, key: int = 1) -> None:
            return super().get(key)

    scalars = -1.5e300, 2j, ..., b"\xff'", "é\udc80\n", 10**30, (), (None,), ((1, 2), True)
    return scalars, x in {1, 2, "a"}, "abc"[x:], path.sep[1:2], f"{x!r:>{x}}{x!a}", Child().get(1)


def listings(code):
    text = io.StringIO()
    dis.dis(code, depth=0, file=text)
    yield code.co_filename, code.co_qualname, text.getvalue()
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from listings(constant)


constants(1)
other = Path(__file__).with_name("control_flow.py")
with redirect_stdout(io.StringIO()):
    runpy.run_path(str(other), run_name="__main__")
codes = sys._getframe().f_code, compile(other.read_text(), str(other), "exec")
print(json.dumps([listing for code in codes for listing in listings(code)]))
