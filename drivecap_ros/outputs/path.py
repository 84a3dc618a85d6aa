"""The control output as a path on the ground."""

from __future__ import annotations

import numpy as np

from drivecap_ros.drive.kinematics import integral
from drivecap_ros.drive.types import Caption

_STEP_SECONDS = 0.1


def predicted_path(caption: Caption) -> list[tuple[float, float]]:
    """Metres ahead and to the left of the car, in time order. Empty without a usable control output."""
    if (control := caption.control) is None or not (
        0 < len(control.offsets) == len(control.speed) == len(control.heading_change)
    ):
        return []
    points = dict(zip(control.offsets, zip(control.speed, control.heading_change, strict=True), strict=True))
    nearest = points[min(points, key=abs)][0]
    points.setdefault(0.0, (nearest if caption.speed is None else caption.speed, 0.0))
    offsets, speed, heading = np.array([(offset, *points[offset]) for offset in sorted(points)]).T
    if not np.isfinite([offsets, speed, heading]).all():
        return []
    t = np.linspace(offsets[0], offsets[-1], min(round(np.ptp(offsets) / _STEP_SECONDS), 200) + 1)
    velocity = np.interp(t, offsets, speed) * np.exp(1j * np.interp(t, offsets, heading))
    position = integral(t, velocity)
    position -= np.interp(0.0, t, position)
    return [(float(point.real), float(point.imag)) for point in position]
