"""BDD-X as it is downloaded: an annotation table, split lists, videos and their phones' logs."""

from __future__ import annotations

import csv
import heapq
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from drivecap_ros.drive.buffer import STALE_SECONDS
from drivecap_ros.drive.errors import DrivecapError, parsing
from drivecap_ros.drive.types import Annotation, MotionSample
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.training.convert.source import Contents, Quality, Skip, Source, contents_of
from drivecap_ros.training.convert.splits import read_lists, split_by_name
from drivecap_ros.training.dataset import Label

_VIDEO = "Input.Video"
_ANSWERS = range(1, 15)  # there is a 15th, but ADAPT's numbers do not count it
_VIDEO_ENDINGS = ".mov", ".mp4"
_ALL_SEGMENTS, _FIRST_VAL, _FIRST_TEST = 26_521, 21_143, 23_662
_TOP_SPEED = 120.0


def annotation_table(paths: Sequence[Path]) -> Path | None:
    tables = [path for path in paths if path.suffix.lower() == ".csv" and _is_annotation_table(path)]
    if len({table.read_bytes() for table in tables}) > 1:
        raise DrivecapError(f"several BDD-X annotation tables; keep one of {', '.join(map(str, tables))}")
    return tables[0] if tables else None


def _is_annotation_table(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _VIDEO.encode() in file.readline(10_000)
    except OSError:
        return False


def read_labels(table: Path, splits: Mapping[str, str]) -> list[Label]:
    """Every complete segment, numbered as ADAPT numbers them. `split` is empty if the lists do not tell."""
    labels: list[Label] = []
    sets: dict[str, int] = defaultdict(int)
    try:
        with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = list(csv.DictReader(file, restval=""))
    except csv.Error as error:
        raise DrivecapError(f"{table}: {error}") from None
    for row in rows:
        if all(row.get(title) for title in (_VIDEO, "Answer.1start", "Answer.1justification")):
            name = PurePosixPath(row[_VIDEO].strip()).stem
            sets[name] += 1
            for annotation in filter(None, (_annotation(row, answer) for answer in _ANSWERS)):
                labels.append(Label(name, len(labels), "", annotation, sets[name]))
    if not labels:
        raise DrivecapError(f"{table}: no row has a video and a complete answer")
    return [replace(label, split=split) for label, split in zip(labels, _splits(labels, splits), strict=True)]


def _annotation(row: Mapping[str, str], answer: int) -> Annotation | None:
    start, end, narration, reasoning = (
        row.get(f"Answer.{answer}{part}", "") for part in ("start", "end", "action", "justification")
    )
    try:
        span = float(start), float(end)
    except ValueError:
        return None
    return (
        Annotation(*span, narration, reasoning)
        if narration and reasoning and math.isfinite(sum(span))
        else None
    )


def _splits(labels: Sequence[Label], splits: Mapping[str, str]) -> list[str]:
    if not splits and len(labels) == _ALL_SEGMENTS:
        return [
            "train" if n < _FIRST_VAL else "val" if n < _FIRST_TEST else "test" for n in range(len(labels))
        ]
    if not splits:
        return [split_by_name(label.video) for label in labels]
    # The lists omit a few videos that ADAPT uses. Such a video takes the split that surrounds its first row.
    listed = [splits.get(label.video, "") for label in labels]
    before, after = _carried_on(listed), _carried_on(listed[::-1])[::-1]
    found = dict(splits)
    for label, earlier, later in zip(labels, before, after, strict=True):
        found.setdefault(label.video, earlier if earlier == later else "")
    return [found[label.video] for label in labels]


def _carried_on(splits: list[str]) -> list[str]:
    last = ""
    return [(last := split or last) for split in splits]


def fix(t: float, speed: float, course: float) -> MotionSample:
    """A phone's reading, in m/s and compass degrees. It writes -1 for what it does not know."""
    return MotionSample(
        t,
        speed if 0 <= speed <= _TOP_SPEED else None,
        heading=math.radians(90 - course) if 0 <= course <= 360 else None,
    )


def read_log(path: Path, duration: float) -> list[MotionSample]:
    """The fixes of an info file, on the time line of its video."""
    with parsing(path, "a BDD info file"):
        info = json.loads(path.read_bytes())
        rows = {float(row["timestamp"]) / 1000: row for row in info["locations"]}
        first, last = min(rows, default=0.0), max(rows, default=0.0)
        # Fixes have the satellites' time and `startTime` the phone's, which can be seconds off. So fixes
        # that span the video start with it, as they do for BDD-X's authors.
        together = abs(last - first - duration) <= STALE_SECONDS
        start = first if together else float(info["startTime"]) / 1000
        return [
            fix(
                round(t - start, 6),
                *(-1 if row.get(k) is None else float(row[k]) for k in ("speed", "course")),
            )
            for t, row in sorted(rows.items())
        ]


@contextmanager
def _opened(video: Path, log: Path | None, labels: Sequence[Label], quality: Quality) -> Iterator[Contents]:
    with open_recording(video, motion=False) as recording:
        contents = contents_of(recording, labels, quality, [] if log else ["no info file"])
        try:
            fixes = read_log(log, contents.duration) if log else []
        except DrivecapError:
            fixes = []
            contents.remarks.append("a damaged info file")
        yield replace(contents, items=heapq.merge(contents.items, fixes, key=lambda item: item.t))


def raw_sources(table: Path, paths: Sequence[Path], quality: Quality) -> Iterator[Source | Skip]:
    by_video: dict[str, list[Label]] = defaultdict(list)
    for label in read_labels(table, read_lists(paths, numbered=True)):
        by_video[label.video].append(label)
    videos = {path.stem: path for path in paths if path.suffix.lower() in _VIDEO_ENDINGS}
    # BDD100K's object labels have the same names, so a log in a folder called info wins.
    logs = {p.stem: p for p in sorted(paths, key=lambda p: "info" in p.parts) if p.suffix == ".json"}
    for name, labels in by_video.items():
        if name not in videos:
            yield Skip("no video file", name)
        elif not labels[0].split:
            yield Skip("in no split list", name)
        else:
            video, log = videos[name], logs.get(name)
            opened = partial(_opened, video, log, labels, quality)
            yield Source(name, [video, log] if log else [video], (labels, quality), opened)
