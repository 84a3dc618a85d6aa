"""Speed and course from a track of positions."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.types import Series

Plane = NDArray[np.complexfloating]
"""East + i north."""

EARTH_RADIUS = 6_371_000.0
MOVING_SPEED = 1.0  # below this, a direction of travel is mostly noise
_SPAN_SECONDS = 0.9  # fixes this far apart average their jitter away
_HELD_SECONDS = 1.5
_GAP_SECONDS = 5.0
_JUMP_SPEED = 100.0
_WANDER_SECONDS = 2.9
_WANDER_METRES = 2.5, 10.0  # less is standing, more is driving, and in between the track's shape decides


def in_metres(latitude: Series, longitude: Series) -> Plane:
    """Degrees as steps east and north, added up. NaN where there is no fix."""
    fixed = (abs(latitude) <= 90) & (abs(longitude) <= 360) & ((latitude != 0) | (longitude != 0))
    north, east = np.radians(latitude[fixed]), np.unwrap(np.radians(longitude[fixed]))
    position = np.full(len(latitude), complex(math.nan))
    position[fixed] = np.cumsum(np.diff(east, prepend=east[:1]) * np.cos(north)) + 1j * (north - north[:1])
    return position * EARTH_RADIUS


def velocities(t: Series, position: Plane) -> Plane:
    """From each fix and earlier ones, in rising time: zero while standing, NaN after a gap or a jump."""
    velocity = np.full(len(t), complex(math.nan))
    rows = np.flatnonzero(~np.isnan(position))
    changed = np.diff(position[rows], prepend=math.inf) != 0
    held = t[rows] - np.maximum.accumulate(np.where(changed, t[rows], -math.inf))
    rows = rows[changed | (held > _HELD_SECONDS)]  # a fast log repeats a slow receiver's fix
    velocity[rows] = _between_fixes(t[rows], position[rows])
    return velocity


def _between_fixes(t: Series, position: Plane) -> Plane:
    before, earlier = (
        np.maximum(t.searchsorted(t - seconds, "right") - 1, 0)
        for seconds in (_SPAN_SECONDS, _WANDER_SECONDS)
    )
    moved, elapsed = position - position[before], t - t[before]
    known = (t - _SPAN_SECONDS >= t[before]) & (elapsed < _GAP_SECONDS) & (abs(moved) < _JUMP_SPEED * elapsed)
    # A standing receiver's fixes jump to and fro, where a car's go on much as they went.
    zigzag = (moved * moved[before].conj()).real < 0.5 * abs(moved * moved[before])
    wandered = abs(position - position[earlier])
    little, far = wandered < _WANDER_METRES[0], wandered > _WANDER_METRES[1]
    settled = t - _WANDER_SECONDS >= t[earlier]
    standing = (abs(moved) < 0.5) | (little & settled) | ((zigzag | zigzag[before]) & ~far)
    known &= settled | standing | ~little
    velocity = np.where(standing, 0, moved) / np.maximum(elapsed, _SPAN_SECONDS)
    return np.asarray(np.where(known, velocity, math.nan), complex)
