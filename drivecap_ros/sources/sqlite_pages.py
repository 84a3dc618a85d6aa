"""The messages of a truncated SQLite bag, read from its pages (https://sqlite.org/fileformat.html).

SQLite reaches rows through inner pages, and one that lay past the cut hides rows that are still there.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

_TABLE_LEAF = b"\x0d"
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type; 8 and 9 are 0 and 1


def is_truncated(path: Path) -> bool:
    with path.open("rb") as file:
        size, count = _page_size_and_count(file)
    return path.stat().st_size < size * count


def messages_in(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """Topic id, time and data of each whole row. A recorder only appends, so pages are in its order."""
    with path.open("rb") as file:
        size, _ = _page_size_and_count(file)
        for number in range(2, path.stat().st_size // size + 1):
            page = _page(file, number, size)
            if page.startswith(_TABLE_LEAF):
                for start in struct.unpack_from(f">{int.from_bytes(page[3:5], 'big')}H", page, 8):
                    with suppress(EOFError):
                        if message := _message(_record(file, page, start)):
                            yield message


def _page_size_and_count(file: BinaryIO) -> tuple[int, int]:
    size, count = struct.unpack(">16xH10xI", file.read(32))
    return 65536 if size == 1 else size, count


def _page(file: BinaryIO, number: int, size: int) -> bytes:
    file.seek(max(number - 1, 0) * size)
    if len(page := file.read(size)) < size or not number:
        raise EOFError
    return page


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A number of seven bits a byte, and where it ends."""
    value = 0
    while data[start] & 0x80:
        value, start = value << 7 | data[start] & 0x7F, start + 1
    return value << 7 | data[start], start + 1


def _record(file: BinaryIO, page: bytes, start: int) -> bytes:
    """A row's bytes. What does not fit its page follows in a chain of others."""
    length, start = _varint(page, start)
    _, start = _varint(page, start)
    most, least = len(page) - 35, (len(page) - 12) * 32 // 255 - 23
    if length <= most:
        return page[start : start + length]
    local = least + (length - least) % (len(page) - 4)
    end = start + (local if local <= most else least)
    record, following = bytearray(page[start:end]), page[end : end + 4]
    while len(record) < min(length, 2**30):
        more = _page(file, int.from_bytes(following, "big"), len(page))
        record += more[4:]
        following = more[:4]
    return bytes(record[:length])


def _message(record: bytes) -> tuple[int, int, bytes] | None:
    """None for a row of another table. Only those of `messages` are an id, two integers and a blob."""
    end, position = _varint(record, 0)
    kinds = []
    while position < end:
        kind, position = _varint(record, position)
        kinds.append(kind)
    if len(kinds) != 4 or not {*kinds[1:3]} <= _INTEGER_BYTES.keys() or kinds[3] % 2:
        return None
    edges = list(accumulate([end, *(_INTEGER_BYTES[kind] for kind in kinds[1:3])]))
    topic, time = (
        int.from_bytes(record[edges[k] : edges[k + 1]], "big") + (kinds[k + 1] == 9) for k in range(2)
    )
    return topic, time, record[edges[2] :]
