"""Images made smaller: for a model, a bag or a page."""

from __future__ import annotations

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Image

_MOST_OBLONG = 100


def shrink(image: Image, long_side: int) -> Image:
    """Reduce an image to at most `long_side` pixels, keeping its shape."""
    scale = long_side / max(image.shape[:2])
    if scale >= 1:
        return image
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    # Bilinear skips pixels beyond a halving, and area averaging is several times slower than halving first.
    while max(image.shape[:2]) > 2 * long_side:
        image = np.asarray(cv2.resize(image, [(side + 1) // 2 for side in image.shape[1::-1]]))
    return np.asarray(cv2.resize(image, size), np.uint8)


def centre_square(image: Image, side: int, margin: int = 0) -> Image:
    """Scale the short side to `side` and cut out the middle, to the same pixels as ADAPT's authors get.

    `margin` more columns are kept on either side, mirrored where the picture ends.
    """
    height, width = image.shape[:2]
    if height == width == side and not margin:
        return image
    short = min(height, width)
    if max(height, width) > _MOST_OBLONG * short:
        raise DrivecapError(f"a frame of {width} x {height} pixels is too narrow to scale")
    width, height = side * width // short, side * height // short
    # OpenCV's filters are not the same: up to 60 grey levels off.
    scaled = PIL.Image.fromarray(image).resize((width, height), PIL.Image.Resampling.BILINEAR)
    left, top = round((width - side) / 2), round((height - side) / 2)
    spare = min(margin, left, width - side - left)
    kept = np.asarray(scaled.crop((left - spare, top, left + side + spare, top + side)))
    return np.pad(kept, ((0, 0), (margin - spare,) * 2, (0, 0)), "reflect") if margin > spare else kept


def jpeg(image: Image, quality: int) -> NDArray[np.uint8]:
    encoded = cv2.imencode(
        ".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality]
    )
    return np.asarray(encoded[1], np.uint8).ravel()
