#!/usr/bin/env python3
"""Record real test suites, and list every distinct string that redaction changed, and where.

Read the lists: of all distinct strings, under 1 in 1,000 may be hidden wrongly.
"""

import argparse
import json
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import TARGET, interpreters, sdists, stored_texts, suites
from harness.driver import json_lines, output_of
from harness.stored_texts import Pair, Step
from harness.unredacted import recording_behind

LABEL = re.compile(rb"<redacted[^>]*>")
CONTEXT = 60
MOST_ROWS = 200
MOST_HOLDERS = 4


def ask(binary: Path, trace: Path, process: int, requests: list[dict]) -> list[dict]:
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    command = [binary, "replay", "--json", "--process", str(process), trace]
    return json_lines(output_of(*command, stdin=lines))


def site(row: dict) -> str:
    return f"{Path(row['file']).name}:{row['line']} {row['function']}"


def sites(binary: Path, trace: Path, steps: set[Step]) -> dict[Step, str]:
    found = {}
    for process in {step.process for step in steps}:
        own = [step for step in steps if step.process == process]
        requests = [{"request": "steps", "steps": [step.number]} for step in own]
        for step, reply in zip(own, ask(binary, trace, process, requests), strict=True):
            found[step] = f"step {step.number}, {site(reply['sites'][0])}"
    return found


def holders(binary: Path, trace: Path, firsts: dict[bytes, Step]) -> dict[bytes, list[str]]:
    """The first few variables and objects that held each label, which say why it was hidden."""
    found = {}
    for process in {step.process for step in firsts.values()}:
        own = {label: step.number for label, step in firsts.items() if step.process == process}
        requests = [
            {"request": "rows", "of": {"find": label.decode()}, "step": step, "up": 0}
            | {"from": max(step - 1, 0), "skip": 0, "limit": MOST_ROWS}
            for label, step in own.items()
        ]
        for label, reply in zip(own, ask(binary, trace, process, requests), strict=True):
            rows = {row["holder"]: row for row in reversed(reply["rows"])}
            rows = sorted(rows.values(), key=lambda row: row["step"])[:MOST_HOLDERS]
            found[label] = [
                f"{row['holder']} at {site(row)}: {(row.get('source') or '').strip()[:CONTEXT]}"
                for row in rows
            ]
    return found


def shown(text: bytes, start: int = 0) -> str:
    """On one line, from a little before `start`."""
    start = max(0, start - CONTEXT)
    end = start + 3 * CONTEXT
    middle = repr(text[start:end].decode(errors="backslashreplace"))
    return "…" * (start > 0) + middle + "…" * (end < len(text))


def listing(binary: Path, trace: Path, changed: list[Pair]) -> Iterator[str]:
    """Each string once, under the first label in it, so that a secret's copies stand together."""
    groups, firsts = defaultdict(list), {}
    for pair in changed:
        label = next((it for it in LABEL.findall(pair.after) if it not in pair.before), b"no label")
        groups[label].append(pair)
        if isinstance(pair.place, Step) and label in pair.after:
            firsts.setdefault(label, pair.place)
    places = sites(binary, trace, {it.place for it in changed if isinstance(it.place, Step)})
    held = holders(binary, trace, firsts)
    for label, pairs in groups.items():
        yield f"\n{label.decode()}: {len(pairs)} changed"
        yield from (f"  held by {holder}" for holder in held.get(label, []))
        for pair in pairs:
            start = max(0, pair.after.find(label))
            follows = f", after {shown(pair.follows[:CONTEXT])}" if pair.follows else ""
            yield f"  {pair.part}: {places.get(pair.place, pair.place)}{follows}"
            yield f"    - {shown(pair.before, start)}"
            if pair.after != label:
                yield f"    + {shown(pair.after, start)}"


def report(binary: Path, recording: bytes, trace: Path) -> tuple[str, str]:
    """The counts, and the list."""
    texts, hidden, changed = defaultdict(set), defaultdict(set), {}
    for pair in stored_texts.pairs(recording, trace.read_bytes()):
        texts[pair.part].add(pair.before)
        if pair.before != pair.after:
            hidden[pair.part].add(pair.before)
            changed.setdefault(pair.before, pair)
    if json.loads(output_of(binary, "info", "--json", trace))["redacted"] and not changed:
        raise SystemExit(f"{trace} has labels, but its recording was not caught before redaction")
    count = len(set().union(*texts.values()))
    counts = [f"{len(changed):,} of {count:,} distinct strings changed"]
    counts += [f"  {part}: {len(hidden[part]):,} of {len(texts[part]):,}" for part in texts]
    return "\n".join(counts), "\n".join(listing(binary, trace, list(changed.values())))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--ttd", type=Path, default=TARGET / "release" / "ttd", help="default: the release build")
    add("--python", type=interpreters.require, help="default: the newest at hand")
    add("-k", action="append", help=f"part of a name: {', '.join(suites.NAMES)}; repeatable")
    options = parser.parse_args()
    options.names = [name for name in suites.NAMES if any(it in name for it in options.k or [""])]
    if not options.names:
        parser.error("-k matches no suite")
    if not options.ttd.exists():
        parser.error(f"{options.ttd} does not exist; run `cargo build --release`")
    return options


def main() -> None:
    options = parse_options()
    binary, python = options.ttd.resolve(), options.python or interpreters.newest_patches()[-1]
    for name in options.names:
        folder = sdists.FOLDER / f"redacted-{name}"
        shutil.rmtree(folder, ignore_errors=True)
        suite, trace = suites.Suite(name, python, folder), folder / "trace" / "suite.ttd"
        launcher = [binary, "record", "-q", "--max-size", "1T", "--python", suite.interpreter]
        with recording_behind(trace) as recording:
            _, outcome = suite.run([*launcher, "-o", trace])
        counts, listed = report(binary, bytes(recording), trace)
        (folder / "changed.txt").write_text(f"{counts}\n{listed}\n", encoding="utf-8")
        print(f"{name}, {len(outcome.tests):,} tests: {counts}", flush=True)
        print(f"  listed in {folder / 'changed.txt'}", flush=True)


if __name__ == "__main__":
    main()
