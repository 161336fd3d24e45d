"""Spreadsheets and delimited text: finds the header, and turns what is below it into rows."""

import csv
import datetime
import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice, zip_longest
from statistics import median_high
from typing import IO, Any

from . import limits
from .columns import FailedCell, Line, Row, TextColumns, list_names

logger = logging.getLogger(__name__)

SEPARATORS = "\t,;|"
# The header is looked for in this many rows.
OPENING_ROWS = 40
# What Qualtrics and SurveyMonkey write in the rows of headings below the first.
_SUBHEADING = re.compile(r'Open-Ended Response$|Start Date$|\{"ImportId"')


def _find_header(lines: list[Line], wanted: TextColumns, source: str) -> Line:
    """The first row of words that is as wide as the table. What lies above it is a title."""
    width = median_high(line.width for line in lines)
    full = [line for line in lines if line.width >= width]
    named = [line for line in lines if wanted.are_among(line.names)]
    if wanted.named and named:
        return next((line for line in named if line in full), named[0])
    worded = (x for x in lines if x.is_words and (x in full or (x in named and x.filled > 1)))
    header = full[0] if full[0] in named else next(worded, full[0])
    rivals = [x for x in named if x in full and x.is_words and x.names != header.names]
    is_sure = header in named and header in full and header.is_words and header.filled > 1
    if is_sure or not rivals:
        return header
    is_title = header not in named or header.names[0].casefold() == "reviews"
    rival, is_next = rivals[0], lines.index(rivals[0]) == lines.index(header) + 1
    is_apart = header.filled < rival.filled or rival.number > header.number + 1
    is_above = is_next and (len(rivals) == 1 if rival.filled == 1 else is_apart)
    if is_title and (header.width < rival.width or is_above):
        return rival
    raise ValueError(
        f"{source} may have its header in row {header.number} ({list_names(header.names)}) or in "
        f"row {rival.number}. Name the column of reviews with --text-column."
    )


def _rows_below(header: Line, lines: Iterable[Line], source: str, noun: str) -> Iterator[Row]:
    names, is_heading = header.names, True
    for line in lines:
        place, cells = f"{noun} {line.number}", line.cells
        limits.check_cells(len(cells), line.number, source)
        if line.number > header.number:
            is_heading = is_heading and any(_SUBHEADING.match(str(cell)) for cell in cells)
        if is_heading or cells == header.cells:
            if line.number != header.number:
                logger.info("%s of %s is a title or a heading; skipped.", place, source)
        elif line.is_broken:
            yield Row(place, cells[0], "has a quotation mark that is misplaced or not closed")
        else:
            pairs = enumerate(zip_longest(names, cells, fillvalue=""), start=1)
            values = {name or f"column {n}": c for n, (name, c) in pairs if name or str(c).strip()}
            # A sheet's cells cannot slip sideways, as those of a line can.
            slipped = noun == "Line" and (len(cells) < header.width or line.width > len(names))
            error = f"has {len(cells)} cells, but the header has {len(names)}" if slipped else None
            yield Row(place, values, error).checked()


def _are_rows(lines: list[tuple[int, str]], separator: str, width: int | None) -> bool:
    """Whether most of these lines would be whole rows, were their quotation marks mere text."""
    rows = [re.split(re.escape(separator) + "(?! )", line.strip("\r\n")) for _, line in lines]
    whole = sum(len(row) == width and (width > 2 or any(map(str.isdigit, row))) for row in rows)
    return whole > len(rows) / 2


def _split(lines: Iterable[tuple[int, str]], width: int | None, **dialect: Any) -> Iterator[Line]:
    """Non-empty records. A stray quotation mark spoils its own record, and none after it."""
    source, again, separator = iter(lines), deque[tuple[int, str]](), dialect["delimiter"]
    used: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while numbered := (again.popleft() if again else next(source, None)):
            used.append(numbered)
            yield numbered[1]

    while True:
        try:
            for cells in csv.reader(feed(), strict=True, **dialect):
                if len(used) > 1 and _are_rows(used, separator, width):
                    raise csv.Error
                if any(map(str.strip, cells)):
                    yield Line(used[0][0], cells[: limits.MAX_COLUMNS + 1])
                used.clear()
            return
        except csv.Error:
            quotes, ahead = sum(text.count('"') for _, text in used), islice(feed(), OPENING_ROWS)
            while quotes % 2 and (text := next(ahead, "")):
                quotes += text.count('"')
            is_closed = quotes % 2 == 0 and re.search(f'"([{separator}]|\\s*$)', used[-1][1])
            # Prose has no tabs, so three lines with a row's tabs and figures each are three rows.
            rows = [x for x in used if re.search(r"\d", x[1]) and _are_rows([x], "\t", width)]
            if not is_closed or (separator == "\t" and len(rows) == len(used) > 2):
                again.extendleft(used.pop() for _ in used[1:])
            number, text = used[0][0], "".join(text for _, text in used).rstrip("\r\n")
            # Many exporters never quote, and their quotation marks are then part of the text.
            cells = text.split(separator, limits.MAX_COLUMNS)
            is_whole = len(used) == 1 and width in (None, len(cells))
            used.clear()
            yield Line(number, cells) if is_whole else Line(number, [text], True)


def is_table(lines: Iterable[tuple[int, str]], wanted: TextColumns) -> bool:
    """Whether plain text has a header that names the reviews, or as many tabs on every line."""
    opening = [line for _, line in islice(lines, OPENING_ROWS) if line.strip()]
    tabs = {line.strip(" \r\n").count("\t") for line in opening}
    cells = re.split("[,;\t|](?! )", opening[0].strip(), maxsplit=999) if opening else []
    is_named = wanted.are_among(cells) and len(cells) + len(wanted.named) > 1
    return is_named or (len(opening) > 1 and len(tabs) == 1 and tabs != {0})


def read_delimited(
    lines: Iterator[tuple[int, str]], source: str, wanted: TextColumns
) -> Iterator[Row]:
    """Rows of CSV or TSV, under the separator that gives the most rows of one length."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    opening = list(islice(lines, OPENING_ROWS))

    def rank(separator: str) -> tuple[bool, int]:
        split = [x for x in _split(opening, None, delimiter=separator) if len(x.cells) > 1]
        lens = [len(line.cells) for line in split]
        ranks = ((wanted.are_among(x.names), lens[n:].count(lens[n])) for n, x in enumerate(split))
        return max(ranks, default=(False, 0))

    dialect: dict[str, Any] = {"delimiter": max(SEPARATORS, key=rank)}
    if not (found := list(_split(opening, None, **dialect))):
        return
    if _is_one_column(found, wanted):
        dialect["delimiter"] = "\uffff"  # Commas are then part of the text, quoted or not.
    header = _find_header(list(_split(opening, None, **dialect)), wanted, source)
    if header.cells[1:] and all(cell[:1] in " " for cell in header.cells[1:]):
        dialect["skipinitialspace"] = any(header.cells[1:])
    header = next(x for x in _split(opening, None, **dialect) if x.number >= header.number)
    below = _split(chain(opening, lines), len(header.cells), **dialect)
    yield from _rows_below(header, below, source, "Line")


def _is_one_column(lines: list[Line], wanted: TextColumns) -> bool:
    """Whether a name that stands alone heads a column of reviews, and is not a table's title."""
    lengths, named = [len(x.cells) for x in lines], [wanted.are_among(x.names) for x in lines]
    for index, length in enumerate(lengths):
        if (
            length > 1
            and named[index]
            and 2 * lengths[index + 1 :].count(length) >= len(lines) - index
        ):
            return False
    tight = Counter(len(x.cells) for x in lines if all(c[:1] != " " for c in x.cells[1:]))
    is_grid = any(n > 1 and times > max(1, 0.6 * len(lines)) for n, times in tight.items())
    is_headed = (1, True) in zip(lengths, named, strict=True)
    return max(lengths) == 1 or (is_headed and (bool(wanted.named) or not is_grid))


def read_workbook(
    stream: IO[bytes], source: str, wanted: TextColumns, sheet: str | None
) -> Iterator[Row]:
    """Rows of the one sheet that has a text column."""
    import openpyxl

    limits.open_zip(stream, source, limits.MAX_WORKBOOK)
    # A workbook gives formulas or their results. The second is opened only if a formula is met.
    book = cache(lambda results: openpyxl.load_workbook(stream, read_only=True, data_only=results))
    if sheet is not None and sheet not in (titles := book(False).sheetnames):
        raise ValueError(f"{source} has no sheet {sheet}; it has {list_names(titles)}.")
    headers = {
        title: _find_header(opening, wanted, source)
        for title in ([sheet] if sheet else (page.title for page in book(False).worksheets))
        if (opening := list(islice(_sheet_lines(book, title, source), OPENING_ROWS)))
    }
    named = [title for title, header in headers.items() if wanted.are_among(header.names)]
    for title in named[:1] or sorted(headers, key=lambda title: -headers[title].filled)[:1]:
        names = headers[title].names
        for other in (other for other in headers if named and other != title):
            if other in named or len(set(names) & set(headers[other].names)) >= max(
                1, len(names) - 1
            ):
                raise ValueError(
                    f"{source} has reviews on {title} and on {other}. Choose a --sheet."
                )
            logger.info('Passing over the sheet "%s", which has no column of reviews.', other)
        yield from _rows_below(headers[title], _sheet_lines(book, title, source), source, "Row")


def _sheet_lines(book: Callable[[bool], Any], title: str, source: str) -> Iterator[Line]:
    def rows(results: bool) -> Iterator[tuple[int, Any]]:
        book(results)[title].reset_dimensions()
        yield from enumerate(book(results)[title].iter_rows(), start=1)

    computed = rows(True)
    for number, cells in rows(False):
        limits.check_sheet_row(number, source)
        results = cells
        if any(cell.data_type == "f" for cell in cells):
            results = next(row for at, row in computed if at == number)
        if (line := Line(number, list(map(_cell_value, results, cells)))).filled:
            yield line


def _cell_value(cell: Any, typed: Any) -> Any:
    """A cell's value, with the leading zeros that the sheet shows."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e" or (value is None and cell.data_type == "n" != typed.data_type):
        return FailedCell(value or getattr(typed.value, "text", typed.value))
    if value is None or isinstance(value, str):
        return unescape(value or "")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value
