"""Output files: their endings, and the writer of each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, RawFrame
from drivecap_ros.outputs.spans import Span, shown_at
from drivecap_ros.outputs.subtitles import cues_of, write_srt, write_vtt
from drivecap_ros.outputs.tables import write_csv, write_jsonl
from drivecap_ros.sources.recording import Recording

TABLES = {".jsonl": write_jsonl, ".csv": write_csv}
DATASET = ".parquet"
SUBTITLES = {".srt": write_srt, ".vtt": write_vtt}
OVERLAY = ".mp4"
REPORT = ".html"
BAGS = (".db3", ".mcap")
ENDINGS = (*TABLES, DATASET, *SUBTITLES, OVERLAY, REPORT, *BAGS)
_OVERLAY_MARK = "drivecap overlay"
CAPTION_TOPIC, CONTROL_TOPIC = "/drivecap/caption", "/drivecap/control"


def is_own_output(path: Path) -> bool:
    """Whether this is an overlay video, or a bag of one file to which captions were added."""
    with suppress(Exception):  # a file that cannot be read is reported when it is opened as an input
        if path.suffix.lower() == OVERLAY and path.is_file():
            import av

            with path.open("rb") as file, av.open(file, format="mp4") as video:
                return video.metadata.get("comment") == _OVERLAY_MARK
        if path.suffix.lower() in BAGS and path.is_file():
            from rosbags.rosbag2 import Reader

            with Reader(path) as bag:
                return CAPTION_TOPIC in bag.topics
    return False


def write_table(path: Path, ending: str, captions: Iterable[tuple[str, Caption]]) -> None:
    with open_text(path) as file:
        TABLES[ending](file, captions)


def write_subtitles(path: Path, ending: str, spans: Sequence[Span]) -> None:
    with open_text(path) as file:
        SUBTITLES[ending](file, cues_of(spans))


def open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="replace", newline="")


def write_overlay(
    path: Path, recording: Recording, spans: Sequence[Span], progress: Callable[[float], None]
) -> None:
    from drivecap_ros.outputs.video import OverlayVideo

    image = None
    with OverlayVideo(path, comment=_OVERLAY_MARK) as video:
        for frame in recording:
            if not isinstance(frame, RawFrame):
                continue
            try:
                image = frame.load()
            except DrivecapError:  # the frame before it stays on screen
                if image is None:
                    continue
            video.write(frame.t, image, shown_at(spans, frame.t))
            progress(frame.t)
