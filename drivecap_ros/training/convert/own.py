"""A user's own videos or bags, each with a caption table beside it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from drivecap_ros.outputs.destinations import UNSAFE_IN_BAG
from drivecap_ros.sources.beside import table_beside
from drivecap_ros.sources.captions import read_captions
from drivecap_ros.sources.inputs import is_bag, is_input
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.training.convert.source import Contents, Quality, Skip, Source, contents_of
from drivecap_ros.training.convert.splits import read_lists, split_by_name
from drivecap_ros.training.dataset import Label

_TABLE = re.compile(r"(captions|signals)\.[ct]sv$", re.IGNORECASE)


def own_sources(
    folder: Path, paths: Sequence[Path], quality: Quality, options: Mapping[str, Any]
) -> Iterator[Source | Skip]:
    """`options` are for `open_recording`."""
    splits = read_lists(paths)
    stems = {path: path if path.is_dir() else path.with_suffix("") for path in paths if is_input(path)}
    names = {
        path: UNSAFE_IN_BAG.sub("_", "-".join(stem.relative_to(folder).parts)) for path, stem in stems.items()
    }
    uses = Counter(name.casefold() for name in names.values())
    spelt = {_TABLE.sub(lambda ending: ending[0].lower(), str(path)): path for path in paths}
    tables = {path: _table(stem, "captions", spelt) for path, stem in stems.items()}
    for table in sorted({*filter(is_caption_table, paths)} - {*tables.values()}):
        yield Skip("a caption table that no recording uses", str(table))
    for path, name in names.items():
        captions = tables[path]
        spellings = name, path.relative_to(folder).as_posix(), stems[path].relative_to(folder).as_posix()
        split = next(filter(None, map(splits.get, spellings)), None) if splits else split_by_name(name)
        if captions is None:
            yield Skip("no caption table", f"{stems[path]}.captions.csv")
        elif uses[name.casefold()] > 1:
            yield Skip("another recording has the same name", str(path))
        elif split is None:
            yield Skip("in no split list", name)
        else:
            signals = _table(stems[path], "signals", spelt) or table_beside(path)
            opened = partial(_opened, name, split, path, signals, captions, quality, options)
            yield Source(
                name, list(filter(None, (path, signals, captions))), (split, quality, options), opened
            )


def is_caption_table(path: Path) -> bool:
    return path.name.lower().endswith(("captions.csv", "captions.tsv"))


def _table(stem: Path, kind: str, spelt: Mapping[str, Path]) -> Path | None:
    """`spelt` has each file under its name with the ending in lower case."""
    names = (f"{stem}{joint}{kind}{ending}" for joint in "._-" for ending in (".csv", ".tsv"))
    return next(filter(None, map(spelt.get, names)), None)


@contextmanager
def _opened(
    name: str,
    split: str,
    path: Path,
    signals: Path | None,
    captions: Path,
    quality: Quality,
    options: Mapping[str, Any],
) -> Iterator[Contents]:
    # One folder may mix videos and bags, and only a bag has topics.
    unused = () if is_bag(path) else ("image_topic", "motion_topics")
    chosen = {k: v for k, v in options.items() if k not in unused and not (signals and k == "motion_topics")}
    with open_recording(path, signals, **chosen) as recording:
        annotations = read_captions(captions, recording.start_stamp, recording.duration)
        labels = [Label(name, number, split, annotation) for number, annotation in enumerate(annotations)]
        yield contents_of(recording, labels, quality, [])
