"""A GPX track as a table."""

from __future__ import annotations

import re
from datetime import timezone
from pathlib import Path
from typing import Any

import gpxpy
from gpxpy.gpx import GPXException

from drivecap_ros.drive.errors import DrivecapError, one_line
from drivecap_ros.sources.limits import MAX_GPX_BYTES
from drivecap_ros.sources.table import Table, read_text

_TITLES = ["time (s)", "latitude", "longitude", "speed", "course (deg)"]
_EXTENSIONS = re.compile(r"(?:.*[}:])?(?:(?P<speed>speed)|(?P<course>course|bearing))", re.IGNORECASE)


def read_gpx(path: Path) -> Table:
    """A row for each timed point. The speed names no unit, because extensions do not all keep to m/s."""
    try:
        tracks = gpxpy.parse(read_text(path, MAX_GPX_BYTES).lstrip()).tracks
    except (GPXException, ValueError) as error:
        raise DrivecapError(f"not a whole GPX file ({one_line(error):.120})") from None
    points = [point for track in tracks for part in track.segments for point in part.points if point.time]
    if not points:
        raise DrivecapError("no track point has a time; a planned route gives no speed")
    columns = dict(enumerate(map(list, zip(*map(_row, points), strict=True))))
    return Table(_TITLES, ",", range(1, len(points) + 1), columns, "point")


def _row(point: Any) -> list[str]:
    """GPX 1.0 has speed and course in the point, and 1.1 leaves them to each maker's extensions."""
    values = {"speed": point.speed, "course": point.course}
    for element in (element for extension in point.extensions for element in extension.iter()):
        if (match := _EXTENSIONS.fullmatch(str(element.tag))) and match.lastgroup:
            values[match.lastgroup] = element.text
    time = point.time.replace(tzinfo=point.time.tzinfo or timezone.utc).timestamp()
    cells = time, point.latitude, point.longitude, *values.values()
    return ["" if cell is None else str(cell).strip() for cell in cells]
