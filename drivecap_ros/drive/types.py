"""What goes into a caption and what comes out. Units are SI and angles anticlockwise (REP 103)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""(height, width, 3), RGB."""
Series = NDArray[np.floating]

SAME_TIME = 1e-4
"""Times that differ by fewer seconds are one moment, rounded differently."""


class _Name(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class Action(_Name):
    STOPPED = "stopped"
    ACCELERATING = "accelerating"
    CRUISING = "cruising"
    SLOWING = "slowing"
    TURN_LEFT = "turn_left"
    TURN_RIGHT = "turn_right"
    REVERSING = "reversing"
    MOVING = "moving"
    UNKNOWN = "unknown"


class Kind(_Name):
    RED_LIGHT = "red_light"
    YELLOW_LIGHT = "yellow_light"
    GREEN_LIGHT = "green_light"
    STOP_SIGN = "stop_sign"
    LEAD_VEHICLE = "lead_vehicle"
    PEDESTRIAN = "pedestrian"
    CYCLIST = "cyclist"
    HEAVY_TRAFFIC = "heavy_traffic"
    CLEAR_ROAD = "clear_road"


LIGHTS = frozenset({Kind.RED_LIGHT, Kind.YELLOW_LIGHT, Kind.GREEN_LIGHT})


class Trend(_Name):
    """What tracking adds to a piece of evidence."""

    NONE = "none"
    CHANGED = "changed"
    """A light that was seen in another colour a few seconds ago."""
    CLOSING = "closing"
    RECEDING = "receding"
    CROSSING = "crossing"
    """A person who has been seen to move across our way."""


class Box(NamedTuple):
    """Fractions of the image."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    score: float
    box: Box | None = None
    trend: Trend = Trend.NONE


@dataclass(frozen=True)
class RawFrame:
    """A frame as a source gives it. Most are never looked at, so pixels come on demand."""

    t: float
    load: Callable[[], Image]


@dataclass(frozen=True)
class Frame:
    t: float
    image: Image


@dataclass(frozen=True)
class MotionSample:
    """One reading, with whatever its sensor gives. Speed is negative in reverse."""

    t: float
    speed: float | None = None
    yaw_rate: float | None = None
    heading: float | None = None


@dataclass(frozen=True)
class Motion:
    """Readings in rising time. `heading` is unwrapped, has any origin, and is None if unmeasured."""

    t: Series
    speed: Series
    heading: Series | None = None


@dataclass(frozen=True)
class WindowSpec:
    """What a model needs in a window."""

    frame_offsets: tuple[float, ...]
    """Seconds from the window's end, rising to 0."""
    long_side: int
    """Larger frames are shrunk to this many pixels, keeping their shape."""
    motion_seconds: float
    clip: bool = False
    """Frames as ADAPT takes them: each is its central square, `long_side` wide, and they spread evenly over
    a history that is still shorter than the offsets.
    """

    def offset_scale(self, history: Any) -> Any:
        """What the offsets are multiplied by, `history` seconds after the first frame."""
        return np.minimum(history / -self.frame_offsets[0], 1) if self.clip and self.frame_offsets[0] else 1


@dataclass(frozen=True)
class Window:
    """The recent past at time `t`: one frame for each offset of the spec, and motion if there is any."""

    t: float
    frames: tuple[Frame, ...]
    motion: Motion | None


@dataclass(frozen=True)
class Control:
    """Speed and change of heading at `offsets` seconds from the caption's time.

    A signal that the model was not trained to give is empty.
    """

    offsets: tuple[float, ...]
    speed: tuple[float, ...]
    heading_change: tuple[float, ...]


@dataclass(frozen=True)
class Caption:
    t: float
    action: Action
    narration: str
    reasoning: str
    confidence: float
    evidence: tuple[Evidence, ...]
    """What the reasoning cites."""
    control: Control | None
    speed: float | None = None
    """The latest measured speed."""


@dataclass(frozen=True)
class Annotation:
    """What a label says of a span, in seconds from the input's start."""

    start: float
    end: float
    narration: str
    reasoning: str
