"""Motion and evidence as the arrays that the grounded model reads, in training and in use alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.types import Action, Control, Evidence, Kind, Motion, Series, Trend

MOTION_SECONDS = 5.0
FORECAST_OFFSETS = 0.5, 1.0, 1.5, 2.0

_LAGS = np.array([3.0, 2.0, 1.5, 1.0, 0.75, 0.5, 0.35, 0.2, 0.1, 0.0])
_RATE_SPANS = np.array([0.1, 0.2, 0.5, 1.0, 2.0, 3.0])
_WHOLE_READINGS = 7  # as many as a BDD-X segment has
_EVIDENCE_SLOTS = 5
_ACTIONS, _KINDS = list(Action), list(Kind)
# Whether someone is crossing only limits the wording, so the model is not told.
_TRENDS = {Trend.NONE: 0, Trend.CROSSING: 0, Trend.CHANGED: 1, Trend.CLOSING: 2, Trend.RECEDING: 3}
_MOTION_WIDTH = 18

TOKENS = 1 + len(_LAGS) + _EVIDENCE_SLOTS
TOKEN_FEATURES = 1 + _MOTION_WIDTH + len(_ACTIONS) + 1 + len(_KINDS) + len(set(_TRENDS.values()))
RATES = 6
"""Mean rates of change, over spans of several lengths, that end each query: for speed, then for heading."""
QUERY_FEATURES = 7 + 2 * RATES

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Features:
    """`tokens` is (TOKENS, TOKEN_FEATURES), with 1 in column 0 of the rows in use; `queries` is
    (offsets, QUERY_FEATURES). The model forecasts in `units` (offsets, 2) that follow how lively the
    motion is, so that a calm motorway is learnt as finely as a junction.
    """

    tokens: Floats
    queries: Floats
    offsets: tuple[float, ...]
    speed: float | None = None
    units: Series | None = None

    def control(self, forecast: Floats) -> Control | None:
        if self.speed is None or self.units is None:
            return None
        speed_change, heading_change = (forecast * self.units).T
        # Braking ends in a stop, not in reverse.
        limit = np.minimum if self.speed < -0.1 else np.maximum
        return Control(
            self.offsets,
            tuple(limit(self.speed + speed_change, 0.0).tolist()),
            tuple(heading_change.tolist()),
        )

    def target(self, speed: Series, heading_change: Series) -> Floats:
        """The forecast that `control` would turn into these values."""
        assert self.speed is not None and self.units is not None
        return (np.stack([speed - self.speed, heading_change], 1) / self.units).astype(np.float32)


def _readings(motion: Motion, whole: bool) -> tuple[Series, Series, Series]:
    """Age, speed and heading of a few real readings, oldest first. Interpolating would invent smoothness."""
    age = motion.t[-1] - motion.t
    wanted = np.linspace(age[0], 0, _WHOLE_READINGS) if whole else _LAGS
    picked = np.unique(np.abs(age[:, None] - wanted).argmin(0))
    heading = np.zeros(len(picked)) if motion.heading is None else motion.heading[picked] - motion.heading[-1]
    return age[picked], motion.speed[picked], heading


def _motion_rows(motion: Motion, whole: bool) -> tuple[Series, Series, float, float]:
    """One row for each reading, the mean rates, and the typical acceleration and yaw rate that scale both."""
    age, speed, heading = _readings(motion, whole)
    step = np.maximum(np.append(-np.diff(age), 0.0), 1e-3)
    since = np.maximum(age, 1e-3)
    acceleration = np.append(np.diff(speed), 0.0) / step, (speed[-1] - speed) / since
    yaw_rate = np.append(np.diff(heading), 0.0) / step, -heading / since
    recent = slice(-6, None)
    typical_acceleration = 0.4 + 0.5 * np.abs(acceleration[1][recent]).max()
    typical_yaw_rate = 0.1 / (1 + (speed[-1] / 8) ** 2) + np.abs(yaw_rate[1][recent]).max()
    columns = [
        age / (age + 1),
        np.log(age + 0.05) / 2,
        np.log(step + 0.05) / 2,
        age / max(age[0], 1e-3),
        age == 0,
        np.full(len(age), motion.heading is not None),
        speed / 10,
        np.tanh(speed),
        np.tanh(speed / 4),
        np.arcsinh(speed - speed[-1]) / 2,
        *(np.arcsinh(value) for value in acceleration),
        *(value / typical_acceleration for value in acceleration),
        *(2 * value / typical_yaw_rate for value in yaw_rate),
        np.arcsinh(10 * yaw_rate[0]),
        np.arcsinh(3 * heading),
    ]
    spans = np.clip(np.linspace(0, age[0], RATES + 1)[1:] if whole else _RATE_SPANS, 1e-3, since[0])
    rates = [
        (values[-1] - np.interp(-spans, -age, values)) / spans / typical
        for values, typical in ((speed, typical_acceleration), (heading, typical_yaw_rate))
    ]
    rows = np.clip(np.stack(columns, 1), -5, 5)
    return rows, np.concatenate(rates), typical_acceleration, typical_yaw_rate


def features(
    t: float,
    motion: Motion | None,
    action: Action | None,
    evidence: Sequence[Evidence] = (),
    offsets: tuple[float, ...] = FORECAST_OFFSETS,
) -> Features:
    """The model's input at time `t`. An `action` of None asks about the whole of `motion`, not its end."""
    tokens = np.zeros((TOKENS, TOKEN_FEATURES), np.float32)
    used, measured, named, kind, trend = np.split(
        tokens, np.cumsum([1, _MOTION_WIDTH, len(_ACTIONS) + 1, len(_KINDS)]), axis=1
    )
    used[0] = named[0, -1 if action is None else _ACTIONS.index(action)] = 1
    for row, seen in enumerate(sorted(evidence, key=lambda e: -e.score)[:_EVIDENCE_SLOTS], 1 + len(_LAGS)):
        used[row] = kind[row, _KINDS.index(seen.kind)] = trend[row, _TRENDS[seen.trend]] = 1
    if motion is None:
        return Features(tokens, np.zeros((len(offsets), QUERY_FEATURES), np.float32), offsets)

    rows, rates, acceleration, yaw_rate = _motion_rows(motion, whole=action is None)
    used[1 : 1 + len(rows)] = 1
    measured[1 : 1 + len(rows)] = rows
    speed = float(motion.speed[-1])
    ahead = np.array(offsets) + (t - motion.t[-1])  # from the last reading, which may be a second old
    units = np.stack([acceleration * ahead / np.sqrt(1 + ahead / 3), yaw_rate * np.array(offsets)], 1)
    to_stop = np.tanh(speed / units[:, 0] / 3)
    context = [t - motion.t[-1], speed / 10, np.log(acceleration), np.log(yaw_rate * 10), *rates]
    queries = np.column_stack([np.log(ahead), np.tanh(ahead / 2), to_stop, np.tile(context, (len(ahead), 1))])
    return Features(tokens, queries.astype(np.float32), offsets, speed, units)
