"""The Parquet data set of events: a folder with one file for each input."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from drivecap_ros.archive.options import Options, size_of
from drivecap_ros.archive.parts import part_name
from drivecap_ros.drive.errors import DrivecapError, check_version
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.spans import Event, Span, extend
from drivecap_ros.outputs.timeline import printable

FORMAT_VERSION = 1
_KEY = b"drivecap"
_GROUP_ROWS = 4096
SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("source", "path")),
        *((name, pa.float64()) for name in ("start_s", "end_s")),  # SQL reserves "end"
        *((name, pa.string()) for name in ("action", "narration", "reasoning")),
        ("evidence", pa.list_(pa.string())),
        ("confidence", pa.float32()),
        *((f"{which}_speed_mps", pa.float32()) for which in ("min", "mean", "max")),
    ]
)


def table_of(source: str, path: str | None, events: Sequence[Event]) -> pa.Table:
    names = printable(source), path and printable(path)
    rows = [
        (
            *names,
            *(round(t, 4) for t in (event.start, event.end)),
            *(str(event.caption.action), event.caption.narration, event.caption.reasoning),
            sorted(map(str, event.evidence)),
            event.confidence,
            *(event.min_speed, event.mean_speed, event.max_speed),
        )
        for event in events
    ]
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)


def parts_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("events-*.parquet"))


@contextmanager
def opened_part(file: Path) -> Iterator[tuple[dict[str, Any], pq.ParquetFile]]:
    """A part's header, and the file to read its events from."""
    try:
        with file.open("rb") as stream:  # pyarrow would take some names for addresses
            parquet = pq.ParquetFile(stream)
            header = json.loads(parquet.metadata.metadata[_KEY])
            check_version(file, header["format_version"], FORMAT_VERSION)
            yield header, parquet
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise DamagedPartError(f"{file} is damaged, or holds no events of drivecap") from error


class DamagedPartError(DrivecapError):
    """Captioning its input again mends it."""


class Dataset:
    def __init__(self, folder: Path, options: Options) -> None:
        self._folder, self._options = folder, options
        parts = parts_in(folder)
        if foreign := sorted({*folder.glob("[!._]*.parquet")} - {*parts}):
            raise DrivecapError(f"cannot write {folder}: it holds other data, such as {foreign[0].name}")
        for file in parts[:1]:  # a newer data set is refused, even where it lacks our inputs
            _stamp(file)

    def stamp(self, path: Path) -> str | None:
        """That of the input's events here, if there are any."""
        return _stamp(self._file(path))

    @contextmanager
    def part(self, path: Path, stamp: str) -> Iterator[Callable[[Span], None]]:
        real = os.path.realpath(path)
        reading = self._options.absolute.reading_of(path)
        reading.pop("can", None)  # hits are cut out without it
        header = {"format_version": FORMAT_VERSION, "stamp": stamp, "path": real}
        header |= {"bytes": size_of(path), "reading": reading}
        schema = SCHEMA.with_metadata({_KEY: json.dumps(header)})
        events: list[Event] = []
        with (
            staged(self._file(path)) as temporary,
            temporary.open("wb") as stream,
            pq.ParquetWriter(stream, schema, compression="zstd") as writer,
        ):

            def add(span: Span) -> None:
                extend(events, span)
                if len(events) > _GROUP_ROWS:  # the last event may still grow
                    writer.write_table(table_of(str(path), real, events[:-1]))
                    del events[:-1]

            yield add
            writer.write_table(table_of(str(path), real, events))
        if moved := self._gone.pop((os.path.basename(real), stamp), None):
            moved.unlink(missing_ok=True)

    @cached_property
    def _gone(self) -> dict[tuple[str, str], Path]:
        """The parts whose input is no longer at its path, by its name and stamp, which a move keeps."""
        gone = {}
        for file in parts_in(self._folder):
            with suppress(DrivecapError), opened_part(file) as (header, _):
                if not os.path.exists(header["path"]):
                    gone[os.path.basename(header["path"]), header["stamp"]] = file
        return gone

    def _file(self, path: Path) -> Path:
        return self._folder / f"events-{part_name(path)}.parquet"


def _stamp(file: Path) -> str | None:
    try:
        with opened_part(file) as (header, _):
            return header["stamp"]
    except DamagedPartError:
        return None
