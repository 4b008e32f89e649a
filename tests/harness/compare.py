"""Holds a recorded run against plain Python, and its steps against `sys.settrace`."""

import json
from pathlib import Path
from typing import NamedTuple

from harness.driver import Done, run

SETTRACE_LOG = Path(__file__).with_name("settrace_log.py")
CONTEXT = 6


class Step(NamedTuple):
    event: str
    function: str
    line: int
    depth: int
    frame: int


def outcome(done: Done):
    return {"status": done.returncode, "stdout": done.stdout, "stderr": done.stderr}


def record_unchanged(ttd, python, *program, options=(), status=0, **run_options):
    """Records `python PROGRAM...` and checks that its output and status are a plain run's.

    That run must end with `status`, since a broken program would fail alike both ways.
    """
    plain = run(python, *program, cwd=ttd.folder, **run_options)
    assert plain.returncode == status, plain.stderr
    recording = ttd.record(python, *options, *program, **run_options)
    assert outcome(recording.done) == outcome(plain)
    return recording


def steps_of(rows):
    """Numbers the frames in order of appearance, so that only their identity is compared."""
    frames = {}
    return [
        Step(
            row["event"],
            row["function"],
            row["line"],
            row["depth"],
            frames.setdefault(row["frame"], len(frames)),
        )
        for row in rows
    ]


def settrace_steps(ttd, python, *program):
    log = ttd.folder / "settrace.json"
    done = run(python, SETTRACE_LOG, log, *program, cwd=ttd.folder)
    assert log.exists(), done.stderr
    return [Step(*row) for row in json.loads(log.read_text())]


def without_entry_line(step):
    """A module's code starts on line 0, which no source has; ttd may show any line there."""
    return step._replace(line=0) if step[:2] == ("call", "<module>") else step


def assert_same_steps(got, expected):
    got, expected = (list(map(without_entry_line, steps)) for steps in (got, expected))
    if got == expected:
        return
    pairs = enumerate(zip(got, expected, strict=False))
    first = next((i for i, (a, b) in pairs if a != b), min(len(got), len(expected)))
    report = [f"step {first} differs ({len(got)} steps recorded, {len(expected)} expected)"]
    for title, steps in [
        ("both had", expected[max(first - CONTEXT, 0) : first]),
        ("then ttd has", got[first : first + CONTEXT]),
        ("and sys.settrace has", expected[first : first + CONTEXT]),
    ]:
        report += [f"{title}:", *(f"    {step}" for step in steps)]
    raise AssertionError("\n".join(report))


def record_and_compare(ttd, python, *program, options=(), status=0):
    """Checks both that the run is unchanged and that its steps are those of `sys.settrace`.

    `program` is a script and its arguments. `options` must leave no other file selected.
    """
    recording = record_unchanged(ttd, python, *program, options=options, status=status)
    rows = recording.dump()
    assert_same_steps(steps_of(rows), settrace_steps(ttd, python, *program))
    assert [row["step"] for row in rows] == list(range(len(rows)))
    info = recording.info()
    assert (info["steps"], info["complete"]) == (len(rows), True)
    return recording
