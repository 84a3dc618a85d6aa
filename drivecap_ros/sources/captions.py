"""Caption tables: what the car does and why, for spans of one recording."""

from __future__ import annotations

import logging
import re
import unicodedata
from pathlib import Path

import numpy as np

from drivecap_ros.drive.errors import DrivecapError, naming
from drivecap_ros.drive.types import Annotation, Series
from drivecap_ros.sources.columns import Column, Quantity, find_column
from drivecap_ros.sources.table import MISSING, Layout, Table, read_table
from drivecap_ros.sources.times import DAY, has_colons, into_clock, is_date, read_times

_log = logging.getLogger(__name__)

CAPTIONS = Layout(
    [
        (Quantity.START, Quantity.TIME),
        (Quantity.END, Quantity.DURATION),
        (Quantity.NARRATION, Quantity.SENTENCE),
    ],
    "start,end,narration,reasoning",
)
_REASON = re.compile(
    r"[,;:]? (?=(?:because|since|due to|in order to|so that|as(?= (?:the|there|it|an?) ))\b)", re.I
)
_SWALLOWED_ROW = re.compile(r"\n\s*\d[\d.:]*[,;\t|]\s*\d")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_LONGEST_UNSTATED_SECONDS = 300  # whole numbers further apart than this are more likely milliseconds
_SLACK_SECONDS = 2.0


def read_captions(
    path: str | Path, start: float | None = None, duration: float | None = None
) -> list[Annotation]:
    """A table's captions by rising start, in seconds from the recording's first frame.

    `start` is that frame's Unix time, which a table of dates needs. With the recording's `duration`, a table
    that does not fit it is refused.
    """
    with naming(path):
        table = read_table(Path(path), CAPTIONS)
        _check_one_video(table)
        sentences = _sentences(table)
        rows = [index for index, (narration, _) in enumerate(sentences) if narration]
        if not rows:
            raise DrivecapError("no row has a narration")
        spans = _spans(table, rows, start, duration).round(6).tolist()
    if unsaid := [line for line, (said, why) in zip(table.lines, sentences, strict=True) if why and not said]:
        _log.warning("%s: left out %d rows with no narration, first line %d", path, len(unsaid), unsaid[0])
    unique = {(begin, end, sentences[row]) for (begin, end), row in zip(spans, rows, strict=True)}
    return [Annotation(begin, end, *said) for begin, end, said in sorted(unique)]


def _check_one_video(table: Table) -> None:
    column = find_column(table.titles, Quantity.VIDEO)
    if column and len(names := set(table.cells(column)) - {""}) > 1:
        raise DrivecapError(f"{column.title!r} names {len(names)} videos; give each video a table of its own")


def _sentences(table: Table) -> list[tuple[str, str]]:
    """Narration and reasoning. One sentence is cut before its "because"."""
    narration, reasoning, sentence = (
        find_column(table.titles, quantity)
        for quantity in (Quantity.NARRATION, Quantity.REASONING, Quantity.SENTENCE)
    )
    rivals = filter(None, (narration, sentence) if reasoning else (sentence, narration))
    # A column of single words holds classes, such as "stopped".
    said = max(rivals, key=lambda column: any(" " in cell for cell in table.cells(column)))
    if reasoning:
        return list(zip(_texts(table, said), _texts(table, reasoning), strict=True))
    parts = ([*_REASON.split(text, maxsplit=1), ""] for text in _texts(table, said))
    return [(part[0], part[1]) for part in parts]


def _texts(table: Table, column: Column) -> list[str]:
    cells = table.cells(column)
    for index, cell in enumerate(cells):
        if _SWALLOWED_ROW.search(cell):
            raise table.fault(column, index, "has a quote that is not closed, on this line or above")
    plain = (unicodedata.normalize("NFC", cell).translate(_STRAIGHT_QUOTES) for cell in cells)
    return ["" if MISSING.fullmatch(cell) else " ".join(cell.split()) for cell in plain]


def _spans(table: Table, rows: list[int], start: float | None, duration: float | None) -> Series:
    """(rows, 2): when each of these rows begins and ends."""
    first = find_column(table.titles, Quantity.START) or find_column(table.titles, Quantity.TIME)
    end = find_column(table.titles, Quantity.END)
    last = end or find_column(table.titles, Quantity.DURATION)
    assert first is not None and last is not None
    begins, ends = (read_times(table, column)[rows] for column in (first, last))
    for column, times in (first, begins), (last, ends):
        if np.isnan(times).any():
            raise table.fault(column, rows[np.isnan(times).argmax()], "is no time, but the row has a caption")
    ends = ends if end else begins + ends
    if begins.max() > DAY / 2 and not is_date(float(begins.max())):
        ends[ends < begins - DAY / 2] += DAY  # the last caption crosses midnight
    if (ends < begins).any():
        raise table.fault(last, rows[(ends < begins).argmax()], "puts the end before the start")
    lengths = ends - begins
    unstated = last.scale is None and not has_colons(table, last) and not (lengths % 1).any()
    if unstated and np.median(lengths) > _LONGEST_UNSTATED_SECONDS:
        raise DrivecapError(f"the column {last.title!r} may be in seconds or milliseconds; add (s) or (ms)")

    spans = np.stack([begins, ends], axis=1)
    earliest = float(begins.min())
    time_of_day = has_colons(table, first) and duration is not None and earliest > duration
    if start is not None and (is_date(earliest) or time_of_day):
        spans -= earliest + into_clock(start, earliest)
    elif is_date(earliest):
        raise DrivecapError("its times are dates, and the recording has no clock; count them from its start")
    if duration is not None:
        inside = (spans[:, 1] > 0) & (spans[:, 0] < duration) & (spans[:, 1] < 2 * duration + _SLACK_SECONDS)
        if inside.mean() < 0.5:
            raise DrivecapError(
                f"its times run from {spans.min():.1f} to {spans.max():.1f} s, and the recording from 0 to "
                f"{duration:.1f} s, so they mostly do not overlap; are they in seconds?"
            )
    return spans
