"""Spreadsheets and delimited text: finds the header, and turns what is below it into rows."""

import csv
import datetime
import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from .columns import Row, choose_text_column, match_strength

logger = logging.getLogger(__name__)

SEPARATORS = ",;\t|"
# The header is looked for in this many rows.
OPENING_ROWS = 40


class Line(NamedTuple):
    number: int
    cells: Sequence[Any]
    is_broken: bool = False

    @property
    def filled(self) -> int:
        return sum(map(_is_filled, self.cells))


def _is_filled(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())


def _find_header(lines: Sequence[Line], column: str | None) -> tuple[tuple[int, ...], int]:
    """The index of the likeliest header, after a rank by which to compare readings of a file.

    A header names a text column, and is at least as wide as any title above it.
    """
    best: tuple[tuple[int, ...], int] = ((0, 0, 0, 0), 0)
    widest = 0
    for index, line in enumerate(lines):
        strengths = [match_strength(cell, column) for cell in line.cells]
        # A value such as "review" in a column of kinds is no header.
        is_named = any(
            strength and (index == 0 or not _recurs(lines, line, position))
            for position, strength in enumerate(strengths)
        )
        if line.filled >= widest:
            rank = (is_named, line.filled, max(strengths, default=0), len(line.cells))
            if not is_named and index > 0 and line.filled == widest:
                continue
            best = max(best, (rank, index), key=lambda candidate: candidate[0])
        widest = max(widest, line.filled)
    return best


def _recurs(lines: Sequence[Line], line: Line, position: int) -> bool:
    """Whether other rows, which are not repeats of this one, have this cell too."""
    cell = line.cells[position : position + 1]
    return any(o.cells[position : position + 1] == cell and o.cells != line.cells for o in lines)


def _column_names(header: Line) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(header.cells, start=1):
        name = str(cell).strip() if _is_filled(cell) else ""
        names.append(f"{name} ({position})" if name and name in names else name)
    return names


def _rows_below(
    header: Line, lines: Iterable[Line], source: str, column: str | None, noun: str
) -> Iterator[Row]:
    names = _column_names(header)
    named = [str(cell).strip() for cell in header.cells if _is_filled(cell)]
    choose_text_column(named, column, source)
    for line in lines:
        if line.number < header.number:
            logger.info("%s %d of %s is above the header; skipped.", noun, line.number, source)
        if line.number <= header.number or line.cells == header.cells:
            continue
        place = f"{noun} {line.number}"
        if line.is_broken:
            yield Row(place, line.cells[0], "has a quotation mark that is misplaced or not closed")
            continue
        values = {}
        for position in range(max(len(names), len(line.cells))):
            name = names[position] if position < len(names) else ""
            cell = line.cells[position] if position < len(line.cells) else None
            if name or _is_filled(cell):
                values[name or f"column {position + 1}"] = cell
        error = None
        if any(map(_is_filled, line.cells[len(names) :])):
            error = f"has {len(line.cells)} cells, but the header has {len(names)}"
        yield Row(place, values, error).checked()


def _split(lines: Iterable[tuple[int, str]], width: int | None, **dialect: Any) -> Iterator[Line]:
    """Non-empty records. A stray quotation mark spoils its own line, and none after it."""
    source, again = iter(lines), deque[tuple[int, str]]()
    used: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while numbered := (again.popleft() if again else next(source, None)):
            used.append(numbered)
            yield numbered[1]

    while True:
        try:
            for cells in csv.reader(feed(), strict=True, **dialect):
                line = Line(used[0][0], cells)
                used.clear()
                if line.filled:
                    yield line
            return
        except csv.Error:
            (number, text), *rest = used
            used.clear()
            again.extendleft(reversed(rest))
            text = text.rstrip("\r\n")
            # Many exporters never quote, and their quotation marks are then part of the text.
            cells = text.split(dialect["delimiter"])
            yield Line(number, cells) if width in (None, len(cells)) else Line(number, [text], True)


def read_delimited(file: Iterable[str], source: str, column: str | None) -> Iterator[Row]:
    """Rows of CSV or TSV, under whichever separator gives the best header."""
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    numbered = enumerate(file, start=1)
    opening = list(islice(numbered, OPENING_ROWS))
    readings = []
    for separator in SEPARATORS:
        lines = list(_split(opening, None, delimiter=separator))
        if lines:
            rank, index = _find_header(lines, column)
            readings.append(
                (rank if rank[0] else _agreement(lines, index), separator, lines[index])
            )
    if not readings:
        return
    _, separator, header = max(readings, key=lambda reading: reading[0])
    is_spaced = len(header.cells) > 1 and all(cell[:1] == " " for cell in header.cells[1:] if cell)
    dialect = {"delimiter": separator, "skipinitialspace": is_spaced}
    if len(header.cells) == 1:
        # With one column, commas are part of the text whether or not it is quoted.
        dialect["delimiter"] = "\uffff"
    header = next(line for line in _split(opening, None, **dialect) if line.number >= header.number)
    below = _split(chain(opening, numbered), len(header.cells), **dialect)
    yield from _rows_below(header, below, source, column, "Line")


def _agreement(lines: Sequence[Line], index: int) -> tuple[int, ...]:
    """A rank for a reading with no known header, so that the error lists sensible columns."""
    width = len(lines[index].cells)
    return 0, (width > 1) * sum(len(line.cells) == width for line in lines)


def read_workbook(
    stream: IO[bytes], source: str, column: str | None, sheet: str | None
) -> Iterator[Row]:
    """Rows of the one sheet that has a text column."""
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except KeyError:
        raise ValueError(f"{source} is not an Excel workbook.") from None
    if sheet is not None and sheet not in workbook.sheetnames:
        raise ValueError(f"{source} has no sheet {sheet}; it has {', '.join(workbook.sheetnames)}.")
    tables = []
    for page in [workbook[sheet]] if sheet else workbook.worksheets:
        page.reset_dimensions()
        if opening := list(islice(_sheet_lines(page), OPENING_ROWS)):
            rank, index = _find_header(opening, column)
            tables.append((rank, page, opening[index]))
    named = [page.title for rank, page, _ in tables if rank[0]]
    if len(named) > 1:
        raise ValueError(
            f"{source} has reviews on the sheets {', '.join(named)}. Choose a --sheet."
        )
    if tables:
        _, page, header = max(tables, key=lambda table: table[0])
        # A sheet's cells cannot slip sideways, so those beyond the header are unnamed columns.
        for row in _rows_below(header, _sheet_lines(page), source, column, "Row"):
            yield Row(row.place, {k: "" if v is None else v for k, v in row.values.items()})


def _sheet_lines(page: Any) -> Iterator[Line]:
    for number, cells in enumerate(page.iter_rows(), start=1):
        line = Line(number, [_cell_value(cell) for cell in cells])
        if line.filled:
            yield line


def _cell_value(cell: Any) -> Any:
    """A cell's value, with the leading zeros that the sheet shows."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value
