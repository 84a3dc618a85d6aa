"""Lays drives out as the raw BDD-X download: sentences for segments, split lists and GPS logs."""

from __future__ import annotations

import csv
import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .labels import label
from .world import Drive

SHORTEST_SEGMENT = 2  # ADAPT pads a shorter one with its neighbours, which show other actions
_COLUMNS = [
    f"Answer.{k}{field}" for k in range(1, 16) for field in ("start", "end", "action", "justification")
]
_START_MS = 1_500_000_000_000
_DEGREES_PER_METRE = 1 / 111_320  # at the equator, where the town lies

NARRATIONS = {
    "stopped": ("The car is stopped", "The car waits"),
    "accelerating": ("The car is accelerating", "The car speeds up"),
    "cruising": ("The car is driving down the street", "The car drives at a steady speed"),
    "slowing": ("The car is slowing down", "The car brakes"),
    "turn_left": ("The car is turning left", "The car makes a left turn"),
    "turn_right": ("The car is turning right", "The car makes a right turn"),
}
REASONS = {
    "red_light": ("because the light is red.", "for the red light."),
    "yellow_light": ("because the light is yellow.", "for the yellow light."),
    "green_light": ("because the light is green.", "since the light is green."),
    "stop_sign": ("because there is a stop sign.", "for the stop sign."),
    "pedestrian": ("because a pedestrian is crossing the street.", "for a pedestrian in the road."),
    "clear_road": ("because the road is clear.", "since there are no cars ahead."),
}
LEAD_REASONS = {
    "stopped": ("because the car in front is stopped.", "for stopped traffic ahead."),
    "slowing": ("because the car in front is stopped.", "for stopped traffic ahead."),
    "accelerating": ("because the car in front is speeding up.", "since traffic is moving."),
    "cruising": ("because the car in front is moving.", "to keep up with traffic."),
}
WITHOUT_CAUSE = {
    "slows for a turn": "to prepare for a turn.",
    "turns at the junction": "to enter another street.",
    "a parked car pulls out ahead": "while a parked car pulls out.",
}
"""By a span's note. None of these cites evidence."""
NO_REASON = "for no visible reason."


class Segment(NamedTuple):
    start: int
    end: int
    action: str
    justification: str


def segments(drive: Drive) -> list[Segment]:
    """Every run of one action and cause that lasts 2 s once its times are whole, as BDD-X's are."""
    rng = np.random.default_rng([drive.seed, 2])
    found = []
    for (action, cause), run in groupby(label(drive)["spans"], lambda span: (span["action"], span["cause"])):
        spans = list(run)
        start, end = round(spans[0]["start"]), round(spans[-1]["end"])
        if end - start < SHORTEST_SEGMENT:
            continue
        if cause is None:
            reason = WITHOUT_CAUSE.get(spans[0]["note"], NO_REASON)
        else:
            reason = rng.choice(LEAD_REASONS[action] if cause == "lead_vehicle" else REASONS[cause])
        found.append(Segment(start, end, str(rng.choice(NARRATIONS[action])), str(reason)))
    return found


def video_path(folder: Path, drive: Drive) -> Path:
    return folder / "videos" / f"sim_{drive.seed:04d}.mp4"


def write_labels(folder: Path, splits: Mapping[str, Sequence[Drive]]) -> None:
    """Everything but the videos."""
    (folder / "info").mkdir(exist_ok=True)
    rows: list[list[object]] = []
    for split, drives in splits.items():
        lines = []
        for drive in drives:
            video = video_path(folder, drive)
            cells = [cell for segment in segments(drive) for cell in segment]
            rows.append([video.name, *cells, *[""] * (len(_COLUMNS) - len(cells))])
            lines.append(f"{len(rows)}_{video.stem}\n")
            (folder / "info" / f"{video.stem}.json").write_text(json.dumps(_info(drive)))
        (folder / f"{split}.txt").write_text("".join(lines))
    with (folder / "BDD-X-Annotations_v1.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["Input.Video", *_COLUMNS], *rows])


def _info(drive: Drive) -> dict[str, object]:
    """A fix every second, as a phone logs them, but without noise."""
    seconds = np.arange(int(drive.duration) + 1)
    ego = drive.ego.sample(seconds)
    columns = {
        "timestamp": _START_MS + 1000 * seconds,
        "latitude": ego.y * _DEGREES_PER_METRE,
        "longitude": ego.x * _DEGREES_PER_METRE,
        "speed": ego.speed,
        "course": np.round(90.0 - np.degrees(ego.heading), 4) % 360.0,
        "accuracy": np.ones(len(seconds)),
    }
    fixes = [{name: values[i].item() for name, values in columns.items()} for i in seconds]
    return {"startTime": _START_MS, "endTime": fixes[-1]["timestamp"], "locations": fixes}
