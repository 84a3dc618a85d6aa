"""Plausible driving, as sensors of every quality would report it. Most of BDD-X has no signals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drivecap_ros.drive.types import Motion, Series
from drivecap_ros.model.features import FORECAST_OFFSETS, MOTION_SECONDS

_RATE = 20
_DT = 1 / _RATE
_DRIVE_SECONDS = 80
_WINDOWS_PER_DRIVE = 30


@dataclass(frozen=True)
class Moment:
    """Motion up to `t`, and what really followed it at `offsets`. Unknown values are NaN."""

    t: float
    motion: Motion
    offsets: tuple[float, ...]
    speed: Series
    heading_change: Series


def _log_uniform(rng: np.random.Generator, low: float, high: float, size: int | None = None) -> Series:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _wander(
    rng: np.random.Generator, count: int, smooth_seconds: tuple[float, float], order: int = 2
) -> Series:
    """(steps, count) of smooth noise with unit variance, each column on a time scale of its own."""
    steps = _DRIVE_SECONDS * _RATE
    frequency = 2 * np.pi * np.fft.rfftfreq(steps, _DT)[:, None]
    gain = (1 + (frequency * _log_uniform(rng, *smooth_seconds, count)) ** 2) ** (-order / 2)
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=(steps, count)), axis=0) * gain, axis=0)
    return noise / np.sqrt((noise**2).mean(0))


def _drives(rng: np.random.Generator, count: int) -> tuple[Series, Series]:
    """Speed and heading, each (count, steps), of drivers who chase a target speed and take corners."""

    def uniform(low: float, high: float) -> Series:
        return rng.uniform(low, high, count)

    motorway = uniform(0, 1) < 0.25
    limit = np.where(motorway, uniform(16, 36), uniform(4, 17))
    pedal = _wander(rng, count, (0.3, 1.5)) * _log_uniform(rng, 0.03, 0.4, count)
    bend = _wander(rng, count, (0.7, 5.0)) * _log_uniform(rng, 0.03, 1.0, count)  # m/s^2, sideways
    weave = _wander(rng, count, (0.3, 1.5), 3) * np.radians(_log_uniform(rng, 0.03, 0.8, count))
    lag, eagerness, winding = uniform(0.3, 1.0), uniform(0.25, 1.0), uniform(0.2, 0.5)

    speed = target = limit * uniform(0.5, 1)
    acceleration, heading, effort = np.zeros(count), np.zeros(count), uniform(0.5, 2)
    corner_at, corner_length, corner_angle = np.ones(count), np.ones(count), np.zeros(count)
    speeds, headings = [], []
    for step in range(len(pedal)):
        settled = np.abs(np.maximum(target, 0) - speed) < 1
        replan = (uniform(0, 1) < _DT * np.where(settled & (target > 0), 0.16, 0.06)) & (corner_at >= 1)
        choice = np.where(motorway, uniform(0.55, 1), uniform(0, 1))
        stop, corner = replan & (choice < 0.18) & (target > 0), replan & (choice > 0.18) & (choice < 0.45)
        planned = np.where(corner, uniform(3, 7), limit * uniform(0.15, 1) ** np.where(motorway, 0.2, 0.6))
        target = np.where(stop, -uniform(0.5, 3), np.where(replan, planned, target))
        effort = np.where(replan, _log_uniform(rng, 0.5, 2.8, count), effort)
        corner_at = np.where(corner, -uniform(0, 0.3), corner_at)
        corner_length = np.where(corner, uniform(14, 45), corner_length)
        corner_angle = np.where(
            corner, np.clip(rng.normal(1.3, 0.45, count), 0.2, 2.2) * np.sign(uniform(-1, 1)), corner_angle
        )

        wanted = np.clip(eagerness * (target - speed), -effort, effort * 0.85 / (1 + speed / 30))
        acceleration = acceleration + (wanted - acceleration) * _DT / lag
        speed = np.maximum(speed + (acceleration + pedal[step] * (target > 0)) * _DT, 0)
        acceleration = np.where(speed > 0, acceleration, np.maximum(acceleration, 0))

        cornering = (corner_at < 1) & ((speed < target + 1.5) | (corner_at > 0))
        progress = cornering * speed * _DT / corner_length
        corner_at = corner_at + progress
        target = np.where(cornering & (corner_at > 0.6), np.maximum(target, limit * 0.7), target)
        # Between winding the wheel on and off again, some drivers hold it still.
        wound = np.clip(np.minimum(corner_at, 1 - corner_at) / winding, 0, 1)
        steering = np.sin(np.pi / 2 * wound) ** 2 / (1 - winding)
        heading = heading + corner_angle * steering * progress + bend[step] * speed / (speed**2 + 60) * _DT
        speeds.append(speed)
        headings.append(heading + weave[step] * np.tanh(speed / 3) / (1 + speed / 15))
    return np.array(speeds).T, np.array(headings).T


def _measured(rng: np.random.Generator, speed: Series, heading: Series) -> tuple[Motion, int]:
    """A sensor's log of a drive, and the number of simulated steps between its readings."""
    every = int(rng.choice([1, 2, 4, 10, 20], p=[0.3, 0.35, 0.08, 0.04, 0.23]))
    speed, heading = speed[::every], heading[::every]
    coarse = every >= 10
    speed_noise = _log_uniform(rng, 0.03, 0.3) if coarse else _log_uniform(rng, 0.002, 0.12)
    heading_noise = np.radians(_log_uniform(rng, 0.1, 1.2) if coarse else _log_uniform(rng, 0.003, 0.25))
    moving = np.abs(speed) > 0.05
    speed = speed + moving * speed_noise * rng.normal(size=len(speed))
    heading = heading + moving * heading_noise * rng.normal(size=len(speed))
    if coarse and rng.random() < 0.3:  # phones repeat their last course now and then
        heading = heading[np.maximum.accumulate(np.arange(len(speed)) * (rng.random(len(speed)) < 0.6))]
    return Motion(np.arange(len(speed)) * every * _DT, speed, heading), every


def moments(rng: np.random.Generator, count: int) -> Iterator[Moment]:
    """About `count` trailing windows like the live ones."""
    ahead = np.round(np.array(FORECAST_OFFSETS) * _RATE).astype(int)
    history = round(MOTION_SECONDS * _RATE)
    for speed, heading in zip(*_drives(rng, -(-count // _WINDOWS_PER_DRIVE)), strict=True):
        if rng.random() < 0.03:
            shrunk = rng.uniform(1, 3) / max(speed.max(), 3)
            speed, heading = -speed * shrunk, heading * shrunk
        log, every = _measured(rng, speed, heading)
        assert log.heading is not None
        for end in rng.integers(history, len(speed) - ahead[-1], _WINDOWS_PER_DRIVE).tolist():
            now = end if rng.random() < 0.4 else end - end % every
            length = history if rng.random() < 0.92 else int(rng.integers(0, history // 2))
            seen = slice(now // every - length // every, now // every + 1)
            has_heading = rng.random() < 0.94
            motion = Motion(log.t[seen], log.speed[seen], log.heading[seen] if has_heading else None)
            turned = heading[now + ahead] - heading[now] if has_heading else np.zeros(len(ahead))
            yield Moment(now * _DT, motion, FORECAST_OFFSETS, speed[now + ahead], turned)
