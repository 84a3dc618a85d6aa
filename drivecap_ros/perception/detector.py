"""Finds road users, lights and signs with a DETR-style detector from Hugging Face."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

import cv2
import numpy as np

from drivecap_ros.drive.types import Box, Image
from drivecap_ros.model.hub import locate_pretrained
from drivecap_ros.perception.boxes import overlap
from drivecap_ros.perception.calibration import calibration_images
from drivecap_ros.runtime.graph import Graph, Int8
from drivecap_ros.runtime.runtime import Runtime

if TYPE_CHECKING:
    import torch

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_GRAPH_VERSION = 3  # raise it when detector_module.py or calibration.py changes what is computed

WIDTH, HEIGHT = 480, 224
"""What two cores can afford. One shape serves every camera, so the detector compiles once."""


class Thing(Enum):
    """What we look for, with the detector's labels for it."""

    VEHICLE = ("car", "truck", "bus", "van")
    MOTORCYCLE = ("motorcycle", "motorbike")
    BICYCLE = ("bicycle", "bike")
    PERSON = ("person", "pedestrian", "rider")
    LIGHT = ("traffic light",)
    STOP_SIGN = ("stop sign",)


@dataclass(frozen=True)
class Detection:
    thing: Thing
    score: float
    box: Box


def field_of_view(width: int, height: int) -> tuple[int, int, int, int]:
    """Left, top, width and height, in pixels, of the part of a frame that the detector sees.

    It leaves out the bonnet, or the sides of a very wide frame, so that distant lights keep more pixels.
    It has the shape of the detector's input, so it overhangs a square or upright frame.
    """
    rows = max(1, round(min(height, max(width * HEIGHT / WIDTH, min(0.58 * height, 0.8 * width)))))
    margin = round((width - rows * WIDTH / HEIGHT) / 2)
    return margin, max(0, round(0.41 * height - rows / 2)), max(1, width - 2 * margin), rows


class Detector:
    """`name` is a folder or a Hugging Face model, optionally as `owner/name@revision`."""

    def __init__(self, runtime: Runtime, name: str = DEFAULT_DETECTOR, batch: int = 1) -> None:
        folder, stamps = locate_pretrained("detector", name, _FILES)
        key = repr((_GRAPH_VERSION, str(folder), stamps))

        def build() -> torch.nn.Module:
            from drivecap_ros.perception.detector_module import DetectorModule

            return DetectorModule(folder, [thing.value for thing in Thing])

        # Attention is no faster in int8, and less accurate.
        int8 = Int8(
            lambda: [(np.stack([image] * batch),) for image in calibration_images(WIDTH, HEIGHT)],
            keep_float=(r"^(?!.*(backbone|pointwise)).*",),
        )
        self._shape = batch, HEIGHT, WIDTH, 3
        example = np.zeros(self._shape, np.uint8)
        self._run = runtime.load(Graph("detector", key, build, (example,), allow_half=True, int8=int8))

    def detect(self, image: Image) -> list[Detection]:
        """Surest first, with boxes as fractions of the whole image."""
        return self.detect_all([image])[0]

    def detect_all(self, images: Sequence[Image]) -> list[list[Detection]]:
        """For up to a batch of images, in one pass."""
        if not images:
            return []
        pixels = np.zeros(self._shape, np.uint8)
        flips = [is_brighter_on_the_right(image) for image in images]
        for row, image in enumerate(images):
            pixels[row] = _fitted(image, flips[row])
        scores, boxes = (np.split(output, len(pixels)) for output in self._run(pixels))
        return list(map(_detections, images, flips, scores, boxes))


def is_brighter_on_the_right(image: Image) -> bool:
    """The network sees other things in a mirror image, so it always gets the brighter side on the left."""
    rows, half = image[::8], image.shape[1] // 2
    return bool(rows[:, -half:].sum() > rows[:, :half].sum())


def _detections(image: Image, flipped: bool, scores: np.ndarray, boxes: np.ndarray) -> list[Detection]:
    height, width = image.shape[:2]
    boxes = np.hstack([1 - boxes[:, :1], boxes[:, 1:]]) if flipped else boxes
    left, top, columns, rows = field_of_view(width, height)
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]).clip(0, 1)
    corners = ((corners * ([columns, rows] * 2) + [left, top] * 2) / ([width, height] * 2)).clip(0, 1)
    things, best = list(Thing), scores.max(axis=1)
    found: list[Detection] = []
    for i in np.argsort(-best)[: np.count_nonzero(best > 0.3)]:
        thing, box = things[scores[i].argmax()], Box(*corners[i].tolist())
        repeated = any(other.thing is thing and overlap(other.box, box) > 0.5 for other in found)
        if box.right > box.left and box.bottom > box.top and not repeated:
            found.append(Detection(thing, min(1.0, float(best[i])), box))
    return found


def _fitted(image: Image, flip: bool) -> Image:
    """The field of view at the detector's size. It is never stretched, which would hide lights."""
    left, top, columns, rows = field_of_view(image.shape[1], image.shape[0])
    part = image[top : top + rows, max(0, left) : left + columns]
    part = np.asarray(cv2.flip(part, 1)) if flip else part
    pad = min(round(max(0, -left) * WIDTH / columns), WIDTH // 2 - 1)
    size = WIDTH - 2 * pad, HEIGHT
    if rows > 2 * HEIGHT:  # bilinear alone would skip pixels, and area averaging is slow unless it halves
        part = np.asarray(cv2.resize(part, (2 * size[0], 2 * size[1])))
    small = cv2.resize(part, size)
    # Glare and fog lift the blacks, and the detector then misses small lights.
    black = min(float(np.percentile(small[::4, ::4], 1)), 128)
    small = cv2.LUT(small, np.interp(np.arange(256), [black, 255], [0, 255]).astype(np.uint8))
    return np.asarray(cv2.copyMakeBorder(small, 0, 0, pad, pad, cv2.BORDER_CONSTANT, value=(114,) * 3))
