"""A converted data set: a folder of bags, each with a note that lists its segments."""

from __future__ import annotations

import json
import logging
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError, check_version
from drivecap_ros.drive.types import Annotation
from drivecap_ros.sources.recording import Recording, open_recording

_log = logging.getLogger(__name__)

FORMAT_VERSION = 1
NOTE = "drivecap.json"
WORK_FOLDER = ".drivecap-converting"
"""It exists from the start of a conversion to its end."""
SPLITS = "train", "val", "test"


@dataclass(frozen=True)
class Label:
    """A segment, without its frames. `video` is also the name of its bag."""

    video: str
    number: int
    split: str
    annotation: Annotation
    label_set: int = 1
    cut: tuple[float, float] | None = None
    """The span that a clip covers. None before conversion, and if the bag has no frames there."""

    @property
    def id(self) -> str:
        return f"{self.video}_{self.number:05d}"


@dataclass(frozen=True)
class Drive:
    """A bag and its note, which saves opening thousands of bags to list their annotations."""

    bag: Path
    origin: str
    """A digest of all that the bag was made from."""
    labels: tuple[Label, ...]
    has_motion: bool
    size: int
    """The bytes of its messages' file."""
    remarks: tuple[str, ...] = ()
    """What it lacks."""

    def note(self) -> str:
        segments = [{k: v for k, v in asdict(label).items() if k != "video"} for label in self.labels]
        facts = {name: getattr(self, name) for name in ("origin", "has_motion", "size", "remarks")}
        return json.dumps({"version": FORMAT_VERSION, **facts, "segments": segments})

    def is_whole(self) -> bool:
        return (self.bag / "metadata.yaml").is_file() and stored_size(self.bag) == self.size

    def opened(self) -> AbstractContextManager[Recording]:
        return open_recording(self.bag, motion=self.has_motion)

    def segments(self, split: str) -> list[Label]:
        return [label for label in self.labels if label.split == split and label.cut]


def stored_size(bag: Path) -> int:
    messages = bag / f"{bag.name}.db3"
    return messages.stat().st_size if messages.is_file() else 0


def read_drive(bag: Path) -> Drive:
    path, video = bag / NOTE, bag.name
    try:
        note = json.loads(path.read_bytes())
        check_version(path, note["version"], FORMAT_VERSION)
        labels = tuple(
            Label(
                video,
                row["number"],
                row["split"],
                Annotation(**row["annotation"]),
                row["label_set"],
                row["cut"] and tuple(row["cut"]),
            )
            for row in note["segments"]
        )
        return Drive(bag, note["origin"], labels, note["has_motion"], note["size"], tuple(note["remarks"]))
    except (KeyError, TypeError, ValueError):
        raise DrivecapError(f"{path} is damaged; run `drivecap convert` again") from None


def bags_in(folder: Path) -> list[Path]:
    return sorted(note.parent for note in folder.glob(f"*/{NOTE}"))


def read_drives(folder: Path, split: str) -> list[Drive]:
    """The drives that have segments in `split`."""
    if split not in SPLITS:
        raise DrivecapError(f"there is no split {split!r}; there are {', '.join(SPLITS)}")
    if not (bags := bags_in(folder)):
        fault = "no converted bags" if folder.is_dir() else "no such folder"
        raise DrivecapError(f"{folder}: {fault}; give the output of `drivecap convert`")
    if (folder / WORK_FOLDER).exists():
        _log.warning("%s: its conversion has not finished, so drives may be missing", folder)
    return [drive for drive in map(read_drive, bags) if drive.segments(split)]
