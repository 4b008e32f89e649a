"""The instrumenter on every code object of the standard library, and the layouts it assumes."""

import json
from pathlib import Path

import pytest

from harness import PROGRAMS, TOOLS
from harness.driver import output_of


def test_standard_library_reencodes_and_instruments(python, extension):
    report = json.loads(output_of(python, PROGRAMS / "rewrite_standard_library.py", extension))
    assert report["faults"] == []
    assert report["code_objects"] > 10_000


@pytest.mark.every_patch
def test_assumptions_match_the_interpreter(python, extension, tmp_path):
    assumed = json.loads(output_of(python, PROGRAMS / "show_assumptions.py", extension))
    assert assumed["opcodes"] == output_of(python, TOOLS / "opcode_table.py")
    include, program = Path(assumed["include"]), tmp_path / "layouts"
    output_of("cc", f"-I{include}", f"-I{include / 'internal'}", TOOLS / "layouts.c", "-o", program)
    actual = dict(line.split() for line in output_of(program).splitlines())
    assert {name.lower(): str(offset) for name, offset in assumed["offsets"]} == actual
