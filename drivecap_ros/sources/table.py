"""The cells of a signal table, as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import math
import re
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Series
from drivecap_ros.sources.columns import Column, Quantity, quantities_in
from drivecap_ros.sources.limits import MAX_TABLE_BYTES

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_SEPARATORS = "\t;,| "
_TITLE_LINES = 100
_MISSING = frozenset(("", "-", "--", "nan", "na", "n/a", "#n/a", "null", "none"))
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"),
}
_PLAIN = str.maketrans("\N{MINUS SIGN}", "-", " '\N{RIGHT SINGLE QUOTATION MARK}\xa0\u202f")
_CLOCK = re.compile(
    r"(?:(?:(?P<iso>\d{4}[-/.]\d\d?[-/.]\d\d?)|[^:]*?\d)[T ,_]+)?"
    r"(?P<clock>\d+:\d\d(?::\d\d)?(?:[.,]\d+)?)\s*(?P<half>[AP]M)?\s*"
    r"(?P<zone>Z|UTC|GMT|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?",
    re.IGNORECASE,
)
_DAY = 86_400


@dataclass(frozen=True)
class Table:
    titles: list[str]
    separator: str
    lines: list[int]
    rows: list[list[str]]

    def cells(self, column: Column) -> list[str]:
        return [row[column.position] if column.position < len(row) else "" for row in self.rows]

    def numbers(self, column: Column) -> Series:
        """The column as it is written, with NaN for a missing value."""
        cells = [cell.translate(_PLAIN) for cell in self.cells(column)]
        mark = _decimal_mark(cells) or self._mark_by_context(column, cells)
        values = np.full(len(cells), math.nan)
        for index, cell in enumerate(cells):
            if _GROUPED[mark].fullmatch(cell):
                cell = cell.replace("," if mark == "." else ".", "")
            if _NUMBER.fullmatch(cell := cell.replace(mark, ".")) and math.isfinite(float(cell)):
                values[index] = float(cell)
            elif cell.lower() not in _MISSING:
                raise self.fault(column, index, "is not a number")
        return values

    def clock_times(self, column: Column) -> Series:
        """Seconds since 1970 for ISO dates, otherwise since the first midnight."""
        times = np.full(len(self.rows), math.nan)
        dated = False
        for index, cell in enumerate(self.cells(column)):
            if cell.lower() in _MISSING:
                continue
            try:
                if (match := _CLOCK.fullmatch(cell)) is None:
                    raise ValueError(cell)
                times[index] = _clock_seconds(match)
            except ValueError:
                raise self.fault(column, index, "is not a time such as 2024-05-01T12:00:03.5") from None
            dated |= match["iso"] is not None
        if not dated and np.nanmax(times) - np.nanmin(times) > _DAY / 2:
            times[times < _DAY / 2] += _DAY  # the drive crosses midnight
        return times

    def fault(self, column: Column, index: int, what: str) -> DrivecapError:
        cell = self.cells(column)[index][:40]
        return DrivecapError(f"line {self.lines[index]}: {cell!r} in the column {column.title!r} {what}")

    def _mark_by_context(self, column: Column, cells: list[str]) -> str:
        """For a column in which every mark has three digits after it, such as 1,234."""
        with_comma = [index for index, cell in enumerate(cells) if "," in cell]
        if not with_comma:
            return "."
        mark = _decimal_mark([cell for row in self.rows[:1000] for cell in row if ":" not in cell])
        if mark is None and self.separator != ";":
            raise self.fault(column, with_comma[0], "may have a decimal or a thousands comma; use a point")
        return mark or ","


def read_table(path: Path) -> Table:
    """The rows under the first line that names a time and a speed."""
    if (size := path.stat().st_size) > MAX_TABLE_BYTES:
        raise DrivecapError(f"the table has {size / 1e6:.0f} MB; the limit is {MAX_TABLE_BYTES / 1e6:.0f} MB")
    decoded = charset_normalizer.from_path(path, threshold=1.0, cp_isolation=_ENCODINGS).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise DrivecapError("not a text table; save it as CSV")
    if not text.strip():
        raise DrivecapError("the table is empty")
    try:
        return _rows_below(text, *_header(text))
    except csv.Error as error:
        raise DrivecapError(f"not a CSV table ({error})") from None


def _header(text: str) -> tuple[int, str]:
    """The number of lines above the header, and its separator."""
    nearest = ""
    for above, line in enumerate(islice(io.StringIO(text, newline=None), _TITLE_LINES)):
        for separator in _SEPARATORS:
            titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if separator == " " and re.search(r"[,;\t|:]", line):
                continue
            found = quantities_in(titles)
            if {Quantity.TIME, Quantity.SPEED} <= found:
                return above, separator
            if not nearest and len(titles) > 1 and found & {Quantity.TIME, Quantity.SPEED}:
                nearest = (
                    f"no {'speed' if Quantity.TIME in found else 'time'} column in {line.strip()[:80]!r}"
                )
    raise DrivecapError(
        f"{nearest or 'no header was found'}; a signal table has one like t,speed_mps,course_deg"
    )


def _rows_below(text: str, above: int, separator: str) -> Table:
    source = islice(io.StringIO(text, newline=None), above, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    header = titles = [cell.strip() for cell in next(reader)]
    if separator == " " and header[0] == "#":  # as NumPy writes it
        titles = header[1:]
    lines: list[int] = []
    rows: list[list[str]] = []
    for cells in reader:
        row = [cell.strip() for cell in cells]
        if not any(row) or row == header or (row[0].startswith("#") and row[0].lower() not in _MISSING):
            continue
        if not rows and titles is header and not any(re.match(r"[+-]?[.,]?\d", cell) for cell in row):
            # Units on a line of their own.
            units = [unit.strip("-") for unit in row] + [""] * len(titles)
            titles = [f"{title} {unit}".strip() for title, unit in zip(titles, units, strict=False)]
            continue
        if any(row[len(titles) :]):
            raise DrivecapError(
                f"line {above + reader.line_num} has more cells than the header; "
                "with decimal commas, separate the cells by semicolons"
            )
        lines.append(above + reader.line_num)
        rows.append(row)
    while rows and _starts_with_text(rows[-1]) and not _starts_with_text(rows[0]):
        del rows[-1], lines[-1]  # a footer, such as "Total"
    if not rows:
        raise DrivecapError("the table has a header but no rows")
    return Table(titles, separator, lines, rows)


def _starts_with_text(row: list[str]) -> bool:
    return next(filter(None, row))[0].isalpha()


def _decimal_mark(cells: list[str]) -> str | None:
    """The mark of the first number that can be read in only one way."""
    for cell in cells:
        marks = [
            mark
            for mark in ".,"
            if _NUMBER.fullmatch(cell.replace(".", "x" if mark == "," else ".").replace(mark, "."))
            or _GROUPED[mark].fullmatch(cell)
        ]
        if len(marks) == 1:
            return marks[0]
    return None


def _clock_seconds(match: re.Match[str]) -> float:
    parts = [float(part) for part in match["clock"].replace(",", ".").split(":")]
    if len(parts) == 2:  # after a date these are hours and minutes; alone, a stopwatch's reading
        parts = [*parts, 0] if match.start("clock") or match["half"] else [0, *parts]
    hours, minutes, seconds = parts
    if match["half"]:
        hours = hours % 12 + (12 if match["half"].upper() == "PM" else 0)
    total = hours * 3600 + minutes * 60 + seconds
    if match["sign"]:
        total -= int(f"{match['sign']}1") * (int(match["hours"]) * 3600 + int(match["minutes"] or 0) * 60)
    if match["iso"]:
        total += (date(*map(int, re.split(r"\D", match["iso"]))) - date(1970, 1, 1)).days * _DAY
    return total
