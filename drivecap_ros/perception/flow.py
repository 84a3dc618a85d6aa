"""How the background moves between two frames."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from drivecap_ros.drive.types import Action, Box, Frame

_WIDTH, _CELL = 384, 24
_BONNET = 0.78  # rows below this share of the height often show our own car
_FEWEST = 8
_GROWTH = 0.012  # per second: 0.5 m/s towards scenery 40 m away
_NOISE = 0.15 / _WIDTH  # of a tracked point
_PAN = 0.04  # image widths per second; less may be the camera shaking


@dataclass(frozen=True)
class Texture:
    """A frame prepared for tracking: small, grey, and without the shading that exposure changes."""

    t: float
    pixels: np.ndarray

    @classmethod
    def of(cls, frame: Frame) -> Texture:
        height, width = frame.image.shape[:2]
        rows = int(np.clip(round(height * _WIDTH / width), 2 * _CELL, 2 * _WIDTH))
        doubled = cv2.resize(cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), (2 * _WIDTH, 2 * rows))
        grey = cv2.resize(doubled, (_WIDTH, rows), interpolation=cv2.INTER_AREA)
        return cls(frame.t, cv2.addWeighted(grey, 1.5, cv2.blur(grey, (21, 21)), -1.5, 128))

    def without(self, layer: np.ndarray) -> Texture:
        return Texture(self.t, cv2.addWeighted(self.pixels, 1, layer, -1, 128))


@dataclass(frozen=True)
class Flow:
    """Points that were followed. Both axes are in image widths, from the top left."""

    points: np.ndarray
    steps: np.ndarray
    seconds: float
    tried: int

    @classmethod
    def between(cls, before: Texture, now: Texture, movers: Sequence[Box]) -> Flow:
        """Follows the best corner of each grid cell back in time, leaving out things that may move."""
        height = len(now.pixels)
        points = _corners(now.pixels)
        for box in movers:
            low, high = np.reshape(box, (2, 2)) * [_WIDTH, height] + [[-4], [4]]
            points = points[~((points > low) & (points < high)).all(1)]
        if not len(points):
            return cls(points, points, now.t - before.t, 0)
        earlier, kept = follow_both_ways(now.pixels, before.pixels, points)
        return cls(
            (points[kept] + 0.5) / _WIDTH, (points - earlier)[kept] / _WIDTH, now.t - before.t, len(points)
        )

    @cached_property
    def _pair_change(self) -> np.ndarray:
        """For each distant pair of points, the logarithm of the change in the line between them.

        The real part is growth, which panning and shaking leave alone. The imaginary part is roll.
        """
        now, before = (p[:, 0] + 1j * p[:, 1] for p in (self.points, self.points - self.steps))
        first, second = np.triu_indices(len(now), 1)
        gap, earlier = now[first] - now[second], before[first] - before[second]
        far = (abs(gap) > 0.15) & (earlier != 0)
        return np.asarray(np.log(gap[far] / earlier[far]))

    def growth(self) -> float:
        """Of the scenery, per second: our speed over its distance."""
        return float(np.median(self._pair_change.real)) / self.seconds if len(self._pair_change) else 0.0

    def pan(self) -> float:
        """Sideways speed of the scenery ahead, in widths per second, positive to the right."""
        off_centre = self.points[:, 0] - 0.5
        ahead = abs(off_centre) < 0.25
        if ahead.sum() < _FEWEST or not len(self._pair_change):
            return 0.0
        spread = self.growth() * self.seconds * off_centre[ahead]
        return float(np.median(self.steps[ahead, 0] - spread) / self.seconds)

    @cached_property
    def _unshaken(self) -> tuple[np.ndarray, np.ndarray]:
        """Each point's offset from the middle, and its step without the camera's shake and roll."""
        offsets = self.points - [0.5, np.median(self.points[:, 1])]
        steps = self.steps - np.median(self._pair_change.imag) * offsets[:, ::-1] * [-1, 1]
        return offsets, steps - np.median(steps, axis=0)

    @property
    def _least(self) -> float:
        """The smallest growth that counts."""
        return max(_GROWTH * self.seconds, 3 * _NOISE)

    def spreads(self, sign: int = 1, on_both_sides: bool = False) -> bool:
        """Whether the scenery spreads, or with a `sign` of -1 shrinks."""
        if len(self.points) < _FEWEST or len(self._pair_change) < _FEWEST:
            return False
        share, rest = (np.mean(way * self._pair_change.real > self._least) for way in (sign, -sign))
        offsets, steps = self._unshaken
        # Passing traffic moves one side of the picture, or both the same way. Only driving spreads both,
        # which shows even when drops on the windscreen hold most of the points still.
        sides, outward = (offsets[:, 0] < -0.1, offsets[:, 0] > 0.1), steps[:, 0] * np.sign(offsets[:, 0])
        along, against = sign * outward > 2 * _NOISE, sign * outward < -2 * _NOISE
        both = all(along[side].sum() > max(0.08 * side.sum() + 1, 3 * against[side].sum()) for side in sides)
        return bool(share > 2.5 * rest and share > (0.15 if both else 0.75) and (both or not on_both_sides))

    def verdict(self) -> Action:
        """STOPPED, MOVING, REVERSING or UNKNOWN."""
        if len(self.points) < _FEWEST or len(self._pair_change) < _FEWEST:
            return Action.UNKNOWN
        if self.spreads():
            return Action.MOVING
        if self.spreads(-1):
            return Action.REVERSING
        pan = self.pan()
        if abs(pan) > _PAN and np.mean(self.steps[:, 0] / self.seconds / pan > 0.3) > 0.8:
            return Action.MOVING
        # Lost points count against standing still: at speed, only the far distance can be followed.
        still = np.hypot(*self._unshaken[1].T) < max(2.5 * _NOISE, 0.4 * self._least)
        return Action.STOPPED if still.sum() >= max(_FEWEST, 0.55 * self.tried) else Action.UNKNOWN

    def focus(self) -> np.ndarray | None:
        """The point that the scenery streams out of, if there is a clear one."""
        length = np.hypot(*self.steps.T)
        fast = length > 10 * _NOISE
        if fast.sum() < 2 * _FEWEST:
            return None
        points, normals = self.points[fast], self.steps[fast, ::-1] * [1, -1] / length[fast, None]
        offsets, weights = (normals * points).sum(1), np.ones(len(points))
        for _ in range(6):  # least squares, reweighted to ignore lines that miss
            focus = np.linalg.lstsq(normals * weights[:, None], offsets * weights, rcond=None)[0]
            miss = abs(normals @ focus - offsets)
            weights = 1 / np.hypot(miss, 0.01)
        return focus if np.median(miss) < 0.02 and np.ptp(points[:, 0]) > 0.5 else None


def _corners(pixels: np.ndarray) -> np.ndarray:
    """(points, 2) as x and y."""
    rows, columns = round(_BONNET * len(pixels) / _CELL - 0.3), _WIDTH // _CELL
    strength = cv2.cornerMinEigenVal(pixels[: rows * _CELL], 5)
    cells = strength.reshape(rows, _CELL, columns, _CELL).swapaxes(1, 2).reshape(rows * columns, -1)
    cell_y, cell_x = np.divmod(np.arange(len(cells)), columns)
    y, x = np.divmod(cells.argmax(1), _CELL)
    points = np.stack([cell_x * _CELL + x, cell_y * _CELL + y], 1).astype(np.float32)
    return np.asarray(points[cells.max(1) > 4e-4])


def follow_both_ways(
    source: np.ndarray, target: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where the points are in `target`, and which of them lead back to where they were."""
    moved, found = _follow(source, target, points)
    back, returned = _follow(target, source, moved)
    return moved, found & returned & (np.hypot(*(back - points).T) < 0.7)


def _follow(source: np.ndarray, target: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        source, target, points, points.copy(), winSize=(13, 13), maxLevel=3, criteria=stop
    )
    return moved, found.ravel() > 0
