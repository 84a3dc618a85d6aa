"""Which paths are recordings, judged by their names alone."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path

_VIDEOS = "mp4 m4v mov qt mkv webm avi wmv asf flv mpg mpeg ts mts m2ts 3gp ogv mxf h264 h265 hevc mjpeg y4m"
_VIDEO_ENDINGS = tuple(f".{ending}" for ending in _VIDEOS.split())
_PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_ROS1_ENDINGS = (".bag", ".bag.active")
_BAG_ENDINGS = (*_ROS1_ENDINGS, ".db3", ".mcap")
_TIME_FILES = "timestamps.txt", "times.txt", "timestamps.csv"


def is_input(path: Path) -> bool:
    """Whether this is one recording: a video, a bag's file or folder, or a folder of frames."""
    if path.is_dir():
        return is_bag(path) or bool(frame_files(path))
    return _is_recording_file(path)


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return bool(storage_files(path) if (path / "metadata.yaml").is_file() else bag_parts(path))
    return path.name.lower().endswith(_BAG_ENDINGS)


def is_ros1(path: Path) -> bool:
    return path.name.lower().endswith(_ROS1_ENDINGS) and not path.is_dir()


def storage_files(folder: Path) -> list[Path]:
    """In natural order. A file that was being compressed stands for its unfinished copy."""
    entries = {path.name.removesuffix(".zstd"): path for path in sorted(_entries(folder), reverse=True)}
    return sorted((path for name, path in entries.items() if name.endswith((".db3", ".mcap"))), key=_natural)


def bag_parts(folder: Path) -> list[Path]:
    """A ROS 2 bag's files, if they are named as a recorder does: `name_0.db3` and on, or like the folder."""
    files = storage_files(folder)
    stems = [Path(file.name.removesuffix(".zstd")).stem for file in files]
    numbered = [f"{stems[0].removesuffix('_0')}_{number}" for number in range(len(stems))]
    return files if stems in (numbered, [folder.absolute().name]) and holds_only(folder, files) else []


def holds_only(folder: Path, files: Collection[Path]) -> bool:
    """Whether no other recording and no folder lies among these files."""
    return not any(_is_recording_file(path) or path.is_dir() for path in {*_entries(folder)} - {*files})


def frame_files(folder: Path) -> list[Path]:
    """A folder's pictures in natural order, unless they merely lie among other recordings or folders."""
    if (folder / "timestamps.txt").is_file() and (folder / "data").is_dir():  # as KITTI has them
        folder = folder / "data"
    pictures = {path for path in _entries(folder) if path.suffix.lower() in _PICTURE_ENDINGS}
    numbered = sum(any(map(str.isdigit, path.stem)) for path in pictures)
    return sorted(pictures, key=_natural) if numbered > 1 and holds_only(folder, pictures) else []


def time_files(path: Path) -> list[Path]:
    """Where the times of a folder of frames are sought, in order. Other inputs have no such place."""
    if not (pictures := frame_files(path)):
        return []
    folder = Path(os.path.abspath(pictures[0].parent))
    return [place / name for place in (folder, folder.parent) for name in _TIME_FILES]


def _natural(path: Path) -> list[str | int]:
    """Puts frame_2 before frame_10."""
    parts = re.split(r"(\d+)", path.name)
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(parts)]


def _is_recording_file(path: Path) -> bool:
    return path.name.lower().endswith((*_VIDEO_ENDINGS, *_BAG_ENDINGS)) and not path.name.startswith(".")


def _entries(folder: Path) -> list[Path]:
    """Without hidden files, such as the `._name` that macOS leaves on a memory card."""
    return [path for path in folder.glob("*") if not path.name.startswith(".")]
