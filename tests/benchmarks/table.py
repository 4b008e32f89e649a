"""A Markdown table, printed a row at a time."""

import statistics
from collections.abc import Mapping, Sequence

TITLE_WIDTH = 22


class Table:
    def __init__(self, title: str, columns: Mapping[str, str]) -> None:
        """`columns` gives each heading the format of its figures."""
        self.title, self.columns = title, columns
        self.rows: list[Sequence[float]] = []

    def add(self, title: str, *figures: float) -> None:
        if not self.rows:
            self._print(self.title, list(self.columns))
            self._print("-" * TITLE_WIDTH, ["-" * (len(name) - 1) + ":" for name in self.columns])
        self.rows.append(figures)
        self._print(title, list(map(format, figures, self.columns.values())))

    def add_mean(self) -> None:
        if len(self.rows) > 1:
            means = map(statistics.geometric_mean, zip(*self.rows, strict=True))
            self.add("**geometric mean**", *means)

    def _print(self, title: str, cells: Sequence[str]) -> None:
        padded = (cell.rjust(len(name)) for cell, name in zip(cells, self.columns, strict=True))
        print(f"| {title:{TITLE_WIDTH}} | {' | '.join(padded)} |", flush=True)
