"""Images that set the detector's int8 ranges.

They are drawn from a seed, so nothing has to be shipped or downloaded. Overlapping shapes whose sizes
follow a power law ("dead leaves") have the edge and contrast statistics of photographs.
"""

from __future__ import annotations

import cv2
import numpy as np

from drivecap_ros.drive.types import Image


def calibration_images(width: int, height: int) -> list[Image]:
    random = np.random.RandomState(0)  # unlike Generator, its stream is the same in every NumPy
    return [_dead_leaves(random, width, height, gamma) for gamma in np.geomspace(0.7, 4, 12)]


def _dead_leaves(random: np.random.RandomState, width: int, height: int, gamma: float) -> Image:
    """A higher `gamma` is darker, with a few bright spots, like night."""
    image = np.zeros((2 * height, 2 * width, 3), np.uint8)
    for radius in np.sort(3 * random.uniform(2e-5, 1, 1500) ** -0.65)[::-1].astype(int).tolist():
        x, y = random.randint(2 * width), random.randint(2 * height)
        tint = random.normal(size=3) * random.choice([0.03, 0.08, 0.3])
        colour = (255 * (random.uniform() + tint).clip(0, 1) ** gamma).tolist()
        if random.uniform() < 0.5:
            cv2.circle(image, (x, y), radius, colour, -1)
        else:
            dx, dy = (radius * np.exp(random.normal(0, 0.7, 2))).astype(int).tolist()
            cv2.rectangle(image, (x - dx, y - dy), (x + dx, y + dy), colour, -1)
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
