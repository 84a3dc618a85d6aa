"""What a window shows."""

from __future__ import annotations

from dataclasses import dataclass

from drivecap_ros.drive.types import Action, Evidence, Window
from drivecap_ros.runtime.runtime import Runtime

FRAME_OFFSETS = (-0.2, 0.0)
LONG_SIDE = 1280
DEFAULT_DETECTOR = "facebook/detr-resnet-50"


@dataclass(frozen=True)
class Scene:
    evidence: tuple[Evidence, ...]
    apparent: Action


class Perception:
    def __init__(self, runtime: Runtime, detector: str = DEFAULT_DETECTOR) -> None:
        pass

    def observe(self, window: Window) -> Scene:
        return Scene((), Action.UNKNOWN)

    def reset(self) -> None:
        pass
