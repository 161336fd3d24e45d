"""Labelled records from a file, validated."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..records_dtsa_coref import Record
from ..validation import RecordError, validate_record
from .files import check_finished
from .rows import format_of, read_rows


def iter_records(path: str | os.PathLike[str], need_mentions: bool = True) -> Iterator[Record]:
    """The records of a JSON Lines, JSON or Parquet file. A bad one raises, naming its line."""
    source = os.fspath(path)
    if format_of(source) in ("csv", "tsv", "xlsx"):
        raise ValueError(
            f"{source} is a table, which holds no records. Use the JSON Lines or Parquet output "
            "of predict, convert or annotate."
        )
    check_finished(Path(source))
    for row in read_rows(source):
        where = f"{source}, {row.place.lower()}"
        if row.error:
            raise RecordError(f"{where} {row.error}.")
        yield validate_record(row.values, where, need_mentions=need_mentions)


def read_records(path: str | os.PathLike[str], need_mentions: bool = True) -> list[Record]:
    return list(iter_records(path, need_mentions))
