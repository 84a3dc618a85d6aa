"""Reads the colour of what the detector takes for a traffic light, and checks its stop signs."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Box, Image, Kind
from drivecap_ros.model.checkpoint import shipped_models
from drivecap_ros.perception.boxes import centre, size
from drivecap_ros.runtime.graph import Graph
from drivecap_ros.runtime.runtime import Runtime

if TYPE_CHECKING:
    import torch

COLOURS = (Kind.RED_LIGHT, Kind.YELLOW_LIGHT, Kind.GREEN_LIGHT)
CLASSES = (*COLOURS, Kind.STOP_SIGN, None)
"""None is everything else: unlit, side-on, a tail lamp, a street lamp, another sign."""
CROP = 32
CONTEXT = 1.5
"""The side of a crop, relative to the longer side of its box."""
BATCH = 8


def crop(image: Image, box: Box) -> Image:
    """The square around a box, as the network sees it."""
    height, width = image.shape[:2]
    (x, y), (box_width, box_height) = centre(box), size(box)
    side = max(4, round(CONTEXT * max(box_width * width, box_height * height)))
    square = cv2.getRectSubPix(image, (side, side), (x * width - 0.5, y * height - 0.5))
    method = cv2.INTER_AREA if side > CROP else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(square, (CROP, CROP), interpolation=method), np.uint8)


class LightReader:
    def __init__(self, runtime: Runtime) -> None:
        path = shipped_models() / "lights" / "model.safetensors"
        try:
            weights = path.read_bytes()
        except OSError as error:
            raise DrivecapError(f"cannot read the light classifier at {path}: {error.strerror}") from error

        def build() -> torch.nn.Module:
            from safetensors.torch import load

            from drivecap_ros.perception.light_network import LightNetwork

            network = LightNetwork(len(CLASSES))
            network.load_state_dict(load(weights))
            return network

        code = Path(__file__).with_name("light_network.py").read_bytes()
        example = np.zeros((BATCH, CROP, CROP, 3), np.uint8)
        self._run = runtime.load(
            Graph("lights", hashlib.sha256(weights + code).hexdigest(), build, (example,))
        )

    def read(self, image: Image, boxes: Sequence[Box]) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities (boxes, CLASSES), and how many times longer each box is than the thing in it."""
        chances, looseness = np.zeros((len(boxes), len(CLASSES))), np.ones(len(boxes))
        batch = np.zeros((BATCH, CROP, CROP, 3), np.uint8)
        # Each crop is also read in a mirror, so that left and right count alike.
        for start in range(0, len(boxes), BATCH // 2):
            some = np.array([crop(image, box) for box in boxes[start : start + BATCH // 2]])
            count = len(some)
            batch[:count], batch[count : 2 * count] = some, some[:, :, ::-1]
            for result, logs in zip((chances, looseness), self._run(batch), strict=True):
                result[start : start + count] = (np.exp(logs[:count]) + np.exp(logs[count : 2 * count])) / 2
        return chances, looseness
