"""Holds recordings of random programs against the oracle, a batch to each launch."""

from harness import PROGRAMS, library_programs, random_programs, truth

RUNNER = PROGRAMS / "random_runner.py"
OWN_MODES = ["allowance", "frugal", "known", "cut", "shelved"]
# The runner's options in each.
LIBRARY_MODES = {"library": ["ballast"], "spent": ["ballast", "spend"], "library-shelved": []}
MODES = [*OWN_MODES, *LIBRARY_MODES]


def write_batch(ttd, seeds, only_known):
    for seed in seeds:
        ttd.write(f"programs/seed_{seed}.py", random_programs.program(seed, only_known))
    return ttd.write("programs/0_prelude.py", (PROGRAMS / "random_prelude.py").read_text()).parent


def write_batch_with_libraries(ttd, seeds):
    """Returns the folders of the programs and of their libraries."""
    for seed in seeds:
        program, library = library_programs.program_and_library(seed)
        ttd.write(f"programs/seed_{seed}.py", program)
        ttd.write(f"libraries/seed_{seed}.py", library)
    prelude = (PROGRAMS / "random_library_prelude.py").read_text()
    ttd.write("programs/for_libraries/prelude.py", prelude)
    ttd.write("programs/for_libraries/module.py", "a = 1; b = [2]\n")
    return write_batch(ttd, [], only_known=False), ttd.folder / "libraries"


def check_batch(ttd, python, mode, seeds):
    """Raises `Mismatch` with each program's first value that is wrong, or marked without cause.

    allowance: each program has the budget of a run of its own, and all is exact.
    frugal: there is no allowance, and all is true or marked.
    known: as frugal, with only stores and known methods.
    cut: as frugal, with limits that containers and texts cross both ways.
    shelved: as frugal, with short chunks, each of which packs all objects away.
    library: as frugal, behind a large heap, and a library changes the program's objects.
    spent: as library, but the usual allowance is there, and is spent before the first program.
    library-shelved: as shelved, with a library.
    """
    if mode in LIBRARY_MODES:
        folder, libraries = write_batch_with_libraries(ttd, seeds)
        program = [RUNNER, folder, libraries, *LIBRARY_MODES[mode]]
    else:
        folder = write_batch(ttd, seeds, only_known=mode == "known")
        program = [RUNNER, folder]
    is_shelved = mode.endswith("shelved")
    limits = ["--max-items", "12" if seeds[0] % 2 else "4", "--max-text", "280"]
    options = limits if mode == "cut" else ["--max-size", f"{12 * len(seeds)}K"] * is_shelved
    percent = {"allowance": 100 * len(seeds), "spent": 100}.get(mode, 0)
    env = {"TTD_ALLOWANCE_PERCENT": str(percent)}
    env |= {"TTD_OBJECTS_AT_HAND": "0"} if is_shelved else {}
    recording = ttd.record(python, "--no-redact", "--only", folder, *options, *program, env=env)
    assert recording.done.returncode == 0, recording.done.stderr
    assert recording.info()["complete"], recording.info()
    allowed = [] if mode in ("allowance", "known") else ["uncertain"]
    # A library's objects are captured only so deep.
    allowed += ["omitted"] * (mode == "cut" or mode in LIBRARY_MODES)
    expected = truth.expected_steps(ttd, python, folder, *program)
    recorded = list(truth.recorded_steps(recording))
    if recording.info()["first_step"] > 0:
        assert is_shelved
        expected = expected[-len(recorded) :]
    if mode == "known":
        # Making a class changes its namespace, which is no store.
        for row in expected:
            row.pop("class_body", None)
    return truth.assert_true(expected, recorded, allowed)
