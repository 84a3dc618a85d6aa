"""A copy of a bag with captions added, or a video as such a bag. ROS need not be installed."""

from __future__ import annotations

import heapq
import logging
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rosbags.interfaces import (
    QosDurability,
)
from rosbags.rosbag2 import StoragePlugin

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import SAME_TIME, Caption
from drivecap_ros.outputs.bag_contents import BagContents, Shot, VideoContents
from drivecap_ros.outputs.destinations import check_new_bag
from drivecap_ros.outputs.files import CAPTION_TOPIC, CONTROL_TOPIC
from drivecap_ros.outputs.messages import CAPTION_TYPE, CONTROL_TYPE, Library, bag_types, caption_in
from drivecap_ros.outputs.records import Record, channel_of, naming_write_faults, write_records
from drivecap_ros.outputs.timeline import printable
from drivecap_ros.sources.bag import Bag
from drivecap_ros.sources.inputs import is_bag
from drivecap_ros.sources.recording import Recording

_log = logging.getLogger(__name__)

_LATCHED_KEPT = 100  # of a topic; each of its publishers may have latched one


def write_bag(
    path: Path,
    name: Path,
    recording: Recording,
    captions: Sequence[Caption],
    model: str,
    image_topic: str | None = None,
    progress: Callable[[float], None] = lambda t: None,
    span: tuple[float, float] | None = None,
) -> None:
    """Write to `path` the one-file bag that will be called `name`, a .db3 or .mcap; or a `span` of it."""
    storage = StoragePlugin.MCAP if name.suffix.lower() == ".mcap" else StoragePlugin.SQLITE3
    with ExitStack() as stack:
        contents: BagContents | VideoContents
        if is_bag(recording.path):
            contents = BagContents(stack.enter_context(Bag(recording.path, image_topic, None)))
        else:
            contents = VideoContents(recording.between(*span) if span else recording)
        shots = contents.shots()
        added = _caption_records(captions, shots, str(recording.path), model)
        if not shots:
            raise DrivecapError(f"cannot write {name}: there were no frames")
        kept = _within(contents.records(), shots, span) if span else contents.records()
        records = heapq.merge(_without_captions(kept), added, key=lambda record: record.ns)

        stack.enter_context(naming_write_faults(name))
        # rosbags only writes folders, and names the file, also in its metadata, after the folder.
        folder = Path(
            stack.enter_context(TemporaryDirectory(prefix=".drivecap-", dir=path.parent)), name.stem
        )
        write_records(folder, records, storage, lambda ns: progress(max(0.0, (ns - shots[0].ns) * 1e-9)))
        check_new_bag(name)  # again: captioning took a while
        (folder / f"{name.stem}{name.suffix.lower()}").replace(path)


def rosbags_library() -> Library:
    return Library(bag_types().types.__getitem__, lambda values: np.array(values, np.float32))


def _caption_records(
    captions: Sequence[Caption], shots: Sequence[Shot], source: str, model: str
) -> Iterator[Record]:
    """Each caption has its newest frame's header, and is stored at that frame's time."""
    library = rosbags_library()
    text, control = channel_of(CAPTION_TOPIC, CAPTION_TYPE), channel_of(CONTROL_TOPIC, CONTROL_TYPE)
    for caption in captions:
        shot = _shot_at(shots, caption.t)
        message = caption_in(library, caption, shot.header, printable(source), model, 0)
        yield Record.of(text, shot.ns, message)
        if caption.control is not None:
            yield Record.of(control, shot.ns, message.control)


def _within(records: Iterable[Record], shots: Sequence[Shot], span: tuple[float, float]) -> Iterator[Record]:
    """The records from the span's first frame to its last, led by what was latched, such as /tf_static."""
    first, last = (_shot_at(shots, t).ns for t in span)
    latched: dict[str, deque[Record]] = defaultdict(lambda: deque(maxlen=_LATCHED_KEPT))
    for record in takewhile(lambda record: record.ns <= last, records):
        if record.ns >= first:
            while latched:
                yield from latched.popitem()[1]
            yield record
        elif any(qos.durability is QosDurability.TRANSIENT_LOCAL for qos in record.channel.qos):
            latched[record.channel.topic].append(Record(record.channel, first, bytes(record.data)))


def _shot_at(shots: Sequence[Shot], t: float) -> Shot:
    return shots[max(bisect_right(shots, t + SAME_TIME, key=lambda shot: shot.t) - 1, 0)]


def _without_captions(records: Iterable[Record]) -> Iterator[Record]:
    old = 0
    for record in records:
        if record.channel.topic in (CAPTION_TOPIC, CONTROL_TOPIC):
            old += record.channel.topic == CAPTION_TOPIC
        else:
            yield record
    if old:
        _log.warning("the copy has the new captions in place of the bag's %d old ones", old)
