"""Control signals by the paper's measures: RMSE, and the share of errors within each tolerance."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from drivecap_ros.drive.types import Series
from drivecap_ros.training.scores.table import Cells, Table

TOLERANCES = 0.1, 0.5, 1, 5, 10
UNITS = {"speed": "m/s", "course": "degrees"}


def rmse(errors: Series) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def measures(guess: Series | float, truth: Series) -> list[float]:
    """RMSE, then a percentage for each tolerance, pooled over all the values that `truth` has."""
    errors = np.abs(guess - truth)[np.isfinite(truth)]
    return [rmse(errors), *(100 * float(np.mean(errors < tolerance)) for tolerance in TOLERANCES)]


def signal_tables(title: str, signals: Mapping[str, Mapping[str, list[float]]]) -> list[Table]:
    """From the `measures` of each signal and then each system: one table of RMSE, and one for each signal."""
    errors: dict[str, Cells] = {}
    tables = [Table(title, errors)]
    for name, systems in signals.items():
        within: dict[str, Cells] = {}
        for system, (error, *shares) in systems.items():
            errors.setdefault(system, {})[f"{name}, {UNITS[name]}"] = error
            within[system] = {f"{limit:g}": share for limit, share in zip(TOLERANCES, shares, strict=True)}
        tables.append(Table(f"Tolerant accuracy of {name}: % within so many {UNITS[name]}", within))
    return tables if signals else []
