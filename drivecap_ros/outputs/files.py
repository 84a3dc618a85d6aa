"""Output files: which paths may be written, and which writer each ending has."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final, TextIO

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption, RawFrame
from drivecap_ros.outputs.atomic import check_writable
from drivecap_ros.outputs.spans import Span, shown_at
from drivecap_ros.outputs.subtitles import cues_of, write_srt, write_vtt
from drivecap_ros.outputs.tables import write_csv, write_jsonl
from drivecap_ros.sources.beside import tables_beside
from drivecap_ros.sources.inputs import time_files
from drivecap_ros.sources.recording import Recording

TABLES = {".jsonl": write_jsonl, ".csv": write_csv}
DATASET = ".parquet"
SUBTITLES = {".srt": write_srt, ".vtt": write_vtt}
OVERLAY = ".mp4"
REPORT = ".html"
BAGS = (".db3", ".mcap")
ENDINGS = (*TABLES, DATASET, *SUBTITLES, OVERLAY, REPORT, *BAGS)
BAG_VERSION: Final = 8
"""Of the metadata. Humble cannot parse 9."""
_OVERLAY_MARK = "drivecap overlay"
CAPTION_TOPIC, CONTROL_TOPIC = "/drivecap/caption", "/drivecap/control"


def check_outputs(
    outputs: Sequence[Path],
    inputs: Sequence[Path],
    signals: Path | None = None,
    dbc: Path | None = None,
    endings: Sequence[str] = ENDINGS,
) -> None:
    """Refuse an unknown ending, a format that cannot hold several inputs, and the loss of an input."""
    read = {signals: "the signal table", dbc: "the DBC file"}
    for path in inputs:
        read |= dict.fromkeys(tables_beside(path), "the signal table")
        read |= dict.fromkeys(time_files(path), "the frame times")  # a new file there would be read as such
    for index, output in enumerate(outputs):
        ending = output.suffix.lower()
        if ending not in endings:
            raise DrivecapError(f"cannot write {output}: its ending must be one of {', '.join(endings)}")
        if len(inputs) > 1 and ending not in (*TABLES, DATASET):
            raise DrivecapError(
                f"cannot write {output}: {ending} holds one input; for several use .jsonl, .csv or .parquet"
            )
        if any(same_file(output, other) for other in outputs[:index]):
            raise DrivecapError(f"cannot write {output}: it is given twice")
        for path in inputs:
            if same_file(output, path):
                raise DrivecapError(f"cannot write {output}: it would replace the input {path}")
            check_outside(output, path)
        for file, role in read.items():
            if file is not None and same_file(output, file):
                raise DrivecapError(f"cannot write {output}: it would replace {role} {file}")
        if ending in BAGS:
            check_new_bag(output)
        if ending != DATASET:
            check_writable(output)
        folder = output if output.is_dir() else Path(os.path.realpath(output)).parent
        if folder.is_dir() and not os.access(folder, os.W_OK):
            raise DrivecapError(f"cannot write {output}: its folder is read-only")


def check_outside(output: Path, recording: Path) -> None:
    real = Path(os.path.realpath(output))
    if any(same_file(place, recording) for place in (real, *real.parents)):
        raise DrivecapError(f"cannot write {output}: it is inside the input {recording}")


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


def check_new_bag(path: Path) -> None:
    if os.path.lexists(path):
        raise DrivecapError(f"cannot write {path}: it exists, and a bag is never overwritten")
    # rosbags puts the path into an SQLite URI as it is, and would open another file.
    if path.suffix.lower() != ".mcap" and set("?#%") & set(os.path.realpath(path)):
        raise DrivecapError(f"cannot write {path}: the full path of an SQLite bag cannot contain ?, # or %")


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


def same_file(a: Path, b: Path) -> bool:
    return (
        a.samefile(b)
        if os.path.exists(a) and os.path.exists(b)
        else os.path.realpath(a) == os.path.realpath(b)
    )
