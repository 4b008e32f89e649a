"""Generated programs, whose secrets must all go and whose ordinary values must all stay."""

from collections import Counter

import pytest

from harness.planted import judge, program

MOST_SHOWN = 10


@pytest.mark.parametrize("is_redacted", [True, False], ids=["redacted", "no_redact"])
def test_planted_secrets(ttd, python, is_redacted):
    """With --no-redact each secret must be there, which shows that a leak would be seen."""
    seed = python.version[1]
    faults = judge.faults(ttd.binary, python, program.plants(seed), ttd.folder, is_redacted)
    if faults:
        kinds = dict(Counter(fault.plant.kind for fault in faults))
        report = [f"seed {seed}, in {ttd.folder}: {kinds}", *map(str, faults[:MOST_SHOWN])]
        pytest.fail("\n".join(report), pytrace=False)
