"""Output files: which paths may be written, and which writer each ending has."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import RawFrame
from drivecap_ros.outputs.spans import Span, shown_at
from drivecap_ros.outputs.subtitles import write_srt, write_vtt
from drivecap_ros.outputs.tables import write_csv, write_jsonl
from drivecap_ros.sources.recording import Recording, table_beside

_TABLES = {".jsonl": write_jsonl, ".csv": write_csv}
_SUBTITLES = {".srt": write_srt, ".vtt": write_vtt}
OVERLAY = ".mp4"
BAGS = (".db3", ".mcap")
ENDINGS = (*_TABLES, *_SUBTITLES, OVERLAY, *BAGS)
BAG_VERSION: Final = 8
"""Of the metadata. Humble cannot parse 9."""


@dataclass(frozen=True)
class Result:
    """The captions of one input."""

    source: str
    spans: Sequence[Span]


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], signals: Path | None) -> None:
    """Refuse an unknown ending, a format that cannot hold several inputs, and the loss of an input."""
    tables = [table for table in (signals, *map(table_beside, inputs)) if table is not None]
    for index, output in enumerate(outputs):
        ending = output.suffix.lower()
        if ending not in ENDINGS:
            raise DrivecapError(f"cannot write {output}: its ending must be one of {', '.join(ENDINGS)}")
        if len(inputs) > 1 and ending not in _TABLES:
            raise DrivecapError(
                f"cannot write {output}: {ending} holds one input; for several use .jsonl or .csv"
            )
        if any(_same_file(output, other) for other in outputs[:index]):
            raise DrivecapError(f"cannot write {output}: it is given twice")
        for path in inputs:
            if _same_file(output, path):
                raise DrivecapError(f"cannot write {output}: it would replace the input {path}")
            if any(_same_file(folder, path) for folder in Path(os.path.realpath(output)).parents):
                raise DrivecapError(f"cannot write {output}: it is inside the input {path}")
        for table in tables:
            if _same_file(output, table):
                raise DrivecapError(f"cannot write {output}: it would replace the signal table {table}")
        if ending in BAGS:
            check_new_bag(output)


def check_new_bag(path: Path) -> None:
    if os.path.lexists(path):
        raise DrivecapError(f"cannot write {path}: it exists, and a bag is never overwritten")
    # rosbags puts the path into an SQLite URI as it is, and would open another file.
    if path.suffix.lower() != ".mcap" and set("?#%") & set(os.path.realpath(path)):
        raise DrivecapError(f"cannot write {path}: the full path of an SQLite bag cannot contain ?, # or %")


def write_text(path: Path, ending: str, results: Sequence[Result]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        if ending in _TABLES:
            _TABLES[ending](
                file, ((result.source, span.caption) for result in results for span in result.spans)
            )
        else:
            _SUBTITLES[ending](file, results[0].spans)


def write_overlay(
    path: Path, recording: Recording, spans: Sequence[Span], progress: Callable[[float], None]
) -> None:
    from drivecap_ros.outputs.video import OverlayVideo

    image = None
    with OverlayVideo(path) as video:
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


def _same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else os.path.realpath(a) == os.path.realpath(b)
