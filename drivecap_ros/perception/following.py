"""Carries boxes from one frame to the next, at a small part of the cost of finding them again."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from drivecap_ros.drive.pictures import shrink
from drivecap_ros.drive.types import Box, Image
from drivecap_ros.perception.detector import field_of_view, is_brighter_on_the_right
from drivecap_ros.perception.flow import follow_both_ways

_LONG_SIDE = 640
_GRID = np.stack(np.meshgrid(*[np.linspace(0.2, 0.8, 4)] * 2), -1).reshape(-1, 2)  # shares of a box
_PAIRS = np.triu_indices(len(_GRID), 1)
_CHANGE = 0.08  # of the picture's contrast, in a patch the size of a distant lamp; grain stays below it


class View:
    """A frame, to be compared with others of its size."""

    def __init__(self, t: float, image: Image) -> None:
        self.t, self.image = t, image

    @cached_property
    def _patches(self) -> np.ndarray:
        _, top, _, rows = field_of_view(*self.image.shape[1::-1])
        return cv2.blur(shrink(self.image[top : top + rows], _LONG_SIDE), (3, 3))

    def _grey(self, flip: bool) -> np.ndarray:
        grey = cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)
        return shrink(np.asarray(cv2.flip(grey, 1) if flip else grey, np.uint8), _LONG_SIDE)

    def looks_like(self, other: View) -> bool:
        """Whether nothing has moved, come, gone or lit up in the rows that the detector sees."""
        return cv2.norm(self._patches, other._patches, cv2.NORM_INF) < _CHANGE * int(np.ptp(self._patches))

    def follow(self, boxes: Sequence[Box], later: View) -> list[Box | None]:
        """Where each box has gone, by points inside it; None for one that was lost or left the frame."""
        if not boxes:
            return []
        # As for the detector: a mirrored drive must give mirrored boxes.
        flip = is_brighter_on_the_right(self.image)
        before, now, corners = self._grey(flip), later._grey(flip), np.reshape(boxes, (-1, 2, 2))
        size = np.array(before.shape[::-1])
        corners = (_mirrored(corners) if flip else corners) * size - 0.5
        points = corners[:, :1] + _GRID * (corners[:, 1:] - corners[:, :1])
        moved, kept = follow_both_ways(before, now, points.reshape(-1, 2).astype(np.float32))
        each = map(_moved, corners, points, moved.reshape(points.shape), kept.reshape(len(boxes), -1))
        corners = ((np.array(list(each)) + 0.5) / size).clip(0, 1)
        corners = _mirrored(corners) if flip else corners
        return [Box(*box.ravel().tolist()) if (box[1] > box[0]).all() else None for box in corners]


def _mirrored(corners: np.ndarray) -> np.ndarray:
    return np.stack([1 - corners[:, ::-1, 0], corners[..., 1]], -1)


def _moved(corners: np.ndarray, before: np.ndarray, now: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """A box's corners (2, 2), shifted and scaled as most of its points were; empty if they disagree."""
    if 2 * kept.sum() < len(kept):
        return np.zeros((2, 2))
    first, second = (index[kept[_PAIRS[0]] & kept[_PAIRS[1]]] for index in _PAIRS)
    spans = [np.hypot(*(points[first] - points[second]).T) for points in (before, now)]
    scale = np.median(spans[1] / np.maximum(spans[0], 1e-3))
    shifts = now[kept] - scale * before[kept]
    shift = np.median(shifts, axis=0)
    agreed = np.hypot(*(shifts - shift).T) < 1 + 0.05 * np.hypot(*(corners[1] - corners[0]))
    return scale * corners + shift if 2 * agreed.sum() >= len(kept) else np.zeros((2, 2))
