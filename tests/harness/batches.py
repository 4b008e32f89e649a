"""Holds recordings of random programs against the oracle, a batch to each launch."""

from harness import PROGRAMS, random_programs, truth

RUNNER = PROGRAMS / "random_runner.py"
MODES = ["allowance", "frugal", "known", "cut", "shelved"]


def write_batch(ttd, seeds, only_known):
    for seed in seeds:
        ttd.write(f"programs/seed_{seed}.py", random_programs.program(seed, only_known))
    return ttd.write("programs/0_prelude.py", (PROGRAMS / "random_prelude.py").read_text()).parent


def check_batch(ttd, python, mode, seeds):
    """Raises `Mismatch` at the first value that is wrong, or marked without cause.

    allowance: each program has the budget of a run of its own, and all is exact.
    frugal: there is no allowance, and all is true or marked.
    known: as frugal, with only stores and known methods.
    cut: as frugal, with limits that containers and texts cross both ways.
    shelved: as frugal, with short chunks, each of which packs all objects away.
    """
    folder = write_batch(ttd, seeds, only_known=mode == "known")
    limits = ["--max-items", "12" if seeds[0] % 2 else "4", "--max-text", "280"]
    options = {"cut": limits, "shelved": ["--max-size", f"{12 * len(seeds)}K"]}.get(mode, [])
    env = {"TTD_ALLOWANCE_PERCENT": str(100 * len(seeds) if mode == "allowance" else 0)}
    env |= {"TTD_OBJECTS_AT_HAND": "0"} if mode == "shelved" else {}
    recording = ttd.record(
        python, "--no-redact", "--only", folder, *options, RUNNER, folder, env=env
    )
    assert recording.done.returncode == 0, recording.done.stderr
    assert recording.info()["complete"], recording.info()
    allowed = {"allowance": [], "known": [], "cut": ["uncertain", "omitted"]}.get(
        mode, ["uncertain"]
    )
    expected = truth.expected_steps(ttd, python, folder, RUNNER, folder)
    recorded = list(truth.recorded_steps(recording))
    if recording.info()["first_step"] > 0:
        assert mode == "shelved"
        expected = expected[-len(recorded) :]
    if mode == "known":
        # Making a class changes its namespace, which is no store.
        for row in expected:
            row.pop("class_body", None)
    return truth.assert_true(expected, recorded, allowed)
