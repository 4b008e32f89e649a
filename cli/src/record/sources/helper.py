"""Decodes and compiles sources for `ttd record`, as the recorded interpreter would.

A request is one byte that names the job, a length of eight bytes and the source. The answer is a
length and its bytes.
"""

import io
import sys
import types
from collections.abc import Iterator


def decode(source: bytes) -> bytes:
    import tokenize

    encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
    return source.decode(encoding, "replace").encode("utf-8", "replace")


def constant(value: object) -> str | None:
    """None for one whose `repr` the recorder cuts, or which differs from run to run."""
    try:
        text = repr(value)
    except ValueError:
        return None
    return None if isinstance(value, types.CodeType) or len(text) > 9000 else text


def describe(code: types.CodeType) -> Iterator[dict[str, object]]:
    yield {
        "first_line": code.co_firstlineno,
        "bytecode": list(code.co_code),
        "names": code.co_names,
        "variables": code.co_varnames,
        "constants": [constant(value) for value in code.co_consts],
        "positions": list(code.co_positions()),
    }
    for value in code.co_consts:
        if isinstance(value, types.CodeType):
            yield from describe(value)


def compiled(source: bytes) -> bytes:
    """All the code objects of a text, at each level of optimisation."""
    import json

    try:
        modules = {compile(source.decode(), "", "exec", optimize=level) for level in range(3)}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        modules = set()
    return json.dumps([code for module in modules for code in describe(module)]).encode()


requests, answers = sys.stdin.buffer, sys.stdout.buffer
while head := requests.read(9):
    job = {b"d": decode, b"c": compiled}[head[:1]]
    answer = job(requests.read(int.from_bytes(head[1:], "little")))
    answers.write(len(answer).to_bytes(8, "little") + answer)
    answers.flush()
