"""Traces of every released format version open, whole."""

import pytest

from harness import FORMATS, formats
from harness.driver import json_lines

TRACES = sorted(FORMATS.glob("*/*.ttd"))


def version_of(trace):
    return int.from_bytes(trace.read_bytes()[8:12], "little")


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: f"{trace.parent.name}/{trace.stem}")
def test_a_kept_trace_reads_as_it_did(ttd, trace):
    assert version_of(trace) == int(trace.parent.name)
    expected = json_lines(trace.with_suffix(".jsonl").read_text())
    for row, wanted in zip(formats.reading(ttd.binary, trace), expected, strict=True):
        assert row == wanted


def test_a_trace_is_kept_of_the_format_that_is_written(ttd, python):
    version = version_of(ttd.record(python, "-c", "pass").path)
    assert FORMATS / str(version) / "python-{}.{}.ttd".format(*python.version) in TRACES
