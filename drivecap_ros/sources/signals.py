"""Signal tables and GPX tracks: time, speed and, if measured, course, yaw or yaw rate."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError, naming
from drivecap_ros.drive.types import MotionSample, Series
from drivecap_ros.sources.columns import Column, Quantity, find_column, unit_scale
from drivecap_ros.sources.positions import MOVING_SPEED, Plane, in_metres, velocities
from drivecap_ros.sources.table import Layout, read_table
from drivecap_ros.sources.times import TimedRows
from drivecap_ros.sources.units import could_be_radians, possible_speed_units, speed_unit_by_track

_log = logging.getLogger(__name__)

SIGNALS = Layout([(Quantity.TIME,), (Quantity.SPEED, Quantity.LATITUDE)], "t,speed_mps,course_deg")
# Loggers that keep these names of iOS and Android also keep their unit, which is m/s.
_PHONE_TITLES = {"speedAccuracy", "horizontalAccuracy", "speedAccuracyMetersPerSecond"}
_TOP_SPEED = 120.0
_TOP_YAW_RATE = 10.0
_STANDING_SPEED = 0.3
_FULL_TURN = 2 * math.pi + 0.01
_WHICH_ANGLE = "may be in degrees or radians; add (deg) or (rad)"


@dataclass(frozen=True)
class Signals:
    t: Series
    """Rising."""
    values: Series
    """(rows, 3): speed, yaw rate and heading, with NaN for what is not measured."""
    clock_start: float | None
    """If the table gives dates or times of day: that of its first row, from which `t` counts."""

    def __iter__(self) -> Iterator[MotionSample]:
        for t, row in zip(self.t, self.values, strict=True):
            yield MotionSample(float(t), *[None if math.isnan(value) else value for value in row.tolist()])


def read_signals(path: str | Path, speed_unit: str | None = None) -> list[MotionSample]:
    return list(load_signals(path, speed_unit))


def load_signals(path: str | Path, speed_unit: str | None = None) -> Signals:
    """`speed_unit` is for a speed column that names none."""
    remarks: list[str] = []
    with naming(path):
        if Path(path).suffix.lower() == ".gpx":
            from drivecap_ros.sources.gpx import read_gpx

            signals = _signals(TimedRows(read_gpx(Path(path))), None, "m/s", [])
        else:
            table = read_table(Path(path), SIGNALS)
            usual_unit = None if _PHONE_TITLES.isdisjoint(table.titles) else "m/s"
            signals = _signals(TimedRows(table), speed_unit, usual_unit, remarks)
    if remarks:
        _log.warning("%s: the header does not say, so %s", path, " and ".join(remarks))
    return signals


def _signals(rows: TimedRows, speed_unit: str | None, usual_unit: str | None, remarks: list[str]) -> Signals:
    pace, turning = (find_column(rows.titles, quantity) for quantity in (Quantity.SPEED, Quantity.YAW_RATE))
    _check_spacing(rows, rows.t)
    heading, unsure = _headings(rows, remarks)
    speed = rows.values(pace, invalid=-1)
    if pace is None or np.isnan(speed).all():
        speed = abs(_velocities(rows, Quantity.LONGITUDE, Quantity.LATITUDE))
    else:
        if pace.scale is None and speed_unit is None:
            speed_unit = _speed_unit(rows, pace, speed, heading + (math.nan if unsure else 0), usual_unit)
            remarks.insert(0, f"{pace.title!r} is read as {speed_unit}, as the rest of the table shows")
        speed *= pace.scale or unit_scale(speed_unit or "", Quantity.SPEED)
        rows.check(pace, abs(speed) > _TOP_SPEED, "is too fast for a car")
    _check_spacing(rows, rows.t[~np.isnan(speed)])
    if unsure and not could_be_radians(rows.t, speed, heading):
        raise DrivecapError(f"the column {unsure.title!r} {_WHICH_ANGLE}")

    yaw_rate = _yaw_rates(rows, turning, speed, remarks)
    if np.isnan(heading).all() and np.isnan(yaw_rate).all():
        velocity = _velocities(rows, Quantity.LONGITUDE, Quantity.LATITUDE)
        agreed = (speed > MOVING_SPEED) & (abs(abs(velocity) - speed) < 0.3 * speed)
        heading = np.where(agreed, np.angle(velocity), math.nan)
    elif find_column(rows.titles, Quantity.COURSE):
        heading[abs(speed) < _STANDING_SPEED] = math.nan  # a standing receiver reports noise, or 0
    return Signals(rows.t, np.stack([speed, yaw_rate, heading], axis=1), rows.clock_start)


def _check_spacing(rows: TimedRows, t: Series) -> None:
    if len(t) < 2:
        raise DrivecapError("fewer than two rows have both a time and a valid speed or position")
    if (step := np.median(np.diff(t))) > STALE_SECONDS:
        stated = rows.clock.scale or rows.clock_start is not None
        hint = "" if stated else f"; if that is not seconds, write '{rows.clock.title} (ms)'"
        raise DrivecapError(f"speeds are {step:g} s apart, and at most {STALE_SECONDS:g} s is of use{hint}")


def _speed_unit(rows: TimedRows, column: Column, speed: Series, heading: Series, usual: str | None) -> str:
    for axes in (Quantity.LONGITUDE, Quantity.LATITUDE), (Quantity.X, Quantity.Y):
        if unit := speed_unit_by_track(speed, abs(_velocities(rows, *axes))):
            return unit
    possible = [usual] if usual else possible_speed_units(rows.t, speed, heading)
    if len(possible) == 1:
        return possible[0]
    raise DrivecapError(
        f"the column {column.title!r} names no unit, and its values do not show which; rename it "
        "speed_mps, speed_kmh or speed_mph, or give --speed-unit m/s, km/h or mph"
    )


def _velocities(rows: TimedRows, east: Quantity, north: Quantity) -> Plane:
    """All NaN if the table has no positions that can be read, for most tables need none."""
    try:
        x, y = (rows.values(find_column(rows.titles, quantity)) for quantity in (east, north))
    except DrivecapError:
        if find_column(rows.titles, Quantity.SPEED) is None:
            raise
        x = y = rows.values(None)
    return velocities(rows.t, x + 1j * y if east is Quantity.X else in_metres(y, x))


def _headings(rows: TimedRows, remarks: list[str]) -> tuple[Series, Column | None]:
    """Radians anticlockwise from east, and the column if it is only by custom that it holds radians."""
    if column := find_column(rows.titles, Quantity.COURSE):
        course = rows.values(column, invalid=-1)
        if column.scale == 1 and "heading" in column.title.lower():  # in robotics that is often a yaw
            remarks.append(f"{column.title!r} is read as clockwise (if it is not, name it yaw)")
        if column.scale is None and (valid := course[~np.isnan(course)]).size:
            if abs(valid).max() < _FULL_TURN and np.ptp(valid) > 0.2:
                raise DrivecapError(f"the column {column.title!r} {_WHICH_ANGLE}")
            remarks.append(f"{column.title!r} is read as degrees clockwise")
        return math.pi / 2 - course * (column.scale or math.pi / 180), None
    column = find_column(rows.titles, Quantity.YAW)
    yaw = rows.values(column)
    if column is None or column.scale:
        return yaw * (column.scale if column and column.scale else 1), None
    rows.check(column, abs(yaw) > _FULL_TURN, _WHICH_ANGLE)
    remarks.append(f"{column.title!r} is read as radians anticlockwise")
    return yaw, column


def _yaw_rates(rows: TimedRows, column: Column | None, speed: Series, remarks: list[str]) -> Series:
    rate = rows.values(column)
    if column is None:
        return rate
    if column.scale is None:
        remarks.append(f"{column.title!r} is read as rad/s")
        beyond_grip = abs(rate * speed) > 15
        rows.check(column, (abs(rate) > 2) | beyond_grip, "is too fast for rad/s; add a unit such as (deg/s)")
    rate *= column.scale or 1
    rows.check(column, abs(rate) > _TOP_YAW_RATE, "is too fast for a car")
    return rate
