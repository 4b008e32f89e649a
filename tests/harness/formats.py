"""What a kept trace must read as, in every later release."""

from pathlib import Path
from typing import Any

from harness.driver import json_lines, output_of

QUESTIONS = ["where", "list 1, 99", "dis", "output", "marks", "exceptions"]


def reading(binary: Path, trace: Path) -> list[Any]:
    """Its summary; then for each process every step with its values, and what steps leave out."""
    rows = json_lines(output_of(binary, "info", "--json", trace))
    for process in (str(it["process"]) for it in rows[0]["processes"] if it["steps"]):
        steps = json_lines(output_of(binary, "dump", "--values", "--process", process, trace))
        for step, earlier in reversed(list(zip(steps[1:], steps, strict=False))):
            # They are most of each row.
            if step["globals"] == earlier["globals"]:
                step["globals"] = "as before"
        rows += steps
        questions = [part for question in QUESTIONS for part in ("-c", question)]
        rows += json_lines(
            output_of(binary, "replay", "--json", "--process", process, trace, *questions)
        )
    return rows
