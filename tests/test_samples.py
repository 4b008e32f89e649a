"""Each sample fails recorded just as it fails plain, and replay opens at the failure."""

import re

import pytest

from harness import SAMPLES
from harness.compare import record_and_compare


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_sample(ttd, python, sample):
    recording = record_and_compare(ttd, python, sample)
    assert recording.done.returncode == 1
    frames = re.findall(rf'{sample.name}", line (\d+), in (\S+)', recording.done.stderr)
    line, function = frames[-1]
    stack = recording.transcript("where")
    assert function in stack
    assert sample.read_text().splitlines()[int(line) - 1].strip() in stack
