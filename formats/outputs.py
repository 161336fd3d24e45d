"""Records as JSON Lines or Parquet (a record a review), or CSV or xlsx (a row a target)."""

import bisect
import csv
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from ..records_dtsa_coref import Record, derive_targets, naming_mention
from .files import replacing
from .records import to_line
from .rows import format_of

logger = logging.getLogger(__name__)

# Gives the records anew on each call: a first pass finds the user's columns.
Records = Callable[[], Iterable[Record]]

TARGET_COLUMNS = ("id", "path", "sentiment", "score", "sentence", "text", "domain", "error")
EXCEL_ROWS, EXCEL_CELL = 1_048_576, 32_767
# Texts and sentences above this length are not repeated for each of their targets.
LONG_TEXT = 5000
_SENTENCE_END = re.compile(r"[.!?]+[\"')\]\u201d]*\s+|\n\s*")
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


def _utf8(value: Any) -> Any:
    """Lone surrogates, which only JSON can hold, become U+FFFD; offsets are kept."""
    return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)))


def _meta_types(records: Records) -> dict[str, set[type]]:
    types: dict[str, set[type]] = {}
    for record in records():
        for key, value in (record.get("meta") or {}).items():
            is_huge = isinstance(value, int) and abs(value) >= 2**63
            types.setdefault(key, set()).add(object if is_huge else type(value))
    return {key: found - {type(None)} for key, found in types.items()}


def _write_parquet(records: Records, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    from .schema import record_schema

    native = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    types = {
        k: native.get(t.pop()) if len(t) == 1 else None for k, t in _meta_types(records).items()
    }
    encoded = [key for key, kind in types.items() if kind is None]
    schema = record_schema().with_metadata({"dtsa_coref.json_meta": json.dumps(encoded)})
    if types:
        meta_type = pa.struct({key: kind or pa.string() for key, kind in types.items()})
        schema = schema.append(pa.field("meta", meta_type))
    remaining = iter(records())
    with parquet.ParquetWriter(path, schema) as writer:
        while rows := _utf8(list(islice(remaining, 4096))):
            for meta in (row["meta"] for row in rows if row.get("meta")):
                meta.update({key: json.dumps(meta[key]) for key in encoded if key in meta})
            writer.write_table(pa.Table.from_pylist(rows, schema))


def _target_rows(records: Records) -> Iterator[list[Any]]:
    """A header, then a row for each target; a review with none still has a row."""
    own = list(_meta_types(records))
    header = list(TARGET_COLUMNS)
    for name in own:
        taken = {column.casefold() for column in header}
        while name.casefold() in taken:
            name = f"meta.{name}"
        header.append(name)
    yield header
    for record in records():
        text, meta = record["text"], record.get("meta") or {}
        values = [meta.get(key) for key in own]
        values = [
            json.dumps(v, ensure_ascii=False) if isinstance(v, list | dict) else v for v in values
        ]
        for number, target in enumerate(list(_describe_targets(record)) or [[None] * 4]):
            shown = text if number == 0 or len(text) <= LONG_TEXT else None
            yield [
                record.get("id"),
                *target,
                shown,
                record.get("domain"),
                record.get("error"),
                *values,
            ]


def _describe_targets(record: Record) -> Iterator[list[Any]]:
    text = record["text"]
    edges = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    judged = [entity for entity in record["entities"] if entity["sentiment"] is not None]
    for entity, target in zip(judged, derive_targets(record["entities"]), strict=True):
        sentence = None
        if mention := naming_mention(entity):
            start = edges[bisect.bisect_right(edges, mention["start"]) - 1]
            end = edges[bisect.bisect_left(edges, mention["end"])]
            if end - start > LONG_TEXT:
                start, end = max(start, mention["start"] - 200), min(end, mention["end"] + 200)
            sentence = text[start:end].strip()
        yield [" > ".join(target["path"]), target["sentiment"], target.get("score"), sentence]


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

    rows = _target_rows(records)
    header, cut = next(rows), 0
    with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as workbook:

        def add_sheet() -> Any:
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_column(1, 1, 30)
            sheet.set_column(4, 5, 60)
            for column, name in enumerate(header):
                sheet.write_string(0, column, name)
            return sheet

        sheet = add_sheet()
        for index, row in enumerate(rows):
            number = 1 + index % (EXCEL_ROWS - 1)
            if index and number == 1:
                sheet = add_sheet()
            for column, cell in enumerate(_utf8(row)):
                if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                    cell = str(cell)
                    if len(cell) > EXCEL_CELL:
                        cell, cut = cell[: EXCEL_CELL // 2] + " [cut: too long for Excel]", cut + 1
                    sheet.write_string(number, column, cell)
                elif cell is not None:
                    sheet.write(number, column, cell)
    if cut:
        logger.warning("%d cells were too long for Excel, and are cut and marked so.", cut)


_WRITERS: dict[str, Callable[[Records, Path], None]] = {
    "jsonl": _write_jsonl,
    "parquet": _write_parquet,
    "csv": lambda records, path: save_table(_target_rows(records), path),
    "xlsx": _write_xlsx,
}
