"""The preprocessed release of ADAPT's authors: 32 JPEGs a segment in TSV files, and signals in HDF5.

It has no whole videos. A bag holds one video's segments one after another, with the JPEGs unchanged.
"""

from __future__ import annotations

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from drivecap_ros.drive.errors import parsing
from drivecap_ros.drive.types import Annotation, MotionSample
from drivecap_ros.training.convert.raw import fix
from drivecap_ros.training.convert.source import Contents, Picture, Source
from drivecap_ros.training.dataset import Label
from drivecap_ros.training.sampling import POINTS, SHORTEST_SECONDS, picks

_SPLITS = {"training": "train", "validation": "val", "testing": "test"}
_FRAMES_FILE = re.compile(r"(training|validation|testing)_(\d+)frames.*\.img\.tsv")
_FRAMES_KEY = re.compile(rb"(\d+)/[^\t]+\t|[^\t]+_(\d+)\t")
_USUAL_SECONDS, _LONGEST_SECONDS = 8.0, 40.0
_PAUSE_SECONDS = 4.0  # between segments: long enough for motion to go stale and tracks to be dropped


@dataclass(frozen=True)
class _Row:
    """Where one segment's parts lie."""

    label: Label
    table: Path
    offset: int | None
    frames: int
    signals: Path


def frame_tables(paths: Sequence[Path]) -> dict[str, Path]:
    """For each split the largest, since the release also has a sample of itself."""
    tables = sorted((p for p in paths if _FRAMES_FILE.fullmatch(p.name)), key=lambda p: p.stat().st_size)
    return {table.name.split("_")[0]: table for table in tables}


def release_sources(tables: dict[str, Path]) -> Iterator[Source]:
    by_video: dict[str, list[_Row]] = defaultdict(list)
    for split, table in tables.items():
        root = table.parents[1] if table.parent.name == "frame_tsv" else table.parent
        offsets, lengths = _offsets(table), _lengths(root / "captions_BDDX.json")
        frames = int(table.name.split("_")[1].partition("frames")[0])
        for key, name, number, sentences in _captions(root, split, list(offsets)):
            rows = by_video[name]
            start = rows[-1].label.annotation.end + _PAUSE_SECONDS if rows else 0.0
            annotation = Annotation(start, start + lengths.get(number, _USUAL_SECONDS), *sentences)
            label = Label(name, number, _SPLITS[split], annotation)
            rows.append(
                _Row(label, table, offsets.get(number), frames, root / "processed_video_info" / f"{key}.h5")
            )
    for name, rows in by_video.items():
        files = sorted({path for row in rows for path in (row.table, row.signals) if path.is_file()})
        yield Source(name, files, [row.label for row in rows], partial(_opened, rows))


def _offsets(table: Path) -> dict[int, int]:
    """Where each segment's row starts. The index saves reading tens of gigabytes."""
    index = table.with_suffix(".lineidx")
    with table.open("rb") as file:
        if index.is_file():
            starts = [int(word) for word in index.read_bytes().split() if word.isdigit()]
        else:
            starts = np.cumsum([0, *map(len, file)]).tolist()
        offsets = {}
        for start in starts:
            file.seek(start)
            if key := _FRAMES_KEY.match(file.read(300)):
                offsets[int(key[1] or key[2])] = start
    return offsets


def _lengths(path: Path) -> dict[int, float]:
    """How long each segment lasted, which the TSV files do not say."""
    if not path.is_file():
        return {}
    with parsing(path, "ADAPT's list of segments"):
        return {
            int(row["id"]): min(
                max(float(row["eTime"]) - float(row["sTime"]), SHORTEST_SECONDS), _LONGEST_SECONDS
            )
            for row in json.loads(path.read_bytes())["annotations"]
        }


def _captions(root: Path, split: str, numbers: Sequence[int]) -> list[tuple[str, str, int, tuple[str, str]]]:
    """Key, video, number and sentences. Keys that have no number are matched to the frames' by row."""
    path = root / f"{split}.caption.tsv"
    captions = []
    with parsing(path, "ADAPT's captions"):
        rows = [line.split("\t") for line in path.read_text("utf-8").split("\n") if line]
        for place, (key, text) in enumerate(rows):
            name, said = key.removeprefix(f"{split}_"), json.loads(text)[0]
            if numbered := re.fullmatch(r"(.+)_(\d{5})", name):
                name, number = numbered[1], int(numbered[2])
            elif len(rows) == len(numbers):
                number = numbers[place]
            else:
                raise ValueError(f"{len(rows)} captions without numbers, for {len(numbers)} rows of frames")
            captions.append((key, name, number, (str(said["action"]), str(said["justification"]))))
    return captions


@contextmanager
def _opened(rows: Sequence[_Row]) -> Iterator[Contents]:
    remarks: list[str] = []

    def items() -> Iterator[Picture | MotionSample]:
        for row in rows:
            if pictures := _pictures(row):
                both: list[Picture | MotionSample] = [*pictures, *_fixes(row, remarks)]
                yield from sorted(both, key=lambda item: item.t)

    yield Contents(rows[-1].label.annotation.end, [row.label for row in rows], items(), remarks)


def _pictures(row: _Row) -> list[Picture]:
    """Empty if the row is missing, cut off or damaged."""
    if row.offset is None:
        return []
    try:
        with row.table.open("rb") as file:
            file.seek(row.offset)
            jpegs = [
                np.frombuffer(base64.b64decode(cell), np.uint8) for cell in file.readline().split(b"\t")[2:]
            ]
    except (OSError, ValueError):
        return []
    whole = (data.size and cv2.imdecode(data, cv2.IMREAD_REDUCED_GRAYSCALE_8) is not None for data in jpegs)
    if len(jpegs) != row.frames or not all(whole):
        return []
    times = np.linspace(row.label.annotation.start, row.label.annotation.end, row.frames, endpoint=False)
    return list(map(Picture, times.tolist(), jpegs))


def _fixes(row: _Row, remarks: list[str]) -> list[MotionSample]:
    if not row.signals.is_file():
        remarks.append("a segment without a signal file")
        return []
    import h5py

    try:
        with h5py.File(row.signals, "r") as file:
            series = [np.asarray(file.get(name, [-1]), np.float64).ravel() for name in ("speed", "course")]
        points = [values[picks(len(values), POINTS)].tolist() for values in series]
    except (OSError, IndexError, TypeError, ValueError):
        remarks.append("a damaged signal file")
        return []
    return list(
        map(fix, np.linspace(row.label.annotation.start, row.label.annotation.end, POINTS).tolist(), *points)
    )
