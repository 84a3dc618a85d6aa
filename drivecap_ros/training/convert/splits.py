"""Which split a recording belongs to."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.training.dataset import SPLITS


def read_lists(paths: Sequence[Path], numbered: bool = False) -> dict[str, str]:
    """The split of each name in the train.txt, val.txt and test.txt among `paths`. BDD-X's are `numbered`."""
    lists = [path for path in paths if path.suffix == ".txt" and path.stem in SPLITS]
    # A download may hold other files of those names, deeper down or on their own.
    counts = Counter(path.parent for path in lists)
    folder = min(counts, key=lambda folder: (-counts[folder], len(folder.parts)), default=None)
    splits: dict[str, str] = {}
    for path in (path for path in lists if path.parent == folder):
        for line in filter(None, map(str.strip, path.read_text("utf-8-sig", "replace").splitlines())):
            name = re.sub(r"^\d+_", "", line) if numbered else line
            if splits.setdefault(name, path.stem) != path.stem:
                raise DrivecapError(f"{path}: {name} is also in {splits[name]}.txt; keep it in one split")
    return splits


def split_by_name(name: str) -> str:
    """Eight in ten are for training. Adding recordings never moves one to another split."""
    tenth = int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:8], "big") % 10
    return {8: "val", 9: "test"}.get(tenth, "train")
