"""What a suite is given: an interpreter, a folder, and ways to run programs there."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from benchmarks import HERE
from benchmarks.measure import Command, Cost, measure, median
from harness import workloads
from harness.driver import Argument, output_of
from harness.interpreters import Python
from harness.workloads import Workload

CALIBRATION_SECONDS = 0.2

Case = TypeVar("Case")


@dataclass(frozen=True)
class Program:
    """A script, and what running it takes."""

    python: Argument
    script: Path
    arguments: Sequence[str] = ()
    selection: Sequence[str] = ()
    """Options of `ttd record`."""
    environment: Mapping[str, str] = field(default_factory=dict)
    status: int = 0

    @property
    def trace(self) -> Path:
        return self.script.with_name("-".join([self.script.stem, *self.arguments]) + ".ttd")

    def plain(self, **added: str) -> Command:
        arguments = [self.python, self.script, *self.arguments]
        return Command(arguments, {**self.environment, **added}, self.status)


@dataclass(frozen=True)
class Bench:
    ttd: Path
    python: Python
    folder: Path
    repeats: int
    scale: float
    only: Sequence[str]
    write_only: bool

    def chosen(self, cases: Mapping[str, Case]) -> Iterator[tuple[str, Case]]:
        for name, case in cases.items():
            if not self.only or any(text in name for text in self.only):
                yield name, case

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def write(self, name: str, source: str) -> Path:
        path = self.folder / f"{name}.py"
        path.write_text(source, encoding="utf-8")
        return path

    def write_rounds(self, name: str, workload: Workload, rounds: int, suffix: str = "") -> Path:
        return self.write(f"bm_{name}{suffix}", workloads.script(name, rounds, workload))

    def rounds(self, name: str, workload: Workload, python: Argument | None = None) -> int:
        """How many rounds take plain Python `scale` seconds."""

        def time_rounds(rounds: int) -> float:
            script = self.write_rounds(name, workload, rounds)
            return self.run(Command([python or self.python, script])).wall

        start_up, rounds = min(time_rounds(0), time_rounds(0)), 1
        while (spent := time_rounds(rounds) - start_up) < CALIBRATION_SECONDS:
            rounds *= 3
        return max(1, round(rounds * self.scale / spent))

    def calibrated(self, name: str, workload: Workload, python: Argument | None = None) -> Path:
        return self.write_rounds(name, workload, self.rounds(name, workload, python))

    def recorded(self, program: Program) -> Command:
        # The bound is so large that no run drops steps, which would make its trace look small.
        options: list[Argument] = ["-q", "--max-size", "1T", "-o", program.trace]
        options += ["--python", program.python, *program.selection]
        arguments = [self.ttd, "record", *options, program.script, *program.arguments]
        return Command(arguments, program.environment, program.status, program.trace)

    def with_baseline(self, program: Program, baseline: str) -> Command:
        """The program under one of the mechanisms of `baselines.c`."""
        module = self.folder / baseline / "sitecustomize.so"
        if not module.exists():
            module.parent.mkdir(exist_ok=True)
            ask = "import sysconfig; print(sysconfig.get_path('include'), end='')"
            flags = ["-O2", "-shared", "-fPIC", f"-I{output_of(self.python, '-c', ask)}"]
            output_of("cc", *flags, f"-D{baseline}", HERE / "baselines.c", "-o", module)
        return program.plain(PYTHONPATH=str(module.parent))

    def run(self, command: Command) -> Cost:
        return measure(command, self.folder)

    def compare(self, *commands: Command, repeats: int | None = None) -> list[Cost]:
        """The median cost of each. They take turns, so that a busy spell hits them alike.

        With `write_only`, it prints the commands and gives no costs.
        """
        if self.write_only:
            print(*commands, sep="\n")
            return []
        turns = [list(map(self.run, commands)) for _ in range(repeats or self.repeats)]
        return list(map(median, zip(*turns, strict=True)))

    def steps(self, program: Program) -> int:
        """How many steps its trace has. It fails unless that holds the whole run."""
        info = json.loads(output_of(self.ttd, "info", "--json", program.trace))
        if not info["complete"] or info["first_step"] or not info["steps"]:
            raise SystemExit(f"{program.trace} does not hold the whole run: {info}")
        return sum(process["steps"] for process in info["processes"])
