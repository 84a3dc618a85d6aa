"""Writes the report: a page that holds everything it shows, and may request nothing."""

from __future__ import annotations

import hashlib
import os
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from jinja2 import Environment, StrictUndefined

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Action
from drivecap_ros.outputs.report.events import events_of, illustrated
from drivecap_ros.outputs.report.footage import read_footage
from drivecap_ros.outputs.report.plots import Trace
from drivecap_ros.outputs.spans import Span
from drivecap_ros.outputs.timeline import KMH_PER_MPS, clock
from drivecap_ros.sources.recording import Recording

if TYPE_CHECKING:
    from drivecap_ros.story.teller import Sentence

MAX_SECONDS = 2 * 3600
MOST_STILLS = 36
_CHUNK_BYTES = 1 << 20  # of video, so that neither we nor the browser hold it as one string
_LANES = {
    Action.ACCELERATING: "Accelerating",
    Action.CRUISING: "Cruising",
    Action.MOVING: "Moving",
    Action.TURN_LEFT: "Left turn",
    Action.TURN_RIGHT: "Right turn",
    Action.SLOWING: "Slowing",
    Action.STOPPED: "Stopped",
    Action.REVERSING: "Reversing",
    Action.UNKNOWN: "Unknown",
}


def check_length(recording: Recording) -> None:
    if recording.duration > MAX_SECONDS:
        raise DrivecapError(
            f"{recording.path}: it lasts {_length(recording.duration)}, and an .html report holds at most "
            f"{_length(MAX_SECONDS)}; write .vtt or .mp4 instead, or cut it"
        )


def write_report(
    path: Path,
    recording: Recording,
    spans: Sequence[Span],
    story: Sequence[Sentence] = (),
    whole: bool = False,
    progress: Callable[[float], None] = lambda t: None,
) -> None:
    """With `whole`, the one span tells of all the drive, so its evidence belongs to no frame."""
    duration = max(recording.duration, spans[-1].end)
    events = events_of(spans)
    pictured = [] if whole else illustrated(events, MOST_STILLS)
    markup, style, script = (
        files(__package__).joinpath(f"page.{ending}").read_text("utf-8") for ending in ("html", "css", "js")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"base64": _base64, "sha256": _sha256, "clock": clock, "sentence": _sentence}
    with TemporaryDirectory(prefix="drivecap-") as folder:
        video_path = Path(folder, "video.mp4")
        times = [event.caption.t for event in pictured]
        footage = read_footage(recording, [] if whole else spans, duration, times, video_path, progress)
        actions = {event.caption.action for event in events}
        with video_path.open("rb") as video, path.open("wb") as page:
            environment.from_string(markup).stream(
                name=Path(os.path.abspath(recording.path)).name,
                duration=round(duration, 3),
                whole=whole,
                facts=_facts(duration, footage.gauges.speed),
                events=events,
                lanes={action: label for action, label in _LANES.items() if action in actions},
                speed=footage.gauges.speed_plot(),
                heading=footage.gauges.heading_plot(),
                story=story,
                poster=footage.poster,
                stills=[
                    (event, footage.stills[t])
                    for event, t in zip(pictured, times, strict=True)
                    if t in footage.stills
                ],
                video=iter(partial(video.read, _CHUNK_BYTES), b""),
                style=style,
                script=script,
            ).dump(page, "utf-8", "replace")  # a file's name need not be valid text


def _facts(duration: float, speed: Trace) -> dict[str, str]:
    facts = {"Duration": _length(duration)}
    if speed.seconds:
        metres = speed.absolute_area
        distance = f"{metres:.0f} m" if metres < 999.5 else f"{metres / 1000:.1f} km"
        top = f"{max(abs(value) for line in speed.lines() for _, value in line) * KMH_PER_MPS:.0f} km/h"
        bound = "" if speed.seconds > duration - STALE_SECONDS else "\u2265 "  # the gaps may hold more
        facts |= {"Distance": bound + distance, "Top speed": bound + top}
    return facts


def _length(seconds: float) -> str:
    minutes, rest = divmod(max(1, round(seconds)), 60)
    parts = (minutes // 60, "h"), (minutes % 60, "min"), (rest, "s")
    return " ".join(f"{count} {unit}" for count, unit in parts if count)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _sha256(text: str) -> str:
    return _base64(hashlib.sha256(text.encode()).digest())
