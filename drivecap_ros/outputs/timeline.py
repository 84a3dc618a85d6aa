"""Captions as lines for a person to read."""

from __future__ import annotations

import math

from drivecap_ros.drive.types import Caption

KMH_PER_MPS = 3.6


def text_of(caption: Caption) -> str:
    return " ".join(f"{caption.narration} {caption.reasoning}".split())


def furthest_control(caption: Caption) -> tuple[float, float, float] | None:
    """Offset, speed and change of heading of the latest point of the control output."""
    control = caption.control
    if control is None or not control.offsets:
        return None
    return control.offsets[-1], control.speed[-1], control.heading_change[-1]


def timeline_line(caption: Caption) -> str:
    """Such as `  12.5 s  the car slows down  [14 km/h; in 2 s: 3 km/h, straight]`."""
    facts = [] if caption.speed is None else [f"{round(caption.speed * KMH_PER_MPS)} km/h"]
    if control := furthest_control(caption):
        offset, speed, heading_change = control
        degrees = round(math.degrees(heading_change))
        course = f"{abs(degrees)} deg {'left' if degrees > 0 else 'right'}" if degrees else "straight"
        when = f"in {offset:g} s" if offset > 0 else "estimated"
        facts.append(f"{when}: {round(speed * KMH_PER_MPS)} km/h, {course}")
    line = f"{caption.t:6.1f} s  {text_of(caption)}"
    return f"{line}  [{'; '.join(facts)}]" if facts else line
