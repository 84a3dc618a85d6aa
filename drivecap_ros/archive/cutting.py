"""Writes search hits as captioned clips or bags."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from drivecap_ros.archive.options import size_of
from drivecap_ros.archive.search import Hit
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.bag import write_bag
from drivecap_ros.outputs.destinations import check_outputs, check_outside
from drivecap_ros.outputs.files import BAGS, OVERLAY, is_own_output, write_overlay
from drivecap_ros.sources.inputs import is_bag
from drivecap_ros.sources.recording import open_recording

_log = logging.getLogger(__name__)

_STEM_CHARACTERS = 50


def cut_hits(
    hits: Sequence[Hit], folder: str | Path, ending: str = OVERLAY, margin: float = 2.0
) -> list[Path]:
    """A file for each hit, named by rank, recording and time. One that fails does not stop the others."""
    if not 0 <= margin < math.inf:
        raise DrivecapError(f"the margin must be zero or more seconds, not {margin:g}")
    for recording in {hit.path for hit in hits if hit.path}:
        check_outside(Path(folder), recording)  # frames with a folder among them are no recording
    if Path(folder).is_file():
        raise DrivecapError(f"cannot write {folder}: it is a file, not a folder")
    written = []
    for rank, hit in enumerate(hits, 1):
        stem = "".join(c if c.isalnum() else "_" for c in (hit.path or Path(hit.source)).stem)
        path = Path(folder, f"{rank:02}-{stem[:_STEM_CHARACTERS]}-{hit.start:.0f}s{ending}")
        try:
            _cut(hit, path, (hit.start - margin, hit.end + margin))
            written.append(path)
        except DrivecapError as error:
            _log.warning("%s", error)
    if len(written) < len(hits):
        raise DrivecapError(f"{len(hits) - len(written)} of {len(hits)} hits could not be cut out")
    return written


def _cut(hit: Hit, path: Path, span: tuple[float, float]) -> None:
    if hit.path is None:
        raise DrivecapError(
            f"{hit.source}: there is no such recording, or several, here or above the results"
        )
    if hit.origin.get("bytes") not in (None, size_of(hit.path)):
        raise DrivecapError(f"{hit.path} has changed since it was captioned")
    path.parent.mkdir(parents=True, exist_ok=True)
    check_outputs([path], [hit.path], endings=(OVERLAY, *BAGS))
    if path.exists() and not is_own_output(path):
        raise DrivecapError(f"cannot write {path}: it exists, and drivecap did not write it")
    reading = hit.origin.get("reading", {})
    if path.suffix == OVERLAY or is_bag(hit.path):  # only a video that becomes a bag needs its signal table
        reading = {key: reading[key] for key in ("image_topic", "frame_rate") if key in reading}
        reading["motion"] = False
    with open_recording(hit.path, **reading) as recording, staged(path) as temporary:
        if path.suffix == OVERLAY:
            write_overlay(temporary, recording.between(*span), hit.spans, lambda t: None)
        else:
            captions = [each.caption for each in hit.spans]
            write_bag(temporary, path, recording, captions, "", reading.get("image_topic"), span=span)
