"""Worse copies of a recording, for `truth.py`. The strengths were fixed before any score was seen."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from drivecap_ros.drive.types import Image, MotionSample, RawFrame

Items = Iterable[RawFrame | MotionSample]
Degradation = Callable[[Items], Items]


def _pixels(change: Callable[[Image], np.ndarray], items: Items) -> Iterator[RawFrame | MotionSample]:
    def changed(frame: RawFrame) -> RawFrame:
        return RawFrame(frame.t, lambda: np.ascontiguousarray(change(frame.load()), np.uint8))

    return (changed(item) if isinstance(item, RawFrame) else item for item in items)


def _dark(image: Image) -> np.ndarray:
    """30% of the brightness, with grain that differs from frame to frame."""
    grain = np.random.RandomState(int(image[::16, ::16].sum())).randint(9, size=image.shape, dtype=np.uint8)
    return cv2.addWeighted(image, 0.3, grain, 1, -4)


def _blurred(image: Image) -> np.ndarray:
    """By 3 pixels in 1200."""
    return cv2.GaussianBlur(image, (0, 0), image.shape[1] / 400)


def _compressed(image: Image) -> np.ndarray:
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 10])[1], -1))


def _cropped(image: Image) -> np.ndarray:
    """To 75% of each side, off centre."""
    height, width = image.shape[:2]
    return image[height // 10 : height * 17 // 20, width * 3 // 20 : width * 9 // 10]


def _mirrored(items: Items) -> Iterator[RawFrame | MotionSample]:
    for item in _pixels(lambda image: cv2.flip(image, 1), items):
        if isinstance(item, MotionSample):
            item = replace(
                item, yaw_rate=item.yaw_rate and -item.yaw_rate, heading=item.heading and -item.heading
            )
        yield item


def _thinned(kind: type, hertz: float, items: Items) -> Iterator[RawFrame | MotionSample]:
    kept = -math.inf
    for item in items:
        if not isinstance(item, kind):
            yield item
        elif (tick := math.floor(item.t * hertz + 1e-3)) > kept:
            kept = tick
            yield item


def _noisy(items: Items) -> Iterator[RawFrame | MotionSample]:
    """Each reading is off by 0.3 m/s and 2 degrees (standard deviations). Speed stays unsigned."""
    random = np.random.RandomState(0)
    for item in items:
        if isinstance(item, MotionSample) and item.speed is not None and item.heading is not None:
            speed, heading = random.normal([item.speed, item.heading], [0.3, math.radians(2)]).tolist()
            item = MotionSample(item.t, abs(speed), heading=heading)
        yield item


OF_VIDEO: dict[str, Degradation] = {
    "dark": partial(_pixels, _dark),
    "blurred": partial(_pixels, _blurred),
    "compressed": partial(_pixels, _compressed),
    "mirrored": _mirrored,
    "cropped": partial(_pixels, _cropped),
    "5 Hz": partial(_thinned, RawFrame, 5),
}
OF_SIGNALS: dict[str, Degradation] = {
    "noisy signals": _noisy,
    "1 Hz signals": partial(_thinned, MotionSample, 1),
    "no signals": lambda items: (item for item in items if isinstance(item, RawFrame)),
}
