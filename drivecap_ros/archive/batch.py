"""Captions the inputs that its outputs still lack, and commits each one as it finishes."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from drivecap_ros.archive.inputs import Inputs
from drivecap_ros.archive.journal import Journal
from drivecap_ros.archive.options import Options
from drivecap_ros.archive.parts import in_use
from drivecap_ros.archive.pipeline import InputError, Work
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption
from drivecap_ros.outputs.files import DATASET, TABLES
from drivecap_ros.outputs.spans import Span, each_span

if TYPE_CHECKING:
    from drivecap_ros.archive.dataset import Dataset

_log = logging.getLogger(__name__)

Engine = Callable[[Iterable[Path], Options], Generator[Work, None, None]]
"""Captions inputs in any order: `pipeline.caption_inputs`, or the same on a cluster."""


@dataclass
class Summary:
    captioned: int = 0
    skipped: int = 0
    ours: int = 0
    faults: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        text = f"{self.captioned} captioned, {self.skipped} finished before, {len(self.faults)} failed"
        return f"{text}, {self.ours} left out as outputs of drivecap" if self.ours else text


class Batch:
    """Holds the `.parquet`, `.jsonl` and `.csv` among `outputs` open until `stack` is closed."""

    def __init__(self, stack: ExitStack, inputs: Inputs, outputs: Sequence[Path], options: Options) -> None:
        self._inputs, self._options = inputs, options
        self._stores: list[Journal | Dataset] = []
        # Other outputs, and the timeline, are made from fresh captions.
        self._resumes = bool(outputs) and all(path.suffix.lower() in (*TABLES, DATASET) for path in outputs)
        if tables := [path for path in outputs if path.suffix.lower() in TABLES]:
            self._journal = Journal(self._journal_folder(stack, tables[0]))
            self._stores.append(self._journal)
        for path in outputs:
            if path.suffix.lower() == DATASET:
                from drivecap_ros.archive.dataset import Dataset

                self._stores.append(Dataset(path, options))
                stack.enter_context(in_use(path))

    def run(self, engine: Engine, watch: Callable[[Work], Work], keep: Callable[[Span], None]) -> Summary:
        """A failed input keeps what an earlier run stored for it."""
        summary = Summary()
        for fault in self._inputs.faults:
            self._fail(summary, fault)
        stamps = dict(self._unfinished(summary))  # taken before reading, so a change meanwhile is seen later
        with closing(engine(stamps, self._options)) as works:
            for path, duration, captions in map(watch, works):
                try:
                    with ExitStack() as stack:
                        writers = [
                            stack.enter_context(each.part(path, stamps[path])) for each in self._stores
                        ]
                        for span in each_span(captions, self._options.rate, duration, self._options.whole):
                            for write in (*writers, keep):
                                write(span)
                    summary.captioned += 1
                except InputError as error:
                    self._fail(summary, str(error))
        return summary

    def captions(self) -> Iterator[tuple[str, Caption]]:
        """The rows of a table, with the inputs in their order."""
        for path in self._inputs.paths:
            yield from ((str(path), caption) for caption in self._journal.captions(path))

    def _journal_folder(self, stack: ExitStack, table: Path) -> Path:
        if not self._inputs.is_batch:
            return Path(stack.enter_context(TemporaryDirectory(prefix="drivecap-")))
        real = Path(os.path.realpath(table))
        folder = real.with_name(f".{real.name}.resume")
        if not stack.enter_context(in_use(folder)):
            raise DrivecapError(f"cannot write {table}: another run is writing it")
        return folder

    def _unfinished(self, summary: Summary) -> Iterator[tuple[Path, str]]:
        for path in self._inputs.paths:
            try:
                stamp = self._options.stamp(path)
            except OSError:  # it is reported when the input is opened
                stamp = ""
            if {store.stamp(path) for store in self._stores} == {stamp} and self._resumes:
                summary.skipped += 1
            elif self._inputs.is_ours(path):
                summary.ours += 1
            else:
                yield path, stamp

    def _fail(self, summary: Summary, fault: str) -> None:
        if not self._inputs.is_batch:
            raise DrivecapError(fault)
        _log.warning("%s", fault)
        summary.faults.append(fault)
