"""Results and their sentences' embeddings in a compact form, cached so that only what is new is read."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from drivecap_ros.archive.dataset import SCHEMA, opened_part, parts_in, table_of
from drivecap_ros.captioning.embedding import SentenceEncoder
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption
from drivecap_ros.outputs.files import DATASET
from drivecap_ros.outputs.spans import Event, each_span, extend
from drivecap_ros.outputs.tables import from_record
from drivecap_ros.runtime.cache import cached

_log = logging.getLogger(__name__)

_VERSION = 1  # raise it when the tables below change
SEPARATOR = "\x1f"
NUMBERS = tuple(field.name for field in SCHEMA if pa.types.is_floating(field.type))
_CHUNK_ROWS = 50_000


def load_events(results: Sequence[Path]) -> pa.Table:
    """One chunk with the `NUMBERS` and two dictionaries.

    `origin` is a recording, as JSON. `meaning` is action, narration, reasoning and evidence, separated.
    """
    files = {}
    for file in (file for path in results for file in _files(path)):
        stat = file.stat()
        files[ascii((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ino))] = file

    def read(keys: Sequence[str]) -> Iterator[pa.Table]:
        _log.info("reading %d new files of results", len(keys))
        held: list[tuple[str, str, pa.Table]] = []
        rows = 0
        for key in keys:
            for origin, events in _recordings(files[key]):
                held.append((key, json.dumps(origin | {"results": str(files[key])}), events))
                if (rows := rows + len(events)) > _CHUNK_ROWS:
                    yield _compact(held)
                    held, rows = [], 0
        yield _compact(held)

    return _remembered("events", sorted(map(os.path.realpath, results)), list(files), read)


def embeddings(
    encoder: SentenceEncoder, results: Sequence[Path], sentences: list[str]
) -> NDArray[np.float32]:
    def encode(texts: Sequence[str]) -> Iterator[pa.Table]:
        vectors = pa.FixedSizeListArray.from_arrays(encoder.encode(texts).ravel(), encoder.width)
        yield pa.table({"key": pa.array(texts, pa.string()).dictionary_encode(), "vector": vectors})

    identity = encoder.identity, sorted(map(os.path.realpath, results))
    table = _remembered("embeddings", identity, list(dict.fromkeys(sentences)), encode)
    rows = {text: row for row, text in enumerate(table["key"].to_pylist())}
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(-1, encoder.width)
    return vectors[[rows[sentence] for sentence in sentences]]


def _remembered(
    name: str, identity: object, keys: list[str], make: Callable[[Sequence[str]], Iterable[pa.Table]]
) -> pa.Table:
    """The rows that `make` gives for `keys`, each with its `key`. Only those of new keys are made."""

    def stored(tables: Callable[[], Iterable[pa.Table]], stale: bool) -> pa.Table:
        def content() -> memoryview:
            table, sink = pa.concat_tables(tables()).unify_dictionaries(), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table.combine_chunks())
            return memoryview(sink.getvalue())

        blob = cached(name, ascii((_VERSION, identity)), content, stale)
        return pa.ipc.open_stream(pa.py_buffer(blob)).read_all()

    table = stored(lambda: make(keys), stale=False)
    known = set(table["key"].unique().to_pylist())
    if known == set(keys):
        return table
    column = table["key"].combine_chunks()
    kept = table.filter(pc.is_in(column.dictionary, pa.array(keys, pa.string())).take(column.indices))
    return stored(lambda: [kept, *make([key for key in keys if key not in known])], stale=True)


def _files(path: Path) -> list[Path]:
    real = Path(os.path.realpath(path))
    if not real.exists():
        raise DrivecapError(f"{path}: no such file or folder")
    if real.is_file() and path.suffix.lower() in (".jsonl", DATASET):
        return [real]
    if not (parts := parts_in(real)):
        raise DrivecapError(f"{path}: not a .parquet or .jsonl output of drivecap caption")
    return parts


def _recordings(file: Path) -> Iterator[tuple[dict[str, object], pa.Table]]:
    """Where each recording in a file of results is, and its events."""
    if file.suffix.lower() == DATASET:
        with opened_part(file) as (header, parquet):
            events = parquet.read(SCHEMA.names, use_threads=False).replace_schema_metadata()
            origin = {name: header[name] for name in ("path", "reading", "bytes")}
            yield origin | {"source": events["source"][0].as_py()}, events
        return
    for source, lines in groupby(_lines(file), key=lambda line: line[0]):
        yield {"source": source}, table_of(source, None, _events([caption for _, caption in lines]))


def _lines(file: Path) -> Iterator[tuple[str, Caption]]:
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    record = json.loads(line)
                    yield str(record["source"]), _with_speed(from_record(record))
            except (ValueError, LookupError, TypeError) as error:
                raise DrivecapError(f"{file}: line {number} is not a caption of drivecap") from error


def _with_speed(caption: Caption) -> Caption:
    """A `.jsonl` line has no measured speed, so the control output nearest to its time stands in."""
    points = zip(caption.control.offsets, caption.control.speed, strict=False) if caption.control else ()
    return replace(caption, speed=min(points, key=lambda point: abs(point[0]), default=(0, None))[1])


def _events(captions: list[Caption]) -> list[Event]:
    captions.sort(key=lambda caption: caption.t)
    period = float(np.median(np.diff([0.0, *(caption.t for caption in captions)])))
    events: list[Event] = []
    for span in each_span(captions, 1 / max(period, 1e-3), captions[-1].t):
        extend(events, span)
    return events


def _compact(recordings: Sequence[tuple[str, str, pa.Table]]) -> pa.Table:
    keys, origins, tables = zip(*recordings, strict=True) if recordings else ((), (), ())
    events = (pa.concat_tables(tables) if tables else SCHEMA.empty_table()).combine_chunks()
    rows = np.repeat(np.arange(len(tables)), [len(table) for table in tables] or 0)
    texts = (events[name] for name in ("action", "narration", "reasoning"))
    meaning = pc.binary_join_element_wise(*texts, pc.binary_join(events["evidence"], " "), SEPARATOR)
    columns = {
        "key": pa.array(keys, pa.string()).dictionary_encode().take(rows),
        "origin": pa.array(origins, pa.string()).dictionary_encode().take(rows),
        "meaning": meaning.dictionary_encode(),
    }
    return pa.table(columns | {name: events[name] for name in NUMBERS})
