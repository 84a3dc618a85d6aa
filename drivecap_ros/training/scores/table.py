"""Scores as a table that prints as text and as JSON."""

from __future__ import annotations

from dataclasses import dataclass

from tabulate import tabulate


@dataclass(frozen=True)
class Table:
    title: str
    rows: dict[str, dict[str, float | None]]
    """Row name, then column name. None is a score with nothing to count."""

    def __str__(self) -> str:
        rows = [{"": name, **cells} for name, cells in self.rows.items()]
        return f"{self.title}\n{tabulate(rows, 'keys', floatfmt='.4g', missingval='-')}"
