"""Each finished input's captions, kept on disk until, and after, a `.jsonl` or `.csv` is put together."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from drivecap_ros.archive.parts import part_name
from drivecap_ros.drive.errors import check_version
from drivecap_ros.drive.types import Caption
from drivecap_ros.outputs.atomic import staged
from drivecap_ros.outputs.spans import Span
from drivecap_ros.outputs.tables import from_record, to_record

FORMAT_VERSION = 1


class Journal:
    """A part is a header line, then the input's `.jsonl` lines with the measured speed added."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def stamp(self, path: Path) -> str | None:
        """That of the input's captions here, if there are any."""
        try:
            with self._file(path).open("rb") as file:
                header = json.loads(file.readline())
            check_version(self._file(path), header["format_version"], FORMAT_VERSION)
            return header["stamp"]
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    @contextmanager
    def part(self, path: Path, stamp: str) -> Iterator[Callable[[Span], None]]:
        with staged(self._file(path)) as temporary, temporary.open("w") as file:
            print(json.dumps({"format_version": FORMAT_VERSION, "stamp": stamp}), file=file)

            def add(span: Span) -> None:
                print(json.dumps(to_record("", span.caption) | {"speed": span.caption.speed}), file=file)

            yield add

    def captions(self, path: Path) -> Iterator[Caption]:
        if self.stamp(path) is not None:
            with self._file(path).open("rb") as file:
                file.readline()
                yield from (from_record(json.loads(line)) for line in file)

    def _file(self, path: Path) -> Path:
        return self._folder / f"{part_name(path)}.captions"
