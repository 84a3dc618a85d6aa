"""BDD-X segments: their sentences and, for some, seven readings of speed and course."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from drivecap_ros.drive.errors import parsing
from drivecap_ros.drive.types import Motion, Series
from drivecap_ros.model.vocabulary import normalise

STEPS = 31
"""A segment is resampled to 32 points, and every fourth is a reading."""
STEPS_PER_READING = 4
_SECONDS = 2, 40  # the data set pads shorter segments, and its videos are no longer


@dataclass(frozen=True)
class Readings:
    """`course` is in degrees, clockwise, over the one step before each reading. Negative speed is invalid."""

    step_seconds: float
    speed: Series
    course: Series

    def motion(self) -> Motion:
        t = np.arange(len(self.speed)) * STEPS_PER_READING * self.step_seconds
        turned = -np.radians(self.course) * STEPS_PER_READING
        heading = np.cumsum(turned)  # each reading's rate stands for all the steps since the one before
        valid = self.speed >= 0 if (self.speed >= 0).any() else slice(None)
        return Motion(t[valid], np.maximum(self.speed[valid], 0), heading[valid])


@dataclass(frozen=True)
class Segment:
    video: str
    split: str
    narration: str
    reasoning: str
    readings: Readings | None
    motion_class: tuple[str, ...]
    next_reading: tuple[float, float] | None
    """Speed and course, for test segments."""
    start: float = 0.0
    end: float = 0.0
    annotation: int = 0
    """Tells apart the annotations of a video that has several."""

    def normalised(self) -> Segment:
        return replace(self, narration=normalise(self.narration), reasoning=normalise(self.reasoning))


def _segment(row: dict[str, Any]) -> Segment:
    if not all(isinstance(row[key], str) for key in ("video", "action", "justification")):
        raise ValueError(f"video, action and justification must be text, in {row['video']}")
    readings = None
    if signals := row.get("signals"):
        seconds = float(np.clip(row["end"] - row["start"], *_SECONDS))
        readings = Readings(
            seconds / STEPS, np.array(signals["speed"], float), np.array(signals["course"], float)
        )
    return Segment(
        row["video"],
        row["split"],
        row["action"],
        row["justification"],
        readings,
        tuple(name for names in row.get("motion_class", {}).values() for name in names),
        (row["next"]["speed"], row["next"]["course"]) if "next" in row else None,
        float(row.get("start", 0)),
        float(row.get("end", 0)),
        int(row.get("video_no", 0)),
    )


def read_segments(folder: Path, split: str) -> list[Segment]:
    path = folder / "segments.jsonl"
    with parsing(path, "a list of BDD-X segments"):
        with path.open(encoding="utf-8-sig") as lines:
            rows = [json.loads(line) for line in lines if line.strip()]
        return [_segment(row) for row in rows if row["split"] == split]


def hold_out(segments: Sequence[Segment], share: float) -> tuple[list[Segment], list[Segment]]:
    """Split by video, because some are annotated twice. BDD-X's own validation split has no signals."""
    parts: tuple[list[Segment], list[Segment]] = [], []
    for segment in segments:
        parts[zlib.crc32(segment.video.encode()) < share * 2**32].append(segment)
    return parts
