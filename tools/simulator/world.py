"""What a scripted drive consists of. Streets form a grid along x and y, and traffic keeps right."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .motion import Pose, Track

# Metres from a street's centre line.
LANE = 1.75
PARKING = 4.7
KERB = 5.8
FRONTAGE = 9.2
# Metres before a junction's centre.
STOP_LINE = 11.0

ActorKind = Literal["car", "person"]
Colour = Literal["red", "yellow", "green"]
Control = Literal["light", "stop_sign"]


@dataclass(frozen=True)
class Actor:
    kind: ActorKind
    track: Track
    in_our_way: bool = False


@dataclass
class Junction:
    """`centre` is headed the way that we arrive. A light is green before its first change."""

    centre: Pose
    control: Control | None = None
    changes: list[tuple[float, Colour]] = field(default_factory=list)
    we_turn: bool = False

    def colour(self, t: float) -> Colour:
        return next((colour for since, colour in reversed(self.changes) if since <= t), "green")


@dataclass(frozen=True)
class Phase:
    """Why the car does what it does, from `start` until the next phase."""

    start: float
    cause: str | None
    note: str


@dataclass(frozen=True)
class Drive:
    """`ego` is the track of the camera. `streets` and `zebras` are poses on a centre line."""

    seed: int
    duration: float
    ego: Track
    phases: list[Phase]
    actors: list[Actor]
    junctions: list[Junction]
    streets: list[Pose]
    zebras: list[Pose]
