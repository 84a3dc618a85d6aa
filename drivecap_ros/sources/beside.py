"""The signal table that lies beside a video."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.sources.captions import CAPTIONS
from drivecap_ros.sources.inputs import is_bag
from drivecap_ros.sources.signals import SIGNALS
from drivecap_ros.sources.table import has_header, read_text

TABLE_ENDINGS = (".csv", ".tsv", ".gpx")
_LARGEST_CAPTION_TABLE = 1_000_000
_CAPTION_HEADER = b"source,t,action,narration,"


def table_beside(video: Path) -> Path | None:
    """The table or GPX track that gives a video or a folder of frames its motion by default."""
    return next((table for table in tables_beside(video) if not _is_caption_table(table)), None)


def tables_beside(video: Path) -> list[Path]:
    """Those that are named like it, except captions that we wrote."""
    if is_bag(video):
        return []
    if video.name in ("", ".."):
        video = video.resolve()
    stem = video.name if video.is_dir() else video.stem
    # Listing the folder for each video would take long on a full disk.
    endings = (case(ending) for case in (str.lower, str.upper, str.title) for ending in TABLE_ENDINGS)
    tables = (video.parent / f"{stem}{ending}" for ending in endings)
    return [table for table in tables if table.is_file() and not _is_ours(table)]


def _is_ours(table: Path) -> bool:
    with suppress(OSError), table.open("rb") as file:
        # A spreadsheet may have saved it again, with a byte-order mark, quotes or semicolons.
        return _CAPTION_HEADER in file.read(100).replace(b'"', b"").replace(b";", b",")
    return False


def _is_caption_table(table: Path) -> bool:
    with suppress(DrivecapError, OSError):  # reading it as signals names the fault
        text = read_text(table, _LARGEST_CAPTION_TABLE)
        return has_header(text, CAPTIONS) and not has_header(text, SIGNALS)
    return False
