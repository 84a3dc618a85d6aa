"""The forecast on logs of speed and course, beside constant speed and constant yaw rate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from drivecap_ros.captioning.narrator import Narrator
from drivecap_ros.drive import kinematics
from drivecap_ros.drive.buffer import MotionBuffer
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Motion, MotionSample, Series
from drivecap_ros.model.features import FORECAST_OFFSETS, MOTION_SECONDS, features
from drivecap_ros.training.scores.signals import rmse
from drivecap_ros.training.scores.table import Table

_HORIZONS = np.array([1.0, 2.0])
_EVERY_SECONDS = 0.2
# How far back "the current yaw rate" looks is a choice. One baseline takes the last two readings; a harder
# one takes whichever of these spans turns out best on each log.
_YAW_RATE_SPANS = np.array([0.05, 0.2, 0.5, 1.0, 2.0])


def _errors(narrator: Narrator, name: str, samples: Sequence[MotionSample]) -> tuple[Series, ...]:
    """(moments, horizons) errors: our speed, constant speed, our heading, and both constant yaw rates."""
    buffer = MotionBuffer(MOTION_SECONDS)
    pasts: list[Motion] = []
    log: Motion | None = None
    for sample in samples:
        buffer.add(sample)
        if (past := buffer.until(sample.t)) is not None:
            log = kinematics.join(log, past)
            if not pasts or sample.t > pasts[-1].t[-1] + _EVERY_SECONDS - 1e-3:
                pasts.append(past)
    if log is None or log.heading is None or np.ptp(log.t) < _YAW_RATE_SPANS[-1] + _HORIZONS[-1] + 1:
        raise DrivecapError(f"{name}: a log needs at least 5 s of speed and course")
    pasts = [p for p in pasts if log.t[0] + _YAW_RATE_SPANS[-1] <= p.t[-1] <= log.t[-1] - _HORIZONS[-1]]

    columns = [FORECAST_OFFSETS.index(horizon) for horizon in _HORIZONS]
    controls = [narrator.encode(features(p.t[-1], p, kinematics.states(p)[-1].action)).control for p in pasts]
    ours = np.array([(c.speed, c.heading_change) for c in controls if c])[..., columns]
    now = np.array([past.t[-1] for past in pasts])[:, None]
    speed, heading = np.interp(now + _HORIZONS, log.t, log.speed), np.interp(now, log.t, log.heading)
    turned = np.interp(now + _HORIZONS, log.t, log.heading) - heading
    rates = (heading - np.interp(now - _YAW_RATE_SPANS, log.t, log.heading)) / _YAW_RATE_SPANS
    constant = rates[:, :, None] * _HORIZONS - turned[:, None]
    before = log.t[np.maximum(log.t.searchsorted(now - 1e-6) - 1, 0)]
    latest = (heading - np.interp(before, log.t, log.heading)) / (now - before)
    best = np.square(constant).mean(0).argmin(0)
    return (
        ours[:, 0] - speed,
        np.interp(now, log.t, log.speed) - speed,
        np.degrees(ours[:, 1] - turned),
        np.degrees(latest * _HORIZONS - turned),
        np.degrees(constant[:, best, np.arange(len(best))]),
    )


def score_forecasts(narrator: Narrator, logs: Mapping[str, Sequence[MotionSample]]) -> list[Table]:
    errors = {name: _errors(narrator, name, samples) for name, samples in logs.items()}
    if len(errors) > 1:
        errors["all logs"] = tuple(map(np.concatenate, zip(*errors.values(), strict=True)))
    columns = "speed, m/s", "constant speed", "heading, degrees", "constant yaw rate", "best in hindsight"
    rows: dict[str, dict[str, float | None]] = {
        f"{name} at {horizon:g} s": {
            column: rmse(e[:, index]) for column, e in zip(columns, parts, strict=True)
        }
        for name, parts in errors.items()
        for index, horizon in enumerate(_HORIZONS)
    }
    return [Table("Forecast RMSE", rows)]
