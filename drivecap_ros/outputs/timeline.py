"""Captions as lines for a person to read."""

from __future__ import annotations

import math

from drivecap_ros.drive.types import Caption, Control

KMH_PER_MPS = 3.6


def text_of(caption: Caption) -> str:
    return " ".join(f"{caption.narration} {caption.reasoning}".split())


def printable(text: str) -> str:
    """A file's name need not be valid text."""
    return text.encode(errors="replace").decode()


def clock(seconds: float) -> str:
    """As a video player shows it: `1:02.5`, or `1:01:02.5`."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    head = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{head}:{tenths / 10:04.1f}"


def furthest_control(caption: Caption) -> tuple[float, float | None, float | None] | None:
    """Offset, speed and change of heading of the latest point of the control output."""
    control = caption.control
    if control is None or not control.offsets:
        return None
    return control.offsets[-1], (None, *control.speed)[-1], (None, *control.heading_change)[-1]


def timeline_line(caption: Caption) -> str:
    """Such as `  12.5 s  the car slows down  [14 km/h; in 2 s: 3 km/h, straight]`."""
    facts = [] if caption.speed is None else [f"{round(caption.speed * KMH_PER_MPS)} km/h"]
    if caption.control and caption.control.offsets:
        facts.append(_control_text(caption.control))
    line = f"{caption.t:6.1f} s  {text_of(caption)}"
    return f"{line}  [{'; '.join(facts)}]" if facts else line


def _control_text(control: Control) -> str:
    """A forecast gives the turn to come, and an estimate the turn within the window."""
    ahead = control.offsets[-1] > 0
    parts = [f"{round(speed * KMH_PER_MPS)} km/h" for speed in control.speed[-1:]]
    if control.heading_change:
        degrees = round(math.degrees(control.heading_change[-1] if ahead else -control.heading_change[0]))
        parts.append(f"{abs(degrees)} deg {'left' if degrees > 0 else 'right'}" if degrees else "straight")
    return f"{f'in {control.offsets[-1]:g} s' if ahead else 'estimated'}: {', '.join(parts)}"
