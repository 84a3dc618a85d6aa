"""The cells of a table, as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Series
from drivecap_ros.sources.columns import TEXTS, Column, Quantity, quantity_of, with_unit
from drivecap_ros.sources.limits import MAX_TABLE_BYTES

MISSING = re.compile(r"[-\u2013\u2014]*|nan|n/?a|null|none|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = "\t;,|"
_CLOCKS = Quantity.TIME, Quantity.START
_SENTENCES = Quantity.NARRATION, Quantity.SENTENCE
_TITLE_LINES = 100
_TELLING_CELLS = 5000
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_STARTS_AS_NUMBER = re.compile(r"[+\-\u2212]?[.,]?\d")
_TIME_CELL = re.compile(rf"{_STARTS_AS_NUMBER.pattern}|(?:[A-Z][a-z]{{2}} ){{1,2}}\d\d?\b.*:")  # "May 1"
_WITH_UNIT = re.compile(r"[+\-\u2212]?[\d.,]+ ?(?P<unit>°(?:/s)?|[a-zA-Zµ/]{1,8})")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"),
}
_PLAIN = str.maketrans("\N{MINUS SIGN}", "-", " '\N{RIGHT SINGLE QUOTATION MARK}\xa0\u202f")


class Layout(NamedTuple):
    """What a kind of table must have: of each group of quantities, one."""

    needs: Sequence[Sequence[Quantity]]
    example: str


@dataclass(frozen=True)
class Table:
    titles: list[str]
    separator: str
    lines: Sequence[int]
    """Each row's line in the file."""
    columns: dict[int, list[str]]
    """By position. Only those with a known title are kept."""
    row_name: str = "line"

    def cells(self, column: Column) -> list[str]:
        return self.columns[column.position]

    def numbers(self, column: Column) -> Series:
        """The column as it is written, with NaN for a missing value."""
        cells = self.cells(column)
        mark, text = self._mark(column), "\0".join(cells)
        if mark == "," and "." not in text:
            mark, cells = ".", text.replace(",", ".").split("\0")
        values = _floats(cells) if mark == "." else np.full(len(cells), math.inf)
        for index in np.flatnonzero(np.isinf(values)).tolist():
            cell = unicodedata.normalize("NFKC", cells[index]).translate(_PLAIN)
            if _GROUPED[mark].fullmatch(cell):
                cell = cell.replace("," if mark == "." else ".", "")
            values[index] = math.nan if MISSING.fullmatch(cell) else _float(cell.replace(mark, "."))
            if math.isinf(values[index]):
                raise self.fault(column, index, "is not a number")
        return values

    def fault(self, column: Column, index: int, what: str) -> DrivecapError:
        cell = self.cells(column)[index][:40]
        return DrivecapError(
            f"{self.row_name} {self.lines[index]}: {cell!r} in the column {column.title!r} {what}"
        )

    def _mark(self, column: Column) -> str:
        """The decimal mark. Where every mark has three digits after it, as in 1,234, other columns tell."""
        cells = self.cells(column)
        marked = list(islice((cell for cell in cells if "," in cell or "." in cell), _TELLING_CELLS))
        if not marked:
            return "."
        for telling in marked, *self.columns.values():
            if mark := _decimal_mark(telling[:_TELLING_CELLS]):
                return mark
        with_comma = next((cell for cell in marked if _GROUPED["."].fullmatch(cell) and "," in cell), None)
        if with_comma and self.separator != ";":
            fault = "may have a decimal or a thousands comma; use a point"
            raise self.fault(column, cells.index(with_comma), fault)
        return "," if with_comma else "."


def read_text(path: Path, most_bytes: int = MAX_TABLE_BYTES) -> str:
    if (size := path.stat().st_size) > most_bytes:
        raise DrivecapError(f"the file has {size / 1e6:.1f} MB; the limit is {most_bytes / 1e6:.0f} MB")
    # With no sample, there are no statistics to outvote UTF-8 where the whole file is valid in it.
    decoded = charset_normalizer.from_path(path, steps=1, chunk_size=0, cp_isolation=_ENCODINGS).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise DrivecapError("not a text table; save it as CSV in UTF-8")
    if not text or text.isspace():
        raise DrivecapError("the file is empty")
    return text


def read_table(path: Path, layout: Layout) -> Table:
    """The rows under the line that names what the layout needs."""
    text = read_text(path)
    try:
        return _rows_below(text, *_header(text, layout))
    except csv.Error as error:
        raise DrivecapError(f"not a CSV table ({error})") from None


def has_header(text: str, layout: Layout) -> bool:
    with suppress(DrivecapError):
        return bool(_header(text, layout))
    return False


def _header(text: str, layout: Layout) -> tuple[int, str]:
    """The number of lines above the header, and its separator. A title may name the quantities too."""
    header, fault, fewest = None, "no header was found", len(layout.needs)
    for above, line in enumerate(islice(io.StringIO(text[:100_000], newline=None), _TITLE_LINES)):
        if header and _STARTS_AS_NUMBER.match(line):
            break
        for separator in [mark for mark in _SEPARATORS if mark in line] or ", ":
            titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            found = set(map(quantity_of, titles))
            missing = [group[0] for group in layout.needs if found.isdisjoint(group)]
            if not missing:
                header = above, separator
                break
            if len(missing) < fewest:
                fault, fewest = f"no {missing[0].value} column in {line.strip()[:80]!r}", len(missing)
    if header is None:
        raise DrivecapError(f"{fault}; the table needs a header like {layout.example}")
    return header


def _rows_below(text: str, above: int, separator: str) -> Table:
    source = islice(io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8"), above, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    header = titles = [cell.strip() for cell in next(reader)]
    if separator == " " and header[0] == "#":  # as NumPy writes it
        titles = header[1:]
    known = [position for position, title in enumerate(titles) if quantity_of(title)]
    clocks = [position for position in known if quantity_of(titles[position]) in _CLOCKS]
    sentences = [position for position in known if quantity_of(titles[position]) in _SENTENCES]
    pick = itemgetter(*known) if len(known) > 1 else itemgetter(slice(known[0], known[0] + 1))
    width = len(titles)
    lines, cells, footer = array("q"), [], 0
    for row in reader:
        if len(row) == width and row[clocks[0]][:1].isdigit() and row[0][:1] != "#":  # nearly every row
            footer = 0
        else:
            row = [cell.strip() for cell in row]
            if not any(row) or row == header or (row[0].startswith("#") and not MISSING.fullmatch(row[0])):
                continue
            if any(row[width:]):
                raise DrivecapError(
                    f"line {above + reader.line_num} has more cells than the header; "
                    f"put quotes around a cell that holds {separator!r}, or separate the cells by tabs"
                )
            row += [""] * (width - len(row))
            if not lines and titles is header and not any(map(_STARTS_AS_NUMBER.match, row)):
                units = ["" if MISSING.fullmatch(unit) else unit for unit in row]  # on a line of their own
                titles = list(map(with_unit, titles, units))
                continue
            timed = any(_TIME_CELL.match(row[position]) for position in clocks)
            said = any(row[position] for position in sentences if position)
            footer = 0 if timed or said else footer + 1  # such as "Total"
        lines.append(above + reader.line_num)
        cells += pick(row)
    count = len(lines) - footer if footer < len(lines) else len(lines)
    if not count:
        raise DrivecapError("the table has a header but no rows")
    columns = {
        position: list(map(str.strip, cells[index : count * len(known) : len(known)]))
        for index, position in enumerate(known)
    }
    for position in known:
        titles[position], columns[position] = _unit_in_title(titles[position], columns[position])
    return Table(titles, separator, lines[:count], columns)


def _unit_in_title(title: str, cells: list[str]) -> tuple[str, list[str]]:
    """Moves a unit that every cell repeats, as in "36 km/h"."""
    given = (cell for cell in cells if not MISSING.fullmatch(cell))
    if quantity_of(title) not in TEXTS and (match := _WITH_UNIT.fullmatch(next(given, ""))):
        unit = match["unit"]
        if all(cell.endswith(unit) for cell in given):
            return with_unit(title, unit), [cell.removesuffix(unit).rstrip() for cell in cells]
    return title, cells


def _floats(cells: list[str]) -> Series:
    try:
        return np.array(cells, float)
    except ValueError:
        return np.fromiter(map(_float, cells), float, len(cells))


def _float(cell: str) -> float:
    """Infinite for what is not a plain number."""
    try:
        return float(cell) if cell else math.nan
    except ValueError:
        return math.inf


def _decimal_mark(cells: list[str]) -> str | None:
    """The mark of the first number that can be read in only one way."""
    for written in cells:
        cell = written.translate(_PLAIN)
        with_point = bool(_NUMBER.fullmatch(cell) or _GROUPED["."].fullmatch(cell))
        plain_with_comma = "." not in cell and _NUMBER.fullmatch(cell.replace(",", "."))
        if with_point != bool(plain_with_comma or _GROUPED[","].fullmatch(cell)):
            return "." if with_point else ","
    return None
