"""Serialised messages, and new ROS 2 bags of them. ROS need not be installed."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag2,
    MessageDefinition,
    MessageDefinitionFormat,
    Qos,
)
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.rosbag2.metadata import dump_qos_v8
from rosbags.typesys.store import Typestore

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.outputs.messages import bag_types

BAG_VERSION: Final = 8
"""Of the metadata. Humble cannot parse 9."""
CAMERA = "/camera/image/compressed", "sensor_msgs/msg/CompressedImage"
_VIDEO_START_NS = 10**9  # a stamp of zero would mean "none"


class Channel(NamedTuple):
    topic: str
    msgtype: str
    definition: str
    digest: str
    qos: Sequence[Qos] = ()


class Record(NamedTuple):
    channel: Channel
    ns: int
    data: bytes | memoryview

    @classmethod
    def of(cls, channel: Channel, ns: int, message: Any) -> Record:
        return cls(channel, ns, bag_types().serialize_cdr(message, channel.msgtype))


def channel_of(topic: str, msgtype: str, store: Typestore | None = None) -> Channel:
    store = store or bag_types()
    return Channel(
        topic, msgtype, store.generate_msgdef(msgtype, ros_version=2)[0], store.hash_rihs01(msgtype)
    )


def new_message(msgtype: str, *fields: Any, **named: Any) -> Any:
    make: Any = bag_types().types[msgtype]
    return make(*fields, **named)


def header_at(ns: int, frame_id: str) -> Any:
    stamp = new_message("builtin_interfaces/msg/Time", *divmod(ns, 10**9))
    return new_message("std_msgs/msg/Header", stamp, frame_id)


def camera_message(t: float, jpeg: NDArray[np.uint8]) -> Any:
    return new_message(CAMERA[1], header_at(video_ns(t), "camera"), "jpeg", jpeg)


def twist_message(speed: float, yaw_rate: float) -> Any:
    linear = new_message("geometry_msgs/msg/Vector3", speed, 0.0, 0.0)
    angular = new_message("geometry_msgs/msg/Vector3", 0.0, 0.0, yaw_rate)
    return new_message("geometry_msgs/msg/Twist", linear, angular)


def video_ns(t: float) -> int:
    return _VIDEO_START_NS + round(t * 1e9)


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


@contextmanager
def naming_write_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, WriterError) as error:
        raise DrivecapError(f"cannot write {path}: {error}") from None
