"""The unit of a column that names none, where the table's own values leave only one."""

from __future__ import annotations

import numpy as np

from drivecap_ros.drive.types import Series
from drivecap_ros.sources.columns import Quantity, unit_scale

_USUAL_SPEEDS = {name: unit_scale(name, Quantity.SPEED) for name in ("m/s", "km/h", "mph")}
_ALL_SPEEDS = _USUAL_SPEEDS | {"knots": unit_scale("knots", Quantity.SPEED)}
_AGREEMENT = 0.06  # mph and knots, the closest pair, are 15% apart
_CLEARLY_MOVING = 2.0
# What a road car cannot do.
_TOP_SPEED = 70.0
_GRIP = 11.0  # m/s^2, along the road or across it
_TIGHTEST_RADIUS = 3.3
_TURN_SECONDS = 3


def speed_unit_by_track(speed: Series, measured: Series) -> str | None:
    """The unit in which `speed` agrees with what positions give, in m/s, for the same rows."""
    moving = (measured > _CLEARLY_MOVING) & (abs(speed) > 0)
    if moving.sum() < 2:
        return None
    ratios = measured[moving] / abs(speed[moving])
    typical = np.median(ratios)
    if np.median(abs(ratios / typical - 1)) > 0.2:  # these were not positions
        return None
    return next((name for name, scale in _ALL_SPEEDS.items() if abs(typical / scale - 1) < _AGREEMENT), None)


def possible_speed_units(t: Series, speed: Series, heading: Series) -> list[str]:
    """Those of m/s, km/h and mph in which a car could have driven this. `heading` is in radians."""
    pace, turn = _by_second(t, speed, heading)
    if not (top := np.nanmax(abs(speed))):
        return ["m/s"]  # standing is the same in all
    push = max(_sustained(np.diff(pace)), _sustained(pace * turn))
    radius = np.inf
    if len(turn) >= _TURN_SECONDS:
        paces, turns = (np.lib.stride_tricks.sliding_window_view(v, _TURN_SECONDS) for v in (abs(pace), turn))
        # A steady turn at a steady pace, because a receiver's course is noise at a crawl and lags after it.
        steady = (abs(turns.sum(1)) > 0.8) & (abs(turns - turns.mean(1, keepdims=True)).max(1) < 0.15)
        steady &= (paces.min(1) > 2) & (paces.min(1) > 0.6 * paces.max(1))
        radius = np.min(paces[steady].sum(1) / abs(turns[steady].sum(1)), initial=np.inf)
    return [
        name
        for name, scale in _USUAL_SPEEDS.items()
        if top * scale <= _TOP_SPEED and push * scale <= _GRIP and radius * scale >= _TIGHTEST_RADIUS
    ]


def could_be_radians(t: Series, speed: Series, angle: Series) -> bool:
    """Whether a car at these speeds, in m/s, could have turned through these angles in radians."""
    pace, turn = _by_second(t, speed, angle)
    return _sustained(pace * turn) <= _GRIP


def _by_second(t: Series, speed: Series, heading: Series) -> tuple[Series, Series]:
    """Speed, and the angle turned through, for whole seconds that have rows."""
    seconds = np.unique(np.floor(t))
    measured, headed = ~np.isnan(speed), ~np.isnan(heading)
    pace = np.interp(seconds + 0.5, t[measured], speed[measured])
    if not headed.any():
        return pace, np.zeros(len(pace))
    before, after = (np.interp(at, t[headed], np.unwrap(heading[headed])) for at in (seconds, seconds + 1))
    return pace, after - before


def _sustained(values: Series) -> float:
    """The greatest size that two neighbours of one sign both reach. One bad reading does not count."""
    alike = values[1:] * values[:-1] > 0
    return float(np.minimum(abs(values[1:]), abs(values[:-1]))[alike].max(initial=0))
