"""All that decides an input's captions, and a stamp that changes when any of it does."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.checkpoint import fingerprint, locate
from drivecap_ros.sources.beside import table_beside
from drivecap_ros.sources.inputs import is_bag, time_files
from drivecap_ros.sources.recording import Recording, open_recording

if TYPE_CHECKING:
    from drivecap_ros.captioning.captioner import Captioner

BAG_OPTIONS = ("image_topic", "motion_topics", "can")


@dataclass(frozen=True)
class Options:
    rate: float = 2.0
    whole: bool = False
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `open_recording`."""
    model: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `Captioner`."""
    batch: int | None = None

    def open(self, path: Path) -> AbstractContextManager[Recording]:
        return open_recording(path, **self.reading_of(path))

    def captioner(self, threads: int | None = None) -> Captioner:
        from drivecap_ros.captioning.captioner import Captioner

        return Captioner(**self.model, batch=self.batch, threads=threads)

    def reading_of(self, path: Path) -> dict[str, Any]:
        """The keywords that bear on one input. So a folder may mix kinds, and mending one redoes no other."""
        idle = ["frame_rate"] if is_bag(path) else [*BAG_OPTIONS, *([] if path.is_dir() else ["frame_rate"])]
        if self._table(path) is None:
            idle.append("speed_unit")
        return {key: value for key, value in self.reading.items() if value is not None and key not in idle}

    @cached_property
    def absolute(self) -> Options:
        """The same options for another working folder."""
        reading, model = dict(self.reading), dict(self.model)
        if signals := reading.get("signals"):
            reading["signals"] = os.path.realpath(signals)
        if can := reading.get("can"):
            reading["can"] = replace(can, dbc=os.path.realpath(can.dbc))
        for key in ("model", "detector"):
            if model.get(key) not in (None, "grounded") and os.path.exists(model[key]):
                model[key] = os.path.realpath(model[key])
        return replace(self, reading=reading, model=model)

    def stamp(self, path: Path) -> str:
        """Files count by size and time of change: reading a disk of them would take hours."""
        reading = self.absolute.reading_of(path)
        files = [path, self._table(path), "can" in reading and reading["can"].dbc, *time_files(path)]
        parts = self.settings, reading, [list(_states(Path(file))) for file in files if file]
        return hashlib.sha256(json.dumps(parts, default=repr, sort_keys=True).encode()).hexdigest()

    @cached_property
    def settings(self) -> str:
        """The part of a stamp that all inputs share."""
        model = {key: value for key, value in self.absolute.model.items() if value not in (None, "auto")}
        with suppress(DrivecapError):  # loading the model reports it
            model["model"] = fingerprint(locate(model.get("model", "grounded")))
        detector = list(_states(Path(model["detector"]))) if "detector" in model else None
        return json.dumps([float(self.rate), self.whole, model, detector], sort_keys=True)

    def _table(self, path: Path) -> str | Path | None:
        return (
            (self.reading.get("signals") or table_beside(path)) if self.reading.get("motion", True) else None
        )


def size_of(path: Path) -> int:
    return sum(size for _, size, _ in _states(path))


def _states(path: Path) -> Iterator[tuple[str, int, int]]:
    """Name, size and time of a file, or of each in a folder, without what readers and file managers add."""
    with suppress(OSError):  # opening the input reports it
        for file in sorted(path.rglob("[!.]*")) if path.is_dir() else [path]:
            if file.is_file() and not file.name.endswith("-shm") and (stat := file.stat()).st_size:
                yield str(file.relative_to(path)), stat.st_size, stat.st_mtime_ns
