"""One pass over a recording, for the report's video, its motion and its still frames."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.pictures import jpeg, shrink
from drivecap_ros.drive.types import SAME_TIME, Image, RawFrame, Series
from drivecap_ros.outputs.overlay import draw_boxes
from drivecap_ros.outputs.report.plots import Gauges
from drivecap_ros.outputs.spans import Span, shown_at
from drivecap_ros.outputs.video import OverlayVideo
from drivecap_ros.sources.recording import Recording

_VIDEO_BITS = 8 * 10_000_000  # so that, with its stills and in base64, the page fits in a mail
_LEAST_BIT_RATE, _MOST_BIT_RATE = 80_000, 1_500_000
_STILL_PIXELS, _STILL_QUALITY = 640 * 360, 75


class Quality(NamedTuple):
    bit_rate: int
    pixels: int
    frame_rate: int


class Still(NamedTuple):
    jpeg: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Footage:
    poster: Still
    stills: dict[float, Still]
    gauges: Gauges


def quality_for(duration: float) -> Quality:
    """The most that the video may take. With fewer bits, a small sharp picture beats a large smeared one."""
    bit_rate = round(min(max(_VIDEO_BITS / duration, _LEAST_BIT_RATE), _MOST_BIT_RATE))
    if bit_rate >= 700_000:
        return Quality(bit_rate, 960 * 540, 30)
    return Quality(bit_rate, 640 * 360, 15) if bit_rate >= 200_000 else Quality(bit_rate, 480 * 270, 5)


def read_footage(
    recording: Recording,
    spans: Sequence[Span],
    duration: float,
    still_times: Iterable[float],
    video_path: Path,
    progress: Callable[[float], None],
) -> Footage:
    """Writes the video, with the evidence's boxes. A still is the newest frame at its time."""
    quality, gauges = quality_for(duration), Gauges(duration)
    due = deque(sorted(still_times))
    stills: dict[float, Still] = {}
    poster: Still | None = None
    newest: RawFrame | None = None
    written = -math.inf

    def slot(t: Any) -> Any:
        return np.floor(t * quality.frame_rate + 0.25)  # the quarter keeps jitter from dropping frames

    def needed(times: Series) -> NDArray[np.bool_]:
        marks = np.diff(slot(times), prepend=-np.inf) > 0
        marks[times.searchsorted(np.array(due) + SAME_TIME, "right") - 1] = True
        return marks

    def take_stills(before: float) -> None:
        while due and due[0] + SAME_TIME < before:
            t = due.popleft()
            with suppress(DrivecapError):
                if newest is not None:
                    stills[t] = _still(newest.load())

    with OverlayVideo(video_path, quality.bit_rate) as video:
        for item in recording.read(needed):
            if not isinstance(item, RawFrame):
                gauges.add(item)
                continue
            take_stills(item.t)
            newest = item
            if slot(item.t) <= written:
                continue
            try:
                image = _reduced(item.load(), quality.pixels)
            except DrivecapError:  # the frame before it stays on screen
                continue
            # The video's clock starts at its first frame, which must be the input's 0 even if that was lost.
            video.write(item.t if poster else 0.0, draw_boxes(image, shown_at(spans, item.t)), None)
            poster, written = poster or _still(image), slot(item.t)
            progress(item.t)
        take_stills(math.inf)
    assert poster is not None
    return Footage(poster, stills, gauges)


def _reduced(image: Image, pixels: int) -> Image:
    """By area, so that a very wide picture keeps its detail."""
    height, width = image.shape[:2]
    return shrink(image, round(max(width, height) * math.sqrt(pixels / (width * height))))


def _still(image: Image) -> Still:
    small = _reduced(image, _STILL_PIXELS)
    return Still(jpeg(small, _STILL_QUALITY).tobytes(), small.shape[1], small.shape[0])
