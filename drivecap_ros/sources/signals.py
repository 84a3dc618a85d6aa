"""Signal tables: time, speed and, if measured, course, yaw or yaw rate."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import MotionSample, Series
from drivecap_ros.sources.columns import Column, Quantity, find_column
from drivecap_ros.sources.table import Table, read_table

_log = logging.getLogger(__name__)

_EPOCH_SECONDS = 5e8, 5e9  # the years 1985 to 2128
_TOP_SPEED = 120.0
_TOP_UNSTATED_SPEED = 60.0  # above this, a column with no unit is more likely in km/h
_TOP_YAW_RATE = 10.0
_STANDING_SPEED = 0.3
_FULL_TURN = 2 * math.pi + 0.01


@dataclass(frozen=True)
class Signals:
    samples: list[MotionSample]
    """In rising time."""
    clock_start: float | None
    """If the table gives dates or times of day: that of its first row, from which the samples count."""


def read_signals(path: str | Path) -> list[MotionSample]:
    return load_signals(path).samples


def load_signals(path: str | Path) -> Signals:
    assumptions: list[str] = []
    try:
        signals = _signals(read_table(Path(path)), assumptions)
    except DrivecapError as error:
        raise DrivecapError(f"{path}: {error}") from None
    except OSError as error:
        raise DrivecapError(f"{path}: {error.strerror}") from None
    if assumptions:
        _log.warning("%s: the header does not say, so %s", path, " and ".join(assumptions))
    return signals


def _signals(table: Table, assumptions: list[str]) -> Signals:
    columns = {quantity: find_column(table.titles, quantity) for quantity in Quantity}
    time_column, speed_column = columns[Quantity.TIME], columns[Quantity.SPEED]
    if time_column is None or speed_column is None:
        raise DrivecapError(f"no time and speed in the header {table.titles}")
    t, on_clock = _times(table, time_column)
    speed = _speeds(table, speed_column, assumptions)
    yaw_rate = heading = np.full(len(t), math.nan)
    if column := columns[Quantity.YAW_RATE]:
        yaw_rate = _yaw_rates(table, column, assumptions)
    if column := columns[Quantity.COURSE]:
        heading = math.pi / 2 - _courses(table, column, assumptions)
        heading[np.abs(speed) < _STANDING_SPEED] = math.nan  # a standing receiver reports noise, or 0
    elif column := columns[Quantity.YAW]:
        heading = _yaws(table, column, assumptions)

    t, values = _one_row_for_each_time(table, t, np.stack([speed, yaw_rate, heading], axis=1))
    measured = t[~np.isnan(values[:, 0])]
    if len(measured) < 2:
        raise DrivecapError("fewer than two rows have both a time and a valid speed")
    if (step := np.median(np.diff(measured))) > STALE_SECONDS:
        hint = (
            ""
            if time_column.scale or on_clock
            else f"; if that is not seconds, write '{time_column.title} (ms)'"
        )
        raise DrivecapError(f"speeds are {step:g} s apart, and at most {STALE_SECONDS:g} s is of use{hint}")
    start = float(t[0]) if on_clock else None
    samples = [
        MotionSample(round(time - (start or 0), 6), *(None if math.isnan(value) else value for value in row))
        for time, row in zip(t.tolist(), values.tolist(), strict=True)
    ]
    return Signals(samples, start)


def _times(table: Table, column: Column) -> tuple[Series, bool]:
    """Seconds, and whether they are a clock's rather than the recording's own."""
    if any(":" in cell for cell in table.cells(column)):
        t = table.clock_times(column)
        return t, bool(np.nanmin(t) >= 60)
    t = table.numbers(column)
    if np.isnan(t).all():
        raise DrivecapError(f"the column {column.title!r} is empty")
    first = np.nanmin(t)
    for scale in [column.scale] if column.scale else [1, 1e-3, 1e-6, 1e-9]:
        if _EPOCH_SECONDS[0] < first * scale < _EPOCH_SECONDS[1]:
            return t * scale, True
    if column.scale is None and 30_000 < first < 80_000 and np.nanmax(t) - first < 1:
        raise table.fault(
            column, int(np.nanargmin(t)), "looks like a spreadsheet's day number; save it as a time"
        )
    return t * (column.scale or 1), False


def _speeds(table: Table, column: Column, assumptions: list[str]) -> Series:
    speed = _without_invalid(table.numbers(column)) * (column.scale or 1)
    if column.scale is None:
        assumptions.append(f"{column.title!r} is read as m/s")
        _check_size(
            table, column, speed, _TOP_UNSTATED_SPEED, "is too fast for m/s; add a unit such as (km/h)"
        )
    _check_size(table, column, speed, _TOP_SPEED, "is too fast for a car")
    return speed


def _yaw_rates(table: Table, column: Column, assumptions: list[str]) -> Series:
    rate = table.numbers(column) * (column.scale or 1)
    if column.scale is None:
        assumptions.append(f"{column.title!r} is read as rad/s")
        _check_size(table, column, rate, 2.0, "is too fast for rad/s; add a unit such as (deg/s)")
    _check_size(table, column, rate, _TOP_YAW_RATE, "is too fast for a car")
    return rate


def _courses(table: Table, column: Column, assumptions: list[str]) -> Series:
    course = _without_invalid(table.numbers(column))
    if column.scale == 1 and "heading" in column.title.lower():  # in robotics that is often a yaw
        assumptions.append(f"{column.title!r} is read as clockwise (if it is not, name it yaw)")
    if column.scale is not None:
        return course * column.scale
    valid = course[~np.isnan(course)]
    if valid.size and np.abs(valid).max() < _FULL_TURN and np.ptp(valid) > 0.2:
        raise DrivecapError(f"the column {column.title!r} may be in degrees or radians; add (deg) or (rad)")
    assumptions.append(f"{column.title!r} is read as degrees clockwise")
    return np.radians(course)


def _yaws(table: Table, column: Column, assumptions: list[str]) -> Series:
    yaw = table.numbers(column) * (column.scale or 1)
    if column.scale is None:
        assumptions.append(f"{column.title!r} is read as radians anticlockwise")
        _check_size(table, column, yaw, _FULL_TURN, "may be in degrees or radians; add (deg) or (rad)")
    return yaw


def _without_invalid(values: Series) -> Series:
    """Phones write -1 for "no fix". It is a true value only among other negative ones."""
    invalid = values == -1
    return values if (values[~invalid] < 0).any() else np.where(invalid, math.nan, values)


def _check_size(table: Table, column: Column, values: Series, most: float, fault: str) -> None:
    if (beyond := np.abs(values) > most).any():
        raise table.fault(column, int(beyond.argmax()), fault)


def _one_row_for_each_time(table: Table, t: Series, values: Series) -> tuple[Series, Series]:
    """Sorted rows. Neighbours may share a time, as when it is rounded; distant rows must then agree."""
    order = np.argsort(t, kind="stable")[: np.count_nonzero(~np.isnan(t))]
    t, values = t[order], values[order]
    repeated = np.diff(t) == 0
    clash = repeated & (np.diff(order) > 1) & (np.abs(np.diff(values, axis=0)) > 0).any(axis=1)
    if clash.any():
        first, second = (table.lines[row] for row in order[clash.argmax() :][:2])
        raise DrivecapError(
            f"lines {first} and {second} give different values for one time; is it two drives?"
        )
    for index in np.flatnonzero(repeated)[::-1]:
        values[index] = np.where(np.isnan(values[index]), values[index + 1], values[index])
    keep = np.concatenate([[True], ~repeated])
    return t[keep], values[keep]
