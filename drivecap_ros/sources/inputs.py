"""Which paths are recordings, judged by their names alone."""

from __future__ import annotations

import re
from pathlib import Path

_VIDEOS = "mp4 m4v mov qt mkv webm avi wmv asf flv mpg mpeg ts mts m2ts 3gp ogv mxf h264 h265 hevc mjpeg y4m"
_VIDEO_ENDINGS = tuple(f".{ending}" for ending in _VIDEOS.split())
_PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
ROS1_ENDINGS = (".bag", ".bag.active")
_BAG_ENDINGS = (*ROS1_ENDINGS, ".db3", ".mcap")
_PART = re.compile(r"(?P<bag>.*)_(?P<number>\d+)\.(?:db3|mcap)(?:\.zstd)?")


def is_input(path: Path) -> bool:
    """Whether this is one recording: a video, a bag's file or folder, or a folder of frames."""
    if path.is_dir():
        return is_bag(path) or bool(frame_files(path))
    return _is_recording_file(path)


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return bool(bag_parts(path)) or ((path / "metadata.yaml").is_file() and bool(_storage_files(path)))
    return path.name.lower().endswith(_BAG_ENDINGS)


def bag_parts(folder: Path) -> list[Path]:
    """The files of a ROS 2 bag in their order, if they are named as a recorder does: `name_0.db3` and on."""
    files = _storage_files(folder)
    parts = {match.group("bag", "number"): file for file in files if (match := _PART.fullmatch(file.name))}
    bags = {bag for bag, _ in parts}
    expected = [(bag, str(number)) for bag in bags for number in range(len(parts))]
    others = [
        file for file in _entries(folder) if _is_recording_file(file) and not _PART.fullmatch(file.name)
    ]
    return [parts[key] for key in expected] if set(expected) == set(parts) and not others else []


def frame_files(folder: Path) -> list[Path]:
    """A folder's pictures in natural order, unless they merely lie among other recordings or folders."""
    if (folder / "timestamps.txt").is_file() and (folder / "data").is_dir():  # as KITTI has them
        folder = folder / "data"
    entries = _entries(folder)
    pictures = {path for path in entries if path.suffix.lower() in _PICTURE_ENDINGS}
    if len(pictures) < 2 or any(_is_recording_file(path) or path.is_dir() for path in {*entries} - pictures):
        return []
    return sorted(pictures, key=_natural)


def _natural(path: Path) -> list[str | int]:
    """Puts frame_2 before frame_10."""
    parts = re.split(r"(\d+)", path.name)
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(parts)]


def _is_recording_file(path: Path) -> bool:
    return path.name.lower().endswith((*_VIDEO_ENDINGS, *_BAG_ENDINGS)) and not path.name.startswith(".")


def _storage_files(folder: Path) -> list[Path]:
    """Uncompressed ones come last, to stand for a part that was being compressed."""
    files = [path for path in _entries(folder) if path.name.removesuffix(".zstd").endswith((".db3", ".mcap"))]
    return sorted(files, reverse=True)


def _entries(folder: Path) -> list[Path]:
    """Without hidden files, such as the `._name` that macOS leaves on a memory card."""
    return [path for path in folder.glob("*") if not path.name.startswith(".")]
