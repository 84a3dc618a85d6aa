"""Scores as a table that prints as text and as JSON."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

Cells = dict[str, float | None]


@dataclass(frozen=True)
class Table:
    title: str
    rows: dict[str, Cells]
    """Row name, then column name. None is a score with nothing to count."""

    def __str__(self) -> str:
        rows = [  # rounded, because a BLEU of nothing is about 1e-10, or 1e-6 with some words right
            {"": name, **{column: score and round(score, 4) for column, score in cells.items()}}
            for name, cells in self.rows.items()
        ]
        return f"{self.title}\n{tabulate(rows, 'keys', floatfmt='.4g', missingval='-')}"


def percent(outcomes: Sequence[bool]) -> float | None:
    return 100 * sum(outcomes) / len(outcomes) if outcomes else None


def share(outcomes: Sequence[bool]) -> Cells:
    return {"count": sum(outcomes), "of": len(outcomes), "%": percent(outcomes)}


def shares(outcomes: Iterable[tuple[str, bool]]) -> dict[str, Cells]:
    """A row for each name."""
    by_name = defaultdict(list)
    for name, outcome in outcomes:
        by_name[name].append(outcome)
    return {name: share(group) for name, group in sorted(by_name.items())}
