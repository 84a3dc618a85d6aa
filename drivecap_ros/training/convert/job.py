"""Converts many drives at once. A bag appears whole, and is made again only if its source has changed."""

from __future__ import annotations

import logging
import os
import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from drivecap_ros.drive.errors import DrivecapError, NewerFormatError
from drivecap_ros.outputs.destinations import UNSAFE_IN_BAG
from drivecap_ros.outputs.messages import bag_types
from drivecap_ros.outputs.records import naming_write_faults
from drivecap_ros.training.convert.drive_bag import write_drive
from drivecap_ros.training.convert.source import Skip, Source
from drivecap_ros.training.dataset import NOTE, SPLITS, WORK_FOLDER, Drive, bags_in, read_drive

_log = logging.getLogger(__name__)

_NAMED = 3  # examples in each line of the summary
_LONGEST_PATH = 504  # bytes, for SQLite


@dataclass
class Outcome:
    converted: list[Drive] = field(default_factory=list)
    unchanged: list[Drive] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    """Bags of earlier runs that this one has not renewed. They are never deleted."""
    replaced: list[str] = field(default_factory=list)
    """Bags whose source has changed, or whose name another source has taken."""

    def segments(self) -> Counter[str]:
        drives = self.converted + self.unchanged
        return Counter(label.split for drive in drives for label in drive.labels if label.cut)

    def summary(self) -> Iterator[str]:
        counts = self.segments()
        yield f"{len(self.converted)} converted, {len(self.unchanged)} unchanged, {len(self.skipped)} skipped"
        yield "segments: " + ", ".join(f"{counts[split]} {split}" for split in SPLITS)
        lines = defaultdict(list)
        for reason, detail in self.skipped:
            lines[f"skipped: {reason}"].append(detail)
        for drive in self.converted + self.unchanged:
            for remark in drive.remarks:
                lines[f"converted with {remark}"].append(drive.bag.name)
            for label in (label for label in drive.labels if not label.cut):
                lines["left out of the segments: reversed, or without frames"].append(label.id)
        for name in self.others:
            lines["kept from earlier runs, and training will read them"].append(name)
        for name in self.replaced:
            lines["converted in place of an earlier bag of that name"].append(name)
        for title, details in sorted(lines.items(), reverse=True):
            yield f"{len(details)} {title}"
            yield from (f"    {detail}" for detail in sorted(details)[:_NAMED])
            if len(details) > _NAMED:
                yield "    ..."


def convert(found: Sequence[Source | Skip], folder: Path, workers: int) -> Outcome:
    """Threads are enough: the time goes to FFmpeg and OpenCV, and a killed run leaves no process behind."""
    if sign := UNSAFE_IN_BAG.search(str(folder)):
        raise DrivecapError(f"{folder}: a bag's path cannot have a {sign[0]} in it; choose another folder")
    outcome = Outcome(skipped=[each for each in found if isinstance(each, Skip)])
    sources = [each for each in found if isinstance(each, Source)]
    if not sources:
        return outcome
    bag_types()  # built once, not by every thread
    stop, earlier = threading.Event(), set(bags_in(folder))
    with naming_write_faults(folder), _work_folder(folder) as work, ThreadPoolExecutor(workers) as pool:
        try:
            jobs = [pool.submit(_renew, source, folder, work, stop) for source in sources]
            for job in tqdm(as_completed(jobs), "converting", len(jobs), unit="drive", disable=None):
                if isinstance(result := job.result(), Skip):
                    outcome.skipped.append(result)
                else:
                    drive, renewed = result
                    (outcome.converted if renewed else outcome.unchanged).append(drive)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    current = {drive.bag for drive in outcome.converted + outcome.unchanged}
    outcome.others = [bag.name for bag in bags_in(folder) if bag not in current]
    outcome.replaced = [drive.bag.name for drive in outcome.converted if drive.bag in earlier]
    _warn_of_copies(filter(None, map(_finished, bags_in(folder))))
    return outcome


def _warn_of_copies(drives: Iterable[Drive]) -> None:
    """A recording that was copied or renamed has two bags, and one may be learnt and the other scored."""
    firsts: dict[object, Drive] = {}
    for drive in drives:
        first = firsts.setdefault((drive.size, *(label.annotation for label in drive.labels)), drive)
        if first.labels[0].split != drive.labels[0].split:
            _log.warning(
                "%s and %s are in different splits, but have the same labels and size; "
                "if they are one recording, delete one of them",
                first.bag,
                drive.bag,
            )


@contextmanager
def _work_folder(folder: Path) -> Iterator[Path]:
    """It stays, empty, after a run that was cut short."""
    work = folder / WORK_FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work.with_suffix(".lock")).acquire(timeout=0)
    except Timeout:
        raise DrivecapError(f"another `drivecap convert` is writing to {folder}") from None
    with lock:
        work.mkdir(exist_ok=True)
        for unfinished in work.iterdir():
            shutil.rmtree(unfinished)
        yield work
        work.rmdir()


def _renew(source: Source, folder: Path, work: Path, stop: threading.Event) -> tuple[Drive, bool] | Skip:
    """The drive, and whether it was converted now.

    A fault of the source is counted. One in writing ends the run, since the next drive would meet it too.
    """

    def check() -> None:
        if stop.is_set():
            raise CancelledError

    bag, draft = folder / source.name, work / source.name
    if bag.name != source.name or source.name.startswith(".") or UNSAFE_IN_BAG.search(source.name):
        return Skip("not a name for a folder", source.name)
    if len(bytes(work.resolve() / source.name / f"{source.name}.db3")) > _LONGEST_PATH:
        return Skip("the bag's path would be too long", source.name)
    if os.path.lexists(bag) and not (bag / NOTE).is_file():
        return Skip("something else has the bag's name", str(bag))
    try:
        origin = source.origin()
    except OSError as error:
        return Skip("unreadable", f"{error.filename}: {error.strerror}")
    if (drive := _finished(bag)) and drive.origin == origin:
        return drive, False
    try:
        with source.opened() as contents:
            drive = write_drive(draft, contents, origin, check)
        _publish(draft, bag)
        return replace(drive, bag=bag), True
    except DrivecapError as error:
        return Skip("unreadable", str(error))
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _finished(bag: Path) -> Drive | None:
    try:
        drive = read_drive(bag)
    except NewerFormatError:
        raise
    except (DrivecapError, FileNotFoundError):
        return None
    return drive if drive.is_whole() else None


def _publish(draft: Path, bag: Path) -> None:
    if not bag.exists():
        draft.rename(bag)
        return
    # File by file, so that what a user has put there stays. Until the end, the note calls the bag damaged.
    (bag / NOTE).write_bytes(b"")
    for file in sorted(draft.iterdir(), key=lambda file: file.name == NOTE):
        file.replace(bag / file.name)
