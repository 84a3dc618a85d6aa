"""Arithmetic on boxes."""

from __future__ import annotations

from drivecap_ros.drive.types import Box


def size(box: Box) -> tuple[float, float]:
    return box.right - box.left, box.bottom - box.top


def centre(box: Box) -> tuple[float, float]:
    return (box.left + box.right) / 2, (box.top + box.bottom) / 2


def area(box: Box) -> float:
    return (box.right - box.left) * (box.bottom - box.top)


def shared_area(a: Box, b: Box) -> float:
    width = min(a.right, b.right) - max(a.left, b.left)
    height = min(a.bottom, b.bottom) - max(a.top, b.top)
    return max(0.0, width) * max(0.0, height)


def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared) if shared else 0.0


def inside(a: Box, b: Box) -> float:
    """The share of `a` that lies in `b`."""
    return shared_area(a, b) / area(a)
