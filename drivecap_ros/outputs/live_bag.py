"""A bag that can be read at any moment, also after its writer was killed."""

from __future__ import annotations

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import yaml
from rosbags.interfaces import Connection
from rosbags.rosbag2 import Writer

from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.destinations import check_new_bag
from drivecap_ros.outputs.messages import bag_types
from drivecap_ros.outputs.records import BAG_VERSION, naming_write_faults


class LiveBag:
    """A new SQLite bag folder, in a `with` block. What was written before the last `save` is safe.

    rosbags alone would commit, and write metadata.yaml, only on closing.
    """

    def __init__(self, path: Path) -> None:
        check_new_bag(path)
        self.path = path
        self._connections: dict[tuple[str, str], Connection] = {}
        self._saved = -1
        with naming_write_faults(self.path):
            self._writer = Writer(path, version=BAG_VERSION)
            self._writer.open()
            self._storage = cast(Any, self._writer.storage)
            # A half-written rollback journal would stop every reader that opens the file read-only.
            self._storage.conn.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
        self.save()

    def __enter__(self) -> LiveBag:
        return self

    def __exit__(self, *_: object) -> None:
        self.save()
        with naming_write_faults(self.path):
            with suppress(sqlite3.OperationalError):  # someone is reading it
                self._storage.conn.execute("PRAGMA journal_mode=DELETE")  # for read-only media
            self._writer.close()

    @property
    def count(self) -> int:
        return sum(self._writer.counts.values())

    def write(self, topic: str, msgtype: str, nanoseconds: int, data: bytes) -> None:
        with naming_write_faults(self.path):
            if (topic, msgtype) not in self._connections:
                self._connections[topic, msgtype] = self._writer.add_connection(
                    topic, msgtype, typestore=bag_types()
                )
            self._writer.write(self._connections[topic, msgtype], nanoseconds, data)

    def save(self) -> None:
        if self.count == self._saved:
            return
        with naming_write_faults(self.path):
            self._storage.conn.commit()
            # Out of the log and into the .db3 file, which is all that some readers look at.
            self._storage.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            with staged(self.path / "metadata.yaml") as temporary:
                temporary.write_text(yaml.safe_dump({"rosbag2_bagfile_information": self._metadata()}))
        self._saved = self.count

    def _metadata(self) -> dict[str, Any]:
        writer, name = self._writer, self._storage.path.name

        def extent() -> dict[str, Any]:
            start = min(writer.min_timestamp, writer.max_timestamp)
            return {
                "starting_time": {"nanoseconds_since_epoch": start},
                "duration": {"nanoseconds": writer.max_timestamp - start},
                "message_count": self.count,
            }

        topics = [
            {
                "message_count": writer.counts[connection.id],
                "topic_metadata": {
                    "name": connection.topic,
                    "type": connection.msgtype,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                    "type_description_hash": connection.digest,
                },
            }
            for connection in writer.connections
        ]
        return {
            "version": BAG_VERSION,
            "storage_identifier": "sqlite3",
            "relative_file_paths": [name],
            "files": [{"path": name, **extent()}],
            **extent(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "custom_data": {},
            "ros_distro": "rosbags",
        }
