"""Records as JSON Lines or Parquet (a record a review), or CSV or xlsx (a row a target)."""

import csv
import json
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from ..records_dtsa_coref import Record
from .files import replacing
from .json_lines import to_line
from .rows import format_of
from .target_rows import target_rows

logger = logging.getLogger(__name__)

# Gives the records anew on each call: a first pass finds the user's columns.
Records = Callable[[], Iterable[Record]]

EXCEL_ROWS, EXCEL_COLUMNS = 1_048_576, 16_384
# In UTF-16 units, of which an emoji takes two.
EXCEL_CELL = 32_767
_CUT = " [cut: too long for Excel]"
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def output_format(path: Path) -> str:
    kind = format_of(path.name)
    if kind is None or kind not in _WRITERS:
        raise ValueError(f"Cannot write {path}: its name must end in .{', .'.join(_WRITERS)}.")
    return kind


def write_records(records: Records, path: Path) -> None:
    """Write in the format that the name gives. The file appears whole, or not at all."""
    writer = _WRITERS[output_format(path)]
    with replacing(path) as scratch:
        writer(records, scratch)


def _write_jsonl(records: Records, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(map(to_line, records()))


def _as_stored(record: Record) -> Record:
    """A copy with the values that JSON Lines would hold, such as dates as ISO strings.

    Lone surrogates, which only JSON can hold, become U+FFFD; offsets are kept.
    """
    line = to_line(record)
    if b"\\ud" not in line:
        return json.loads(line)
    unescaped = json.dumps(json.loads(line), ensure_ascii=False)
    return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", unescaped))


def _write_parquet(records: Records, path: Path) -> None:
    from .parquet import write_parquet

    write_parquet(lambda: map(_as_stored, records()), path)


def _write_csv(records: Records, path: Path) -> None:
    save_table(target_rows(lambda: map(_as_stored, records())), path)


def write_table(rows: Iterable[Sequence[Any]], file: TextIO) -> None:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe before it."""

    def guard(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula and not _NUMBER.fullmatch(cell) else cell

    csv.writer(file).writerows([guard(cell) for cell in row] for row in rows)


def save_table(rows: Iterable[Sequence[Any]], path: Path) -> None:
    """A CSV file, with the byte-order mark by which Excel knows UTF-8."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        write_table(rows, file)


def _write_xlsx(records: Records, path: Path) -> None:
    import xlsxwriter

    rows = target_rows(lambda: map(_as_stored, records()))
    header, cut = next(rows), 0
    if len(header) > EXCEL_COLUMNS:
        raise ValueError(
            f"{path.name} would have {len(header):,} columns, and Excel holds {EXCEL_COLUMNS:,}. "
            "Write .csv or .jsonl."
        )
    with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as workbook:

        def write_row(sheet: Any, number: int, row: list[Any]) -> None:
            nonlocal cut
            for column, cell in enumerate(row):
                if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                    text = _fit_cell(str(cell))
                    cut += text != str(cell)
                    if text.startswith("<r>"):  # xlsxwriter would take it for its own markup.
                        sheet.write_rich_string(number, column, "<", "r", text[2:])
                    else:
                        sheet.write_string(number, column, text)
                elif cell is not None:
                    sheet.write(number, column, cell)

        def add_sheet() -> Any:
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            for name, width in {
                "path": 30,
                "sentence": 60,
                "text": 60,
                "opinion_words": 30,
            }.items():
                sheet.set_column(header.index(name), header.index(name), width)
            write_row(sheet, 0, header)
            return sheet

        sheet = add_sheet()
        for index, row in enumerate(rows):
            number = 1 + index % (EXCEL_ROWS - 1)
            if index and number == 1:
                sheet = add_sheet()
            write_row(sheet, number, row)
    if cut:
        logger.warning("%d cells were too long for Excel, and are cut and marked so.", cut)


def _fit_cell(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * EXCEL_CELL:
        return text
    return units[: 2 * (EXCEL_CELL - len(_CUT))].decode("utf-16-le", "ignore") + _CUT


_WRITERS: dict[str, Callable[[Records, Path], None]] = {
    "jsonl": _write_jsonl,
    "parquet": _write_parquet,
    "csv": _write_csv,
    "xlsx": _write_xlsx,
}
