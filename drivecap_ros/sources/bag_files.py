"""Opens the files of a bag, whether or not its recorder finished them."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection

from drivecap_ros.drive.errors import DrivecapError, one_line
from drivecap_ros.sources.bag_salvage import Salvaged, has_log, plain, usable_copy
from drivecap_ros.sources.inputs import bag_parts, holds_only, is_ros1, storage_files

_log = logging.getLogger(__name__)

_OVERLAP_NS = 2 * 10**9


def open_reader(path: Path, stack: ExitStack) -> Any:
    """Has the `connections`, `end_time` and `messages` of a rosbags reader, until `stack` closes."""
    if not path.exists():
        raise DrivecapError("no such file or folder")
    if not path.is_dir():
        reader = _open_file(path, stack)
        return reader if is_ros1(path) else _Joined([reader])
    files, described = storage_files(path), (path / "metadata.yaml").is_file()
    if described and not any(map(has_log, files)):
        try:
            return stack.enter_context(rosbag2.Reader(path))
        except Exception as error:
            if not files:
                raise
            _log.warning("%s: reading its files without metadata.yaml (%s)", path, one_line(error))
    elif not described:
        if not (bag_parts(path) or (len(files) == 1 and holds_only(path, files))):
            raise DrivecapError("the folder is not one bag, and holds no series of frames; name a file in it")
        _log.warning("%s has no metadata.yaml, as after a crash; reading its files as they are", path)

    readers, faults = [], []
    for file in files:
        try:
            readers.append(_open_file(file, stack))
        except Exception as error:  # a crash can leave the last file without a single message
            faults.append((file, error))
    if not readers:
        raise faults[0][1]
    for file, fault in faults:
        _log.warning("%s cannot be read and is left out (%s)", file, one_line(fault))
    return _Joined(readers)


def _open_file(path: Path, stack: ExitStack) -> Any:
    interrupted, file = has_log(path), path
    if interrupted or path.suffix == ".zstd":
        file = usable_copy(path, Path(stack.enter_context(TemporaryDirectory(prefix="drivecap-"))))
    fault: Exception = EOFError("no whole message")
    if not interrupted:
        try:
            return stack.enter_context(rosbag1.Reader(file) if is_ros1(path) else rosbag2.Reader(file))
        except Exception as error:  # damage surfaces from SQLite, zstd, lz4 and struct alike
            fault = error
    reader = Salvaged(file)
    if not reader.connections:
        raise fault
    if interrupted or reader.damaged or file.suffix != ".db3":  # rosbags also fails on a name with # or ?
        _log.warning(
            "%s is cut off or was never closed; reading the %d messages (%.1f s) that are whole",
            path,
            sum(connection.msgcount for connection in reader.connections),
            (reader.end_time - reader.start_time) * 1e-9,
        )
    return reader


class _Joined:
    """The files of a ROS 2 bag, one after the other. Each numbers its connections anew."""

    def __init__(self, readers: list[Any]) -> None:
        self._readers = sorted((r for r in readers if r.end_time), key=lambda reader: reader.start_time)
        if any(b.start_time < a.end_time - _OVERLAP_NS for a, b in pairwise(self._readers)):
            raise DrivecapError("the folder's files overlap in time, so they are not one bag; name each one")
        self.end_time = max(reader.end_time for reader in readers)
        used = {(c.topic, c.msgtype): c for reader in self._readers for c in reader.connections if c.msgcount}
        self.connections = [c._replace(id=key) for key, c in enumerate(used.values(), 1)]

    def messages(self, connections: Collection[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        wanted = {(c.topic, c.msgtype): c for c in connections}
        for reader in self._readers:
            if own := [c for c in reader.connections if (c.topic, c.msgtype) in wanted]:
                for connection, arrival_ns, data in reader.messages(own):
                    yield wanted[connection.topic, connection.msgtype], arrival_ns, plain(data)
