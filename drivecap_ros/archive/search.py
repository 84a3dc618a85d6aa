"""Finds events by meaning.

for hit in Archive("results.parquet").search("slowing for a pedestrian"):
    print(hit.path, hit.start, hit.narration, hit.reasoning)
"""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from drivecap_ros.archive.index import NUMBERS, SEPARATOR, embeddings, load_events
from drivecap_ros.archive.query import read_query, tags_of
from drivecap_ros.captioning.embedding import SentenceEncoder
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Action, Caption, Kind
from drivecap_ros.outputs.spans import Span

_log = logging.getLogger(__name__)

_LONGEST_QUERY = 1000
_GAP_SECONDS = 2.0  # events this close are one moment
_REACH_SECONDS = 300.0  # the furthest that a hit grows from its best event
_FIRST_HITS = 1000  # rows for more are fetched only when these run out
_LIKE = 0.1  # beside the cosine, for having all of the query's finer claims
# Many events have the same text. A reason that was seen surely and for some seconds is more often right.
_SCORE = "similarity + 0.3 * confidence * least(end_s - start_s, 3) / 3"
_SCORED = f"""
    SELECT recording, meaning, fit, {_SCORE} AS score,
        start_s, end_s, confidence, min_speed_mps, max_speed_mps
    FROM events JOIN meanings USING (meaning)
    WHERE ($low IS NULL OR max_speed_mps >= $low) AND ($high IS NULL OR min_speed_mps <= $high)
"""
_BEST = f"{_SCORED} ORDER BY fit DESC, score DESC, recording, start_s LIMIT $count"
_AROUND = f"""{_SCORED} AND recording = $recording AND fit = $fit
    AND start_s BETWEEN $t - {_REACH_SECONDS} AND $t + {_REACH_SECONDS} ORDER BY start_s"""
_SEALED: dict[str, Any] = {"enable_external_access": False, "autoinstall_known_extensions": False}


@dataclass(frozen=True)
class Hit:
    """A stretch of one recording. Action and text are those of its best event. Speeds are in m/s."""

    source: str
    """As it was given to `drivecap caption`."""
    path: Path | None
    """Where that is now, if it can be found."""
    start: float
    end: float
    action: Action
    narration: str
    reasoning: str
    evidence: tuple[Kind, ...]
    min_speed: float | None
    max_speed: float | None
    score: float
    """Orders the hits that fit the query equally well."""
    exact: bool
    """False if it lacks an action or evidence that the query names."""
    spans: Sequence[Span] = field(repr=False)
    origin: Mapping[str, Any] = field(repr=False)


class _Meaning(NamedTuple):
    action: Action
    narration: str
    reasoning: str
    evidence: tuple[Kind, ...]


class _Row(NamedTuple):
    recording: int
    meaning: int
    fit: int
    score: float
    start: float
    end: float
    confidence: float
    min_speed: float | None
    max_speed: float | None


class Archive:
    """The events of `.parquet` data sets and `.jsonl` files, loaded once for many searches."""

    def __init__(self, *results: str | Path) -> None:
        paths = [Path(path) for path in results]
        events = load_events(paths)
        origin, meaning = (events[name].combine_chunks() for name in ("origin", "meaning"))
        self._origins = sorted(origin.dictionary.to_pylist())  # so that ties do not depend on the cache
        ranks = np.argsort(np.argsort(np.array(origin.dictionary.to_pylist(), object)))
        ids = {"recording": ranks[origin.indices.to_numpy()], "meaning": meaning.indices}
        self._meanings = [_meaning(text) for text in meaning.dictionary.to_pylist()]
        self._tags = [tags_of(*each) for each in self._meanings]
        self._encoder = SentenceEncoder()
        sentences = [f"{each.narration} {each.reasoning}".strip() for each in self._meanings]
        self._vectors = embeddings(self._encoder, paths, sentences)
        self._database = duckdb.connect(config=_SEALED)
        self._database.from_arrow(pa.table(ids | {name: events[name] for name in NUMBERS})).create("events")

    def search(
        self,
        query: str,
        limit: int = 10,
        *,
        actions: Collection[str] = (),
        evidence: Collection[str] = (),
        min_speed: float | None = None,
        max_speed: float | None = None,
    ) -> list[Hit]:
        """The best first. An event passes with any of `actions`, any of `evidence`, and a speed in range."""
        if not query.strip() or len(query) > _LONGEST_QUERY:
            raise DrivecapError(f"the query must have 1 to {_LONGEST_QUERY} characters")
        filters = [_members(kind, names) for kind, names in ((Action, actions), (Kind, evidence)) if names]
        wish = read_query(query)
        if not (wish.best_fit or filters):
            _log.warning("the query names no particular action or evidence, so its hits may be unrelated")
        liked = np.array([len(wish.likes & tags) for tags in self._tags]) / max(len(wish.likes), 1)
        meanings = {
            "meaning": np.arange(len(self._tags)),
            "fit": np.array([wish.fit(tags) for tags in self._tags], int),
            "similarity": (self._vectors @ self._encoder.encode([query])[0] + _LIKE * liked).round(5),
        }
        passing = np.array([all(tags & allowed for allowed in filters) for tags in self._tags], bool)
        self._database.register("meanings", pa.table(meanings).filter(passing))

        def rows(sql: str, **values: float) -> list[_Row]:
            found = self._database.execute(sql, {"low": min_speed, "high": max_speed, **values})
            return list(map(_Row._make, found.fetchall()))

        hits: list[Hit] = []
        taken: dict[int, list[Hit]] = {}
        seen, count, top = 0, 20 * min(limit, _FIRST_HITS), 0
        while len(hits) < limit and (best := rows(_BEST, count=count)[seen:]):
            for row in best:
                if row.fit == 0 < top:  # no right turns after the last left one
                    return hits
                top = max(top, row.fit)
                others = taken.setdefault(row.recording, [])
                if len(hits) < limit and not any(_touch(row, other) for other in others):
                    around = rows(_AROUND, recording=row.recording, fit=row.fit, t=row.start)
                    if not wish.needs or row.fit < wish.best_fit:  # then a like fit says little
                        action = self._meanings[row.meaning].action
                        around = [each for each in around if self._meanings[each.meaning].action is action]
                    around = [each for each in around if not any(_touch(each, other) for other in others)]
                    others.append(self._hit(row, _moment(row, around), row.fit == wish.best_fit))
                    hits.append(others[-1])
            seen, count = count, 10 * count
        return hits

    def _hit(self, best: _Row, rows: Sequence[_Row], exact: bool) -> Hit:
        origin = json.loads(self._origins[best.recording])
        speeds = [round(v, 3) for row in rows for v in (row.min_speed, row.max_speed) if v is not None]
        spans = [
            Span(
                row.start,
                row.end,
                Caption(row.start, *self._meanings[row.meaning][:3], row.confidence, (), None),
            )
            for row in rows
        ]
        return Hit(
            origin["source"],
            _located(origin),
            rows[0].start,
            rows[-1].end,
            *self._meanings[best.meaning],
            min(speeds, default=None),
            max(speeds, default=None),
            round(best.score, 4),
            exact,
            spans,
            origin,
        )


def _meaning(text: str) -> _Meaning:
    try:
        action, narration, reasoning, evidence = text.split(SEPARATOR)
        return _Meaning(Action(action), narration, reasoning, tuple(map(Kind, evidence.split())))
    except ValueError as error:
        raise DrivecapError(f"the results hold an event that drivecap did not write: {error}") from None


def _members(kind: type[Action] | type[Kind], names: Collection[str]) -> set[Action | Kind]:
    try:
        return {kind(name) for name in ([names] if isinstance(names, str) else names)}
    except ValueError as error:
        raise DrivecapError(f"{error}; choose from {', '.join(kind)}") from None


def _touch(a: _Row | Hit, b: _Row | Hit) -> bool:
    return a.start - _GAP_SECONDS <= b.end and b.start - _GAP_SECONDS <= a.end


def _moment(best: _Row, rows: Sequence[_Row]) -> Sequence[_Row]:
    """The unbroken run of `rows` that has `best`."""
    first = last = rows.index(best)
    while first > 0 and _touch(rows[first - 1], rows[first]):
        first -= 1
    while last + 1 < len(rows) and _touch(rows[last], rows[last + 1]):
        last += 1
    return rows[first : last + 1]


def _located(origin: Mapping[str, Any]) -> Path | None:
    """A data set knows the full path. Failing that, the source is sought here and above the results."""
    if "path" in origin and Path(origin["path"]).exists():
        return Path(origin["path"])
    folders = Path.cwd(), *Path(origin["results"]).parents
    found = {path.resolve() for folder in folders if (path := folder / origin["source"]).exists()}
    return found.pop() if len(found) == 1 else None
