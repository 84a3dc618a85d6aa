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
from typing import Any

import numpy as np
from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag2,
    MessageDefinition,
    MessageDefinitionFormat,
    QosDurability,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.metadata import dump_qos_v8

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import SAME_TIME, Caption
from drivecap_ros.outputs.bag_contents import BagContents, Channel, Record, Shot, VideoContents, channel_of
from drivecap_ros.outputs.files import BAG_VERSION, CAPTION_TOPIC, CONTROL_TOPIC, check_new_bag
from drivecap_ros.outputs.live_bag import naming_write_faults
from drivecap_ros.outputs.messages import CAPTION_TYPE, CONTROL_TYPE, Library, bag_types, caption_in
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


def write_records(
    folder: Path,
    records: Iterable[Record],
    storage: StoragePlugin = StoragePlugin.SQLITE3,
    written: Callable[[int], None] = lambda ns: None,
) -> None:
    """Write a new bag folder."""
    with Writer(folder, version=BAG_VERSION, storage_plugin=storage) as writer:
        connections: dict[tuple[str, str], Connection] = {}
        for channel, ns, data in records:
            if (key := (channel.topic, channel.msgtype)) not in connections:
                connections[key] = _connect(writer, channel)
            writer.write(connections[key], ns, data)
            written(ns)


def rosbags_library() -> Library:
    return Library(bag_types().types.__getitem__, lambda values: np.array(values, np.float32))


def _connect(writer: Any, channel: Channel) -> Connection:
    topic, msgtype, definition, digest, qos = channel
    if definition and digest:
        return writer.add_connection(
            topic, msgtype, msgdef=definition, rihs01=digest, offered_qos_profiles=qos
        )
    # rosbags' own method insists on both, and a made-up hash would make readers refuse the bag.
    text = MessageDefinition(MessageDefinitionFormat.MSG, definition)
    extra = ConnectionExtRosbag2("cdr", list(qos))
    connection = Connection(len(writer.connections) + 1, topic, msgtype, text, digest, 0, extra, writer)
    if msgtype not in writer.added_types and (definition or writer.storage_plugin is StoragePlugin.MCAP):
        writer.storage.add_msgtype(connection)
        writer.added_types.add(msgtype)
    writer.storage.add_connection(connection, dump_qos_v8(list(qos)))
    writer.connections.append(connection)
    writer.counts[connection.id] = 0
    return connection


def _caption_records(
    captions: Sequence[Caption], shots: Sequence[Shot], source: str, model: str
) -> Iterator[Record]:
    """Each caption has its newest frame's header, and is stored at that frame's time."""
    store, library = bag_types(), rosbags_library()
    text, control = channel_of(CAPTION_TOPIC, CAPTION_TYPE), channel_of(CONTROL_TOPIC, CONTROL_TYPE)
    for caption in captions:
        shot = _shot_at(shots, caption.t)
        message = caption_in(
            library, caption, shot.header, source.encode(errors="replace").decode(), model, 0
        )
        yield Record(text, shot.ns, store.serialize_cdr(message, CAPTION_TYPE))
        if caption.control is not None:
            yield Record(control, shot.ns, store.serialize_cdr(message.control, CONTROL_TYPE))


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
