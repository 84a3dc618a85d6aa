"""What can be read of a bag's file that a crash left unfinished. The file itself is never written to."""

from __future__ import annotations

import bz2
import io
import shutil
import sqlite3
import struct
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from lz4.frame import LZ4FrameDecompressor
from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag1,
    ConnectionExtRosbag2,
    MessageDefinition,
    MessageDefinitionFormat,
)
from rosbags.rosbag1.reader import Header, RecordType, read_uint32
from rosbags.rosbag2.metadata import parse_qos
from rosbags.rosbag2.storage_mcap import get_qos, read_bytes, read_string
from rosbags.typesys.msg import normalize_msgtype

from drivecap_ros.sources.sqlite_pages import is_truncated, messages_in

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Entry = Connection | tuple[int, int, bytes]
"""A topic, or a message: its connection's id, the recorder's time in nanoseconds and its bytes."""

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": LZ4FrameDecompressor,
    "zstd": zstd.ZstdDecompressor,
}
_LARGEST_RECORD = 2**30


class Salvaged:
    """A reader like those of rosbags, which needs no index. It stops at the first damage."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._scan = {".db3": _sqlite, ".mcap": _mcap}.get(path.suffix.lower(), _ros1)
        self._entries, self.start_time, self.end_time = 0, 2**63, 0
        self.damaged = True
        found: dict[int, Connection] = {}
        counts: Counter[int] = Counter()
        with suppress(Exception):  # damage surfaces from SQLite, the decompressors and struct alike
            for entry in self._scan(path):
                if isinstance(entry, Connection):
                    found.setdefault(entry.id, entry)
                else:
                    counts[found[entry[0]].id] += 1
                    self.start_time = min(self.start_time, entry[1])
                    self.end_time = max(self.end_time, entry[1] + 1)
                self._entries += 1
            self.damaged = False
        self.connections = [found[key]._replace(msgcount=count) for key, count in counts.items()]

    def messages(self, connections: Collection[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        wanted = {connection.id: connection for connection in connections}
        for entry in islice(self._scan(self._path), self._entries):
            if not isinstance(entry, Connection) and entry[0] in wanted:
                yield wanted[entry[0]], entry[1], entry[2]


def has_log(database: Path) -> bool:
    """Whether SQLite left a log beside it, which rosbags does not read."""
    return _has(database, "-wal") or _has(database, "-journal")


def usable_copy(path: Path, scratch: Path) -> Path:
    """The file, or a copy if it must be unpacked or have half a transaction taken back."""
    if path.suffix == ".zstd":
        with zstd.open(path) as packed, (scratch / path.stem).open("wb") as file, suppress(EOFError):
            shutil.copyfileobj(packed, file)
        return scratch / path.stem
    if _has(path, "-journal"):
        for name in path.name, f"{path.name}-journal":
            shutil.copyfile(path.with_name(name), scratch / name)
        with closing(sqlite3.connect(scratch / path.name)) as database, suppress(sqlite3.DatabaseError):
            database.execute("PRAGMA schema_version")
        return scratch / path.name
    return path


def plain(data: bytes) -> bytes:
    """Only metadata.yaml says that messages are compressed, but no CDR starts as zstd does."""
    return zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data


def _has(database: Path, ending: str) -> bool:
    log = database.with_name(database.name + ending)
    return log.is_file() and log.stat().st_size > 0


def _sqlite(path: Path) -> Iterator[Entry]:
    # Without locks, and in exclusive mode, SQLite indexes its log in memory instead of in a file beside it.
    mode = "mode=ro&vfs=unix-none" if _has(path, "-wal") else "immutable=1"
    uri = f"{path.absolute().as_uri()}?{mode}"
    with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
        database.execute("PRAGMA locking_mode=EXCLUSIVE")
        database.execute("PRAGMA writable_schema=ON")  # accepts a file shorter than its header says
        database.row_factory = sqlite3.Row
        definitions = {}
        with suppress(sqlite3.OperationalError):  # Humble has none
            query = (
                "SELECT topic_type, encoded_message_definition FROM message_definitions WHERE encoding = ?"
            )
            definitions = dict(map(tuple, database.execute(query, ["ros2msg"])))
        for topic in map(dict, database.execute("SELECT * FROM topics").fetchall()):
            ext = ConnectionExtRosbag2("cdr", parse_qos(topic.get("offered_qos_profiles", "")))
            definition, digest = definitions.get(topic["type"], ""), topic.get("type_description_hash", "")
            yield _connection(topic["id"], topic["name"], topic["type"], definition, digest, ext)
        if is_truncated(path) and not _has(path, "-wal"):
            yield from messages_in(path)
            raise EOFError
        yield from map(tuple, database.execute("SELECT topic_id, timestamp, data FROM messages"))


def _mcap(path: Path) -> Iterator[Entry]:
    schemas: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        if file.read(8) != b"\x89MCAP0\r\n":
            return
        for opcode, content in _mcap_records(file):
            record = io.BytesIO(content)
            (key,) = struct.unpack("<H", record.read(2))
            if opcode == 3:
                name, encoding, definition = (read_string(record) for _ in range(3))
                schemas[key] = name, definition if encoding == "ros2msg" else ""
            elif opcode == 4:
                msgtype, definition = schemas.get(struct.unpack("<H", record.read(2))[0], ("", ""))
                topic, encoding = read_string(record), read_string(record)
                if encoding != "cdr":
                    return
                ext = ConnectionExtRosbag2(encoding, get_qos(read_bytes(record)))
                yield _connection(key, topic, msgtype, definition, "", ext)
            else:
                yield key, struct.unpack_from("<Q", content, 6)[0], content[22:]


def _mcap_records(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Schemas (3), channels (4) and messages (5), with those inside chunks (6), up to the data's end (15)."""
    while len(head := file.read(9)) == 9 and head[0] not in (0, 15):
        opcode, size = struct.unpack("<BQ", head)
        content = file.read(min(size, _LARGEST_RECORD))
        if opcode == 6:
            chunk = io.BytesIO(content[28:])
            compression = read_string(chunk)
            yield from _mcap_records(_unpacked(chunk.read()[8:], compression))
        elif opcode in (3, 4, 5) and len(content) == size:
            yield opcode, content


def _ros1(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        if file.read(13) == b"#ROSBAG V2.0\n":
            yield from _ros1_records(file)


def _ros1_records(file: BinaryIO) -> Iterator[Entry]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header, size = Header.read(file), read_uint32(file)
        kind = header.get_uint8("op")
        if kind == RecordType.CHUNK:  # the one that was being written has no size yet
            yield from _ros1_records(
                _unpacked(file.read(size or _LARGEST_RECORD), header.get_string("compression"))
            )
        elif len(content := file.read(min(size, _LARGEST_RECORD))) < size:
            return
        elif kind == RecordType.MSGDATA:
            yield header.get_uint32("conn"), header.get_time("time"), content
        elif kind == RecordType.CONNECTION:
            fields = Header.read(io.BytesIO(struct.pack("<I", size) + content))
            yield _connection(
                header.get_uint32("conn"),
                header.get_string("topic"),
                normalize_msgtype(fields.get_string("type")),
                fields.get_string("message_definition"),
                fields.get_string("md5sum"),
                ConnectionExtRosbag1(None, int(fields.get("latching") or 0)),
            )


def _unpacked(chunk: bytes, compression: str) -> BinaryIO:
    """As much of a chunk as its bytes give."""
    return io.BytesIO(
        chunk if compression in ("", "none") else _DECOMPRESSORS[compression]().decompress(chunk)
    )


def _connection(key: int, topic: str, msgtype: str, definition: str, digest: str, ext: Any) -> Connection:
    kind = MessageDefinitionFormat.MSG if definition else MessageDefinitionFormat.NONE
    return Connection(key, topic, msgtype, MessageDefinition(kind, definition), digest, 0, ext, None)
