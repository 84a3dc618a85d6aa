"""One drive as a bag of camera, odometry and annotations."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import SAME_TIME, MotionSample
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.records import (
    CAMERA,
    Record,
    camera_message,
    channel_of,
    header_at,
    new_message,
    video_ns,
    write_records,
)
from drivecap_ros.training.convert.odometry import ODOMETRY, Odometer
from drivecap_ros.training.convert.source import Contents, Picture
from drivecap_ros.training.dataset import NOTE, Drive, Label, stored_size
from drivecap_ros.training.sampling import cut

ANNOTATION = "/drivecap/annotation", "drivecap_ros/msg/Annotation"
_VERSION = 1  # rosbags ignores the defaults in a definition


def write_drive(bag: Path, contents: Contents, origin: str, check: Callable[[], None]) -> Drive:
    """Write the new folder `bag`, with its note. `check` is called often, and may raise to give up."""
    items, early = iter(contents.items), []
    for item in items:
        early.append(item)
        if isinstance(item, Picture):
            break
    else:
        raise DrivecapError(f"{bag.name}: no frame can be decoded")
    start = early[-1].t  # a bag's time counts from its first frame, and the source's first may be damaged
    duration = contents.duration - start
    labels = [_shifted(label, start, contents.duration) for label in contents.labels]
    frame_times: list[float] = []
    has_motion = False

    def measured() -> Iterator[Record]:
        nonlocal has_motion
        camera, odometry, odometer = channel_of(*CAMERA), channel_of(*ODOMETRY), Odometer()
        for item in chain(early, items):
            if not 0 <= (t := item.t - start) <= duration + SAME_TIME:
                continue
            if not isinstance(item, MotionSample):
                frame_times.append(t)
                yield Record.of(camera, video_ns(t), camera_message(t, item.jpeg))
            elif (message := odometer.message(replace(item, t=t))) is not None:
                has_motion = True
                yield Record.of(odometry, video_ns(t), message)

    records = heapq.merge(measured(), _annotations(labels, duration), key=lambda record: record.ns)
    write_records(bag, records, written=lambda _: check())
    labels = [label if _is_filmed(label, frame_times) else replace(label, cut=None) for label in labels]
    remarks = contents.remarks or ([] if has_motion else ["no valid speed"])
    drive = Drive(bag, origin, tuple(labels), has_motion, stored_size(bag), tuple(dict.fromkeys(remarks)))
    with staged(bag / NOTE) as note:
        note.write_text(drive.note())
    return drive


def _shifted(label: Label, start: float, duration: float) -> Label:
    said = label.annotation
    span = cut(max(said.start, 0), said.end, duration)
    annotation = replace(said, start=said.start - start, end=said.end - start)
    return replace(label, annotation=annotation, cut=span and (max(span[0] - start, 0), span[1] - start))


def _is_filmed(label: Label, frame_times: Sequence[float]) -> bool:
    if label.cut is None:
        return False
    first, last = (bisect_left(frame_times, t - SAME_TIME) for t in label.cut)
    return first < last


def _annotations(labels: Sequence[Label], duration: float) -> Iterator[Record]:
    channel = channel_of(*ANNOTATION)
    for label in sorted(labels, key=lambda label: label.annotation.start):
        said = label.annotation
        ns = video_ns(min(max(said.start, 0), duration))
        message = new_message(
            channel.msgtype,
            header=header_at(ns, "camera"),
            version=_VERSION,
            number=label.number,
            label_set=label.label_set,
            split=label.split,
            start=said.start,
            end=said.end,
            narration=said.narration,
            reasoning=said.reasoning,
        )
        yield Record.of(channel, ns, message)
