"""Which paths may be written."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.outputs.atomic import check_writable
from drivecap_ros.outputs.files import BAGS, DATASET, ENDINGS, TABLES
from drivecap_ros.sources.beside import tables_beside
from drivecap_ros.sources.inputs import time_files

UNSAFE_IN_BAG = re.compile(r"[#?%]")
"""rosbags hands SQLite a bag's path as a URI, in which these would lead to another file."""


def check_outputs(
    outputs: Sequence[Path],
    inputs: Sequence[Path],
    signals: Path | None = None,
    dbc: Path | None = None,
    endings: Sequence[str] = ENDINGS,
) -> None:
    """Refuse an unknown ending, a format that cannot hold several inputs, and the loss of an input."""
    read = {signals: "the signal table", dbc: "the DBC file"}
    for path in inputs:
        read |= dict.fromkeys(tables_beside(path), "the signal table")
        read |= dict.fromkeys(time_files(path), "the frame times")  # a new file there would be read as such
    for index, output in enumerate(outputs):
        ending = output.suffix.lower()
        if ending not in endings:
            raise DrivecapError(f"cannot write {output}: its ending must be one of {', '.join(endings)}")
        if len(inputs) > 1 and ending not in (*TABLES, DATASET):
            raise DrivecapError(
                f"cannot write {output}: {ending} holds one input; for several use .jsonl, .csv or .parquet"
            )
        if any(same_file(output, other) for other in outputs[:index]):
            raise DrivecapError(f"cannot write {output}: it is given twice")
        for path in inputs:
            if same_file(output, path):
                raise DrivecapError(f"cannot write {output}: it would replace the input {path}")
            check_outside(output, path)
        for file, role in read.items():
            if file is not None and same_file(output, file):
                raise DrivecapError(f"cannot write {output}: it would replace {role} {file}")
        if ending in BAGS:
            check_new_bag(output)
        if ending != DATASET:
            check_writable(output)
        folder = output if output.is_dir() else Path(os.path.realpath(output)).parent
        if folder.is_dir() and not os.access(folder, os.W_OK):
            raise DrivecapError(f"cannot write {output}: its folder is read-only")


def check_outside(output: Path, recording: Path) -> None:
    real = Path(os.path.realpath(output))
    if any(same_file(place, recording) for place in (real, *real.parents)):
        raise DrivecapError(f"cannot write {output}: it is inside the input {recording}")


def check_new_bag(path: Path) -> None:
    if os.path.lexists(path):
        raise DrivecapError(f"cannot write {path}: it exists, and a bag is never overwritten")
    if path.suffix.lower() != ".mcap" and UNSAFE_IN_BAG.search(os.path.realpath(path)):
        raise DrivecapError(f"cannot write {path}: the full path of an SQLite bag cannot contain ?, # or %")


def same_file(a: Path, b: Path) -> bool:
    return (
        a.samefile(b)
        if os.path.exists(a) and os.path.exists(b)
        else os.path.realpath(a) == os.path.realpath(b)
    )
