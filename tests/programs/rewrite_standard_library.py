"""Re-encodes and instruments every code object of the standard library, and reports faults."""

import dis
import json
import pathlib
import types
import warnings

from load_extension import recorder


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from code_objects(constant)


def operations(code):
    """Each instruction's opcode and position, without the prefixes that depend on distances."""
    units = zip(code.co_code[::2], code.co_positions(), strict=True)
    return (unit for unit in units if unit[0] not in (0, dis.EXTENDED_ARG))


def check(code):
    bytecode, lines, handlers = recorder.reencode(code, code.co_code)
    assert bytecode == code.co_code, "bytecode"
    assert handlers == code.co_exceptiontable, "exception table"
    again = code.replace(co_linetable=lines)
    assert list(again.co_positions()) == list(code.co_positions()), "positions"
    copy = recorder.instrument(code)
    assert len(copy.co_consts) > len(code.co_consts), "no checkpoints"
    kept = operations(copy)
    assert all(operation in kept for operation in operations(code)), "an instruction was lost"


warnings.simplefilter("ignore")
count, faults = 0, []
for path in sorted(pathlib.Path(dis.__file__).parent.rglob("*.py")):
    if "site-packages" in path.parts:
        continue
    try:
        module = compile(path.read_bytes(), str(path), "exec")
    except (SyntaxError, ValueError):
        continue  # CPython's tests include files that are wrong on purpose.
    # Equal lambdas on one line are one object.
    for code in {id(code): code for code in code_objects(module)}.values():
        count += 1
        try:
            check(code)
        except (AssertionError, ValueError) as error:
            faults.append(f"{path}:{code.co_firstlineno} {code.co_qualname}: {error}")
print(json.dumps({"code_objects": count, "faults": faults[:20], "fault_count": len(faults)}))
