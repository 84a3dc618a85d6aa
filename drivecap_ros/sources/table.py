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
from drivecap_ros.sources.columns import Column, Quantity, quantities_in, with_unit
from drivecap_ros.sources.limits import MAX_TABLE_BYTES

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_SEPARATORS = "\t;,|"
_TITLE_LINES = 100
_MISSING = re.compile(r"-*|nan|n/?a|null|none|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_STARTS_AS_NUMBER = re.compile(r"[+\-\u2212]?[.,]?\d")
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
            elif not _MISSING.fullmatch(cell):
                raise self.fault(column, index, "is not a number")
        return values

    def clock_times(self, column: Column) -> Series:
        """Seconds since 1970 for ISO dates, otherwise since the first midnight."""
        times = np.full(len(self.rows), math.nan)
        dated = False
        for index, cell in enumerate(self.cells(column)):
            if _MISSING.fullmatch(cell):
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
        if not any("," in cell or "." in cell for cell in cells):
            return "."
        if mark := _decimal_mark([cell for row in self.rows[:1000] for cell in row]):
            return mark
        with_comma = [index for index, cell in enumerate(cells) if "," in cell]
        if with_comma and self.separator != ";":
            raise self.fault(column, with_comma[0], "may have a decimal or a thousands comma; use a point")
        return "," if with_comma else "."


def read_table(path: Path) -> Table:
    """The rows under the line that names a time and a speed."""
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
    """The number of lines above the header, and its separator. A title may name time and speed too."""
    header, fault = None, "no header was found"
    for above, line in enumerate(islice(io.StringIO(text, newline=None), _TITLE_LINES)):
        if header and _STARTS_AS_NUMBER.match(line):
            break
        for separator in [mark for mark in _SEPARATORS if mark in line] or " ":
            found = quantities_in(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
            if {Quantity.TIME, Quantity.SPEED} <= found:
                header = above, separator
                break
            if found & {Quantity.TIME, Quantity.SPEED}:
                fault = f"no {'speed' if Quantity.TIME in found else 'time'} column in {line.strip()[:80]!r}"
    if header is None:
        raise DrivecapError(f"{fault}; a signal table has a header like t,speed_mps,course_deg")
    return header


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
        if not any(row) or row == header or (row[0].startswith("#") and not _MISSING.fullmatch(row[0])):
            continue
        if not rows and titles is header and not any(map(_STARTS_AS_NUMBER.match, row)):
            units = ["" if _MISSING.fullmatch(unit) else unit for unit in row]  # on a line of their own
            titles = list(map(with_unit, titles, units + [""] * len(titles)))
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
    return not _STARTS_AS_NUMBER.match(next(filter(None, row)))


def _decimal_mark(cells: list[str]) -> str | None:
    """The mark of the first number that can be read in only one way."""
    for cell in cells:
        with_point = bool(_NUMBER.fullmatch(cell) or _GROUPED["."].fullmatch(cell))
        plain_with_comma = "." not in cell and _NUMBER.fullmatch(cell.replace(",", "."))
        if with_point != bool(plain_with_comma or _GROUPED[","].fullmatch(cell)):
            return "." if with_point else ","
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
