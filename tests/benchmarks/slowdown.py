"""How much slower a program runs while it is recorded."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks import source
from benchmarks.bench import Bench, Program
from benchmarks.measure import Command
from benchmarks.table import Table
from harness import TARGET, sdists, workloads
from harness.driver import output_of
from harness.workloads import Workload

CHAOS_SETUP = """
from types import SimpleNamespace
runner = SimpleNamespace(metadata={}, bench_func=lambda name, run, *arguments: run(*arguments))
options = SimpleNamespace(
    thickness=DEFAULT_THICKNESS, width=DEFAULT_WIDTH, height=DEFAULT_HEIGHT,
    iterations=DEFAULT_ITERATIONS, rng_seed=DEFAULT_RNG_SEED, filename=None,
)
"""
METEOR_SETUP = """
board, cti, pieces = get_puzzle(WIDTH, HEIGHT)
fps, se_nh = get_footprints(board, cti, pieces), get_senh(board, cti)
"""
PYFLATE_DATA = "data/interpreter.tar.bz2"
DATA = {"pyflate": PYFLATE_DATA, "bpe_tokeniser": "data/frankenstein_intro.txt"}
# These were chosen before any was measured. One that turns out slow stays.
UNTUNED = {
    "chaos": Workload("main(runner, options)", setup=CHAOS_SETUP),
    "scimark": Workload("for run, *arguments in BENCHMARKS.values(): run(1, *arguments)"),
    "pyflate": Workload(
        "bench_pyflake(1, data)",
        setup=f"import os; data = os.path.join(os.path.dirname(__file__), {PYFLATE_DATA!r})",
    ),
    "meteor_contest": Workload(
        "bench_meteor_contest(1, board, pieces, SOLVE_ARG, fps, se_nh)", setup=METEOR_SETUP
    ),
    "generators": Workload("bench_generators(1)"),
    "coroutines": Workload("bench_coroutines(1)"),
    "comprehensions": Workload("bench_comprehensions(1000)"),
    "barnes_hut": Workload(
        "bench_quadtree_nbody(1, DEFAULT_PARTICLES, DEFAULT_ITERATIONS, DEFAULT_THETA)"
    ),
    "mdp": Workload("bench_mdp(1)"),
    "unpack_sequence": Workload("bench_all(1000)"),
    "async_generators": Workload("asyncio.run(bench_async_generators())", setup="import asyncio"),
    "bpe_tokeniser": Workload("bench_bpe_tokeniser(1)"),
}
YAML_SETUP = "documents = [yaml.dump(value) for value in (DICT, TUPLE, DICT_GROUP)]"
# Each script uses the package of its name, less `crypto_`, which is selected for recording.
PACKAGES = {
    "sqlparse": Workload("reformat()", source("sql")),
    "jinja2": Workload("compile_and_render()", source("templates")),
    "yaml": Workload("bench_yaml(documents)", setup=YAML_SETUP),
    "crypto_pyaes": Workload("bench_pyaes(1)"),
}
TEST_SUITES = {"jinja2's tests": "jinja2"}
UNSELECTED = {
    "libraries": Workload("use_libraries()", source("libraries")),
    "empty_calls": Workload("empty_calls.loop(1_000_000)", "import empty_calls"),
}

PEERS = {"py-tt-debug": "0.8.0", "chronotrace": "0.1.1"}
PEERS_NEED = (3, 12)
# The peers take hundreds of times as long as plain Python, so the inputs are small.
SMALL = {
    "sum": Workload("total(20_000)", workloads.SUM),
    "fib": Workload("fib(19)", workloads.FIB),
    "nbody": Workload("bench_nbody(1, DEFAULT_REFERENCE, 50)"),
    "deltablue": Workload("delta_blue(10)"),
    "nqueens": Workload("bench_n_queens(6)"),
}


def tabulate(bench: Bench, programs: Iterable[tuple[str, Program]]) -> None:
    columns = {"plain s": ".2f", "slowdown": ".2f", "empty trace": ".2f", "CPU ratio": ".2f"}
    columns |= {"plain MB": ".0f", "recorded MB": ".0f", "M steps": ".2f", "bytes/step": ".3f"}
    table = Table("program", columns)
    for name, program in programs:
        baseline = bench.with_baseline(program, "EMPTY_TRACE")
        if costs := bench.compare(program.plain(), bench.recorded(program), baseline):
            plain, recorded, traced = costs
            steps = bench.steps(program)
            table.add(
                name,
                *(plain.wall, recorded.wall / plain.wall, traced.wall / plain.wall),
                *(recorded.cpu / plain.cpu, plain.megabytes, recorded.megabytes),
                *(steps / 1e6, program.trace.stat().st_size / steps),
            )
    table.add_mean()


def calibrated(bench: Bench, cases: dict[str, Workload]) -> Iterator[tuple[str, Program]]:
    for name, workload in bench.chosen(cases):
        yield name, Program(bench.python, bench.calibrated(name, workload))


def twelve(bench: Bench) -> None:
    """The twelve programs that the recorder is tuned on, all recorded."""
    tabulate(bench, calibrated(bench, workloads.WORKLOADS))


def untuned_programs(bench: Bench) -> Iterator[tuple[str, Program]]:
    (bench.folder / "data").mkdir(exist_ok=True)
    for name, path in DATA.items():
        (bench.folder / path).write_bytes(workloads.pyperformance_file(name, path))
    yield from calibrated(bench, UNTUNED)
    for name, workload in bench.chosen(PACKAGES):
        python = sdists.environment(bench.python)
        script = bench.calibrated(name, workload, python)
        yield name, Program(python, script, selection=["--include", name.removeprefix("crypto_")])
    for name, package in bench.chosen(TEST_SUITES):
        call = f"run_suite({str(sdists.source_folder(package))!r})\n"
        script = bench.write(f"bm_{package}_tests", f"{source('test_suite')}\n\n{call}")
        program = Program(sdists.environment(bench.python), script)
        bench.run(program.plain())  # pytest caches the tests' bytecode.
        yield name, program


def untuned(bench: Bench) -> None:
    """Other pyperformance programs, a parser, a template engine and a test suite."""
    tabulate(bench, untuned_programs(bench))


def unselected(bench: Bench) -> None:
    """Code that is not recorded, beside a frame evaluator that only passes calls on."""
    columns = {"plain s": ".2f", "slowdown": ".2f", "bare hook": ".2f", "over the hook": ".2f"}
    table = Table("program", columns | {"CPU ratio": ".2f", "extra MB": ".0f"})
    bench.write("empty_calls", source("empty_calls"))
    for name, workload in bench.chosen(UNSELECTED):
        script = bench.calibrated(name, workload)
        program = Program(bench.python, script, selection=["--exclude", "empty_calls"])
        baseline = bench.with_baseline(program, "BARE_HOOK")
        if costs := bench.compare(program.plain(), bench.recorded(program), baseline):
            plain, recorded, hooked = costs
            bench.steps(program)
            table.add(
                name,
                *(plain.wall, recorded.wall / plain.wall, hooked.wall / plain.wall),
                *(recorded.wall / hooked.wall, recorded.cpu / plain.cpu),
                recorded.megabytes - plain.megabytes,
            )


def peer_commands(bench: Bench) -> Path:
    """The folder of the peers' commands, which are installed on first use."""
    folder = TARGET / "peers" / bench.python.name / "bin"
    if not (folder / "chronotrace").exists():
        output_of(bench.python, "-m", "venv", folder.parent)
        output_of(folder / "pip", "install", *(f"{name}=={pin}" for name, pin in PEERS.items()))
    return folder


def peers(bench: Bench) -> None:
    """Other recorders, on small inputs. Start-up is a large part of each time."""
    if bench.python.version < PEERS_NEED:
        print("The peers do not support this version.")
        return
    tools, folder = ["ttd", *PEERS], peer_commands(bench)
    columns = {"plain ms": ".0f"} | dict.fromkeys(tools, ".1f")
    table = Table("program", columns | {f"{tool} bytes/step": ".1f" for tool in tools})
    for name, workload in bench.chosen(SMALL):
        script = bench.write_rounds(name, workload, bench.scaled(1))
        program = Program(bench.python, script)
        database, recording = script.with_suffix(".db"), script.with_suffix(".chrono")
        recorders = [
            bench.recorded(program),
            # It often finds its own database corrupt, after the program has ended.
            Command(
                [folder / "pyttd", "record", "--db-path", database, script],
                writes=database,
                may_fail=True,
            ),
            Command(
                [folder / "chronotrace", "record", "--out", recording, script], writes=recording
            ),
        ]
        if costs := bench.compare(program.plain(), *recorders):
            plain, steps = costs[0].wall, bench.steps(program)
            sizes = (path.stat().st_size / steps for path in (program.trace, database, recording))
            table.add(name, plain * 1e3, *(cost.wall / plain for cost in costs[1:]), *sizes)
    table.add_mean()
