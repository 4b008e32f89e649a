"""Records a program of plants, and lists what is wrong with its trace and its shared copy."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.driver import Argument, json_lines, output_of, run
from harness.planted import program
from harness.planted.plant import LABEL, Plant
from harness.records import decompressed

ANY_LABEL = re.compile(r"<redacted[^>]*>")
# Each piece of a secret is such a run, and the distinct runs are far quicker to search.
RUN = re.compile(rb"[\w+/=-]{8,}")


@dataclass(frozen=True)
class Fault:
    plant: Plant
    what: str
    file: str

    def __str__(self) -> str:
        plant = self.plant
        title = f"plant_{plant.number}, {plant.kind} ({'; '.join(plant.traits)})"
        return f"{title}: {self.file} {self.what}\n    " + str(plant).replace("\n", "\n    ")


def record(binary: Path, python: Argument, plants: Sequence[Plant], trace: Path, *options: str):
    done = run(
        *(binary, "record", "-q", "--python", python, "-o", trace, "--exclude", "library.py"),
        *(*options, "app.py", *(word for plant in plants for word in plant.arguments)),
        cwd=trace.parents[1],
        env={name: text for plant in plants for name, text in plant.environment.items()},
        stdin="".join(plant.typed for plant in plants),
        # Otherwise `getpass` would ask whoever runs the tests.
        has_terminal=False,
    )
    assert "ExceptionGroup: all plants have run" in done.stderr, done.stderr[-2000:]


def content(file: Path) -> bytes:
    if file.suffix != ".zip":
        return decompressed(file.read_bytes())
    with zipfile.ZipFile(file) as archive:
        return b"".join(decompressed(archive.read(name)) for name in archive.namelist())


def in_bytes(plants: Sequence[Plant], file: Path, is_redacted: bool) -> Iterator[Fault]:
    held = content(file)
    runs = b" ".join(set(RUN.findall(held)))
    for plant in plants:
        for pieces in plant.secrets:
            assert all(RUN.fullmatch(piece.encode()) for piece in pieces)
            found = [piece for piece in pieces if piece.encode() in runs]
            if found and is_redacted:
                yield Fault(plant, f"leaks {found[0]!r}", file.name)
            elif not found and not is_redacted:
                yield Fault(plant, f"never had {pieces[0]!r}", file.name)
        for text in plant.readable:
            if text.encode() not in held:
                yield Fault(plant, f"lacks {text!r}", file.name)


def in_answers(binary: Path, plants: Sequence[Plant], file: Path, is_redacted: bool):
    asked = [(plant, answer) for plant in plants for answer in plant.answers]
    questions = "".join(f"p {answer.expression}\n" for _, answer in asked)
    replies = json_lines(run(binary, "replay", "--json", file, stdin=questions).stdout)
    for (plant, answer), reply in zip(asked, replies, strict=True):
        shown = reply["message"] if reply["reply"] == "error" else reply["text"]
        wanted = answer.redacted if is_redacted else answer.true
        if ANY_LABEL.sub(LABEL, shown) != wanted:
            yield Fault(plant, f"shows {shown} for {answer.expression}, not {wanted}", file.name)


def faults(
    binary: Path, python: Argument, plants: Sequence[Plant], folder: Path, is_redacted: bool = True
) -> list[Fault]:
    """The first fault of each plant that has one. `folder` gets the program and its traces.

    Unless `is_redacted`, it records with `--no-redact`, and a secret that is missing is a fault.
    """
    program.write(plants, folder)
    trace, copy = folder / "traces" / "trace.ttd", folder / "traces" / "shared.zip"
    trace.parent.mkdir()
    record(binary, python, plants, trace, *([] if is_redacted else ["--no-redact"]))
    output_of(binary, "share", trace, "-o", copy)
    assert set(trace.parent.iterdir()) == {trace, copy}, "another file was left beside the trace"
    first: dict[Plant, Fault] = {}
    for file in (trace, copy):
        found = *in_bytes(plants, file, is_redacted), *in_answers(binary, plants, file, is_redacted)
        for fault in found:
            first.setdefault(fault.plant, fault)
    return sorted(first.values(), key=lambda fault: fault.plant.number)
