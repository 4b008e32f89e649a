"""Every value in a trace is the one that the program had, or is marked."""

import random

import pytest

from harness import PROGRAMS, batches, sampled, suites
from harness.truth import NO_ALLOWANCE, assert_true, expected_steps, recorded_steps, sampled_steps

SCRIPTS = sorted((PROGRAMS / "truth").glob("*.py"))
SEEKS = 2


@pytest.mark.every_patch
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_small_programs(ttd, python, script):
    expected = expected_steps(ttd, python, script.parent, script)
    recording = ttd.record(python, "--no-redact", script)
    assert recording.done.returncode == 0, recording.done.stderr
    rows = list(recorded_steps(recording))
    assert_true(expected, rows)
    for row in random.Random(0).sample(rows, SEEKS):
        assert recording.values_at(row["step"]) == row

    frugal = ttd.record(python, "--no-redact", script, env=NO_ALLOWANCE)
    assert_true(expected, recorded_steps(frugal), allowed=["uncertain"])


@pytest.mark.parametrize("mode", batches.OWN_MODES)
def test_random_programs(ttd, python, mode):
    first = 100 * python.version[1] + batches.MODES.index(mode) * 25
    tally = batches.check_batch(ttd, python, mode, range(first, first + 20))
    assert tally["objects"] > 1000
    assert bool(tally["omitted"]) == (mode == "cut")


def test_random_programs_with_libraries(ttd, python):
    modes, first = list(batches.LIBRARY_MODES), 100 * python.version[1]
    mode = modes[python.version[1] % len(modes)]
    tally = batches.check_batch(ttd, python, mode, range(first, first + 25))
    assert tally["objects"] > 1000


def test_values_sampled_in_a_django_suite(ttd, one_python):
    suite = suites.Suite("django", one_python, ttd.folder, ["-k", "quantity1 or quantity2"])
    outcome, recording = suite.recorded(ttd.binary, count=16)
    assert len(outcome.tests) > 30 and not any(outcome.tests.values()), recording.done.stdout
    found = sampled.judge(recording, suite.samples)
    assert found.samples > 10 and found.agreed > 10_000
    assert not sampled.summed_up(found.wrong) + sampled.summed_up(found.hollow)
    assert found.has_few_marks, found.origins.most_common(10)


def test_long_run_is_exact_across_chunks(ttd, python):
    script, stride = PROGRAMS / "long_run" / "growing.py", 20_011
    expected = expected_steps(ttd, python, script.parent, script, stride=stride)
    recording = ttd.record(python, "--no-redact", script, env=NO_ALLOWANCE)
    assert recording.done.returncode == 0, recording.done.stderr
    assert assert_true(expected, sampled_steps(recording, stride))["steps"] > 3


def literal(value, objects):
    """The `repr` of a scalar or of a short list of them, as the oracle describes it."""
    if isinstance(value, tuple):
        return value[1] if len(value[1]) < 30 else None
    if objects[value]["type"] == "list" and len(items := objects[value]["items"]) < 9:
        texts = [literal(item, objects) if isinstance(item, tuple) else None for item in items]
        return None if None in texts else f"[{', '.join(texts)}]"
    return None


@pytest.mark.parametrize("allowance", ["10000", "0"])
def test_variables_of_callers(ttd, python, allowance):
    folder = batches.write_batch(ttd, range(20), only_known=True)
    expected = expected_steps(ttd, python, folder, batches.RUNNER, folder)
    options = ["--no-redact", "--only", folder, batches.RUNNER, folder]
    recording = ttd.record(python, *options, env={"TTD_ALLOWANCE_PERCENT": allowance})
    steps = zip(expected, recorded_steps(recording), strict=True)
    calls = [(want, got["step"]) for want, got in steps if "caller" in want]
    commands = [part for _, step in calls for part in (f"goto {step}", "up", "locals")]
    compared = 0
    for (want, step), answer in zip(calls, recording.replay(*commands)[2::3], strict=True):
        shown = {variable["name"]: variable["text"] for variable in answer["variables"]}
        for name, value in want["caller"].items():
            if text := literal(value, want["objects"]):
                assert shown.get(name) == text, f"{name} in the caller at step {step}"
                compared += 1
    assert compared > 200


def test_stores_under_equal_keys_of_a_large_dict_stay_exact(ttd, one_python):
    program = """\
def main():
    table = {}
    for number in range(15_000):
        table[number % 5000] = number
main()
"""
    script = ttd.write("laps.py", program)
    recording = ttd.record(one_python, script, env={"TTD_ALLOWANCE_PERCENT": "0"})
    looks = [[f"goto {step}", "p len(table)"] for step in range(10_100, 30_000, 100)]
    answers = recording.replay(*(command for look in looks for command in look))
    assert {answer["text"] for answer in answers[1::2]} == {"5000"}


def test_a_library_holds_a_long_list_that_the_program_then_takes(ttd, one_python):
    program = """\
import argparse
def main():
    holder = argparse.ArgumentParser(description=list(range(1500)))
    pass
    taken = holder.description
    pass
main()
"""
    recording = ttd.record(one_python, ttd.write("held.py", program))
    steps = {row["line"]: row["step"] for row in recording.dump() if row["event"] == "line"}
    looks = [f"goto {steps[4]}", "p holder.description[999]", "p holder.description"]
    _, kept, cut, _, taken = recording.replay(*looks, f"goto {steps[6]}", "p taken[1499]")
    assert (kept["text"], taken["text"]) == ("999", "1499")
    assert "500 more not recorded" in cut["text"]


def test_an_array_imported_late_is_never_shown_changed_early(ttd, one_python):
    program = """\
class Box: pass
def main():
    import array
    box = Box()
    box.numbers = array.array("i", [1])
    if box: box.numbers *= 2
    pass
main()
"""
    recording = ttd.record(one_python, ttd.write("late.py", program))
    steps = {row["line"]: row["step"] for row in recording.dump() if row["event"] == "line"}
    looks = [part for line in (6, 7) for part in (f"goto {steps[line]}", "p box.numbers")]
    before, after = (answer["text"] for answer in recording.replay(*looks)[1::2])
    assert before == "array('i', [1])" or "uncertain" in before
    assert after == "array('i', [1, 1])"
