"""A table's column of times: plain numbers, a stopwatch's readings, times of day, dates or Unix times."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from datetime import date

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Series
from drivecap_ros.sources.columns import Column, Quantity, find_column
from drivecap_ros.sources.table import MISSING, Table

DAY = 86_400
_EPOCH_SECONDS = 5e8, 5e9  # the years 1985 to 2128
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)[T_ ]?(\d\d)(\d\d)(\d\d)(?!\d)")
_SECONDS = re.compile(r"\d+(?:[.,]\d+)?")
_CLOCK = re.compile(
    r"(?:(?:(?P<iso>\d{4}[-/.]\d\d?[-/.]\d\d?)|[^:]{0,40}?\d)(?:T| |, |_) ?)?"
    r"(?P<clock>\d{1,4}:\d\d(?::\d\d)?(?:[.,]\d+)?)\s*(?P<half>[AP]M)?\s*"
    r"(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?: \d{4})?",
    re.IGNORECASE,
)


class TimedRows:
    """A table's rows in rising time, one for each time."""

    def __init__(self, table: Table) -> None:
        self._table, self.titles = table, table.titles
        if (clock := find_column(table.titles, Quantity.TIME)) is None:
            raise DrivecapError(f"no time in the header {table.titles}")
        self.clock = clock
        t = read_times(table, clock)
        self._order = np.argsort(t, kind="stable")[: np.count_nonzero(~np.isnan(t))]
        t = t[self._order]
        self._new = np.diff(t, prepend=-math.inf) > 0
        on_clock = is_date(t[0]) or (t[0] >= 60 and has_colons(table, clock))
        self.clock_start = float(t[0]) if on_clock else None
        """The date or the time of day from which `t` counts, if the table gives one."""
        self.t = (t[self._new] - (self.clock_start or 0)).round(6)

    def values(self, column: Column | None, invalid: float | None = None) -> Series:
        """The first value at each time, or NaN. Rows that share a time must be neighbours, or agree.

        Phones write -1 for "no fix". That is `invalid` unless the column has other negative values.
        """
        merged = np.full(len(self.t), math.nan)
        if column is None:
            return merged
        values = self._table.numbers(column)[self._order]
        if invalid is not None and not ((values < 0) & (values != invalid)).any():
            values[values == invalid] = math.nan
        clash = ~self._new[1:] & (np.diff(self._order) > 1) & (abs(np.diff(values)) > 0)
        if clash.any():
            first, second = (self._table.lines[row] for row in self._order[clash.argmax() :][:2])
            raise DrivecapError(
                f"{self._table.row_name}s {first} and {second} give different values for one time; "
                "is it two drives?"
            )
        given = ~np.isnan(values)
        times, firsts = np.unique((np.cumsum(self._new) - 1)[given], return_index=True)
        merged[times] = values[given][firsts]
        return merged

    def check(self, column: Column, faulty: NDArray[np.bool_], fault: str) -> None:
        if faulty.any():
            raise self._table.fault(column, self._order[self._new][faulty.argmax()], fault)


def is_date(seconds: float) -> bool:
    """Whether a time counts from 1970."""
    return _EPOCH_SECONDS[0] < seconds < _EPOCH_SECONDS[1]


def epoch_scale(number: float) -> float | None:
    """What turns a Unix time of any resolution into seconds, if the number is one."""
    return next((scale for scale in (1, 1e-3, 1e-6, 1e-9) if is_date(number * scale)), None)


def into_clock(stamp: float, first: float) -> float:
    """How long after `first`, a date or a time of day in UTC, a Unix time is."""
    return stamp - first if is_date(first) else math.remainder(stamp - first, DAY)


def has_colons(table: Table, column: Column) -> bool:
    return ":" in "".join(table.cells(column))


def read_times(table: Table, column: Column) -> Series:
    """Seconds, or NaN if missing. Dates count from 1970, and times of day from the first midnight."""
    colons = has_colons(table, column) or _COMPACT.match(table.cells(column)[0])
    t = _clock_times(table, column) if colons else table.numbers(column)
    if np.isnan(t).all():
        raise DrivecapError(f"the column {column.title!r} is empty")
    if colons:
        return t
    first, last = float(np.nanmin(t)), float(np.nanmax(t))
    scale = column.scale or epoch_scale(last)
    if scale is None and 30_000 < first < 80_000 and last - first < 1:
        raise table.fault(
            column, int(np.nanargmin(t)), "looks like a spreadsheet's day number; save it as a time"
        )
    if scale and epoch_scale(last) not in (None, scale) and 0 < (last - first) * scale < len(t) * 5e-4:
        raise table.fault(column, int(np.nanargmax(t)), "looks like a Unix time in another unit")
    if is_date(last * (scale or 1)):
        t[t == 0] = math.nan  # a receiver that does not know the time yet
    return t * (scale or 1)


def clock_seconds(text: str) -> float:
    """A date, a time of day or a stopwatch's reading. Raises ValueError for anything else."""
    if (match := _CLOCK.fullmatch(text)) is None:
        raise ValueError(text)
    parts = [float(part) for part in match["clock"].replace(",", ".").split(":")]
    if max(parts[1:]) >= 61:
        raise ValueError(text)
    if len(parts) == 2:  # after a date these are hours and minutes; alone, a stopwatch's reading
        parts = [*parts, 0] if match.start("clock") or match["half"] else [0, *parts]
    hours, minutes, seconds = parts
    if match["half"]:
        hours = hours % 12 + (12 if match["half"].upper() == "PM" else 0)
    total = hours * 3600 + minutes * 60 + seconds
    if match["sign"]:
        total -= int(f"{match['sign']}1") * (int(match["hours"]) * 3600 + int(match["minutes"] or 0) * 60)
    if match["iso"]:
        total += (date(*map(int, re.split(r"\D", match["iso"]))) - date(1970, 1, 1)).days * DAY
    return total


def _clock_times(table: Table, column: Column) -> Series:
    cells = table.cells(column)
    if _COMPACT.match(cells[0]):
        cells = [_COMPACT.sub(r"\1-\2-\3T\4:\5:\6", cell, count=1) for cell in cells]
    zone = _PLAIN_ISO.sub("", cells[0])
    plain = [cell.removesuffix(zone) if cell.endswith(zone) else "" for cell in cells]
    if all(map(_PLAIN_ISO.fullmatch, plain)):
        with suppress(ValueError):  # the loop below names the line
            midnight = clock_seconds(f"1970-01-01T00:00:00{zone}")
            return np.array(plain, "datetime64[us]").astype(np.int64) / 1e6 + midnight
    times = np.full(len(cells), math.nan)
    for index, cell in enumerate(cells):
        try:
            times[index] = clock_seconds(cell)
        except ValueError:
            if _SECONDS.fullmatch(cell):  # people write 55, then 1:05
                times[index] = float(cell.replace(",", "."))
            elif not MISSING.fullmatch(cell):
                fault = "is not a time such as 1:03.5 or 2024-05-01T12:00:03.5"
                raise table.fault(column, index, fault) from None
    known = times[~np.isnan(times)]
    if known.size and is_date(known.max()) and not is_date(known.min()):
        raise table.fault(column, int(np.nanargmin(times)), "has no date like those of the other rows")
    if known.size and known.max() < 2 * DAY and np.ptp(known) > DAY / 2:
        times[times < DAY / 2] += DAY  # the drive crosses midnight
    return times
