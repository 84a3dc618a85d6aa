"""What kind of data a folder holds."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.sources.inputs import is_input
from drivecap_ros.training.convert.own import own_sources
from drivecap_ros.training.convert.raw import annotation_table, raw_sources
from drivecap_ros.training.convert.release import frame_tables, release_sources
from drivecap_ros.training.convert.source import Quality, Skip, Source
from drivecap_ros.training.dataset import NOTE

_log = logging.getLogger(__name__)


def find_sources(
    folder: Path, quality: Quality, options: Mapping[str, Any]
) -> tuple[str, list[Source | Skip]]:
    """What the folder is, in words, and its drives. `options` say how to open a user's own recordings."""
    if not folder.is_dir():
        raise DrivecapError(f"{folder}: not a folder")
    paths = _listed(folder)
    table, release = annotation_table(paths), frame_tables(paths)
    raw = list(raw_sources(table, paths, quality)) if table else []
    if release and not any(isinstance(each, Source) for each in raw):
        return "ADAPT's TSV release", list(release_sources(release))
    if raw:
        return "BDD-X", raw
    if own := list(own_sources(folder, paths, quality, options)):
        return "recordings with caption tables", own
    raise DrivecapError(
        f"{folder}: found no BDD-X annotation table, no frame TSV of ADAPT's release, and no video or bag"
    )


def _listed(folder: Path) -> list[Path]:
    """Files, and the folders that are recordings. Hidden ones and converted bags are left out."""
    paths: list[Path] = []
    seen = {folder.resolve()}  # links may lead in a circle
    for parent, folders, files in os.walk(
        folder, followlinks=True, onerror=lambda error: _log.warning("%s: %s", error.filename, error.strerror)
    ):
        paths += (Path(parent, name) for name in files if not name.startswith("."))
        children, folders[:] = [Path(parent, name) for name in sorted(folders)], []
        for child in children:
            if child.name.startswith(".") or child.resolve() in seen or os.path.exists(child / NOTE):
                continue
            seen.add(child.resolve())
            if is_input(child):
                paths.append(child)
            else:
                folders.append(child.name)
    return sorted(paths)
