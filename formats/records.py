"""Labelled records from a file or from a config of the dataset, validated."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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


def load_split(config: str, split: str, data_dir: str | None = None) -> list[Record]:
    """One split of the `dtsa_coref` dataset. `data_dir` matters only to the real configs."""
    from datasets import load_dataset

    splits = load_dataset(
        "dtsa_coref", config, data_dir=data_dir if config.startswith("real_") else None
    )
    if split not in splits:
        raise ValueError(f"{config} has no {split} split, only {', '.join(map(str, splits))}.")
    if "entities" not in splits[split].column_names:
        raise ValueError(f"{config} has no labels. Label it with predict first.")
    return splits[split].to_list()


def _plain(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def to_line(record: Record) -> bytes:
    """A record as one line of valid JSON in UTF-8. Dates become ISO strings, and NaN null."""
    try:
        line = json.dumps(record, ensure_ascii=False, allow_nan=False, default=_plain)
    except ValueError:
        return to_line(
            json.loads(json.dumps(record, default=_plain), parse_constant=lambda _: None)
        )
    # Some readers take these three for line ends.
    for character in "\x85\u2028\u2029":
        line = line.replace(character, f"\\u{ord(character):04x}")
    return line.encode("utf-8", "backslashreplace") + b"\n"


def pair_predictions(path: str | os.PathLike[str], references: list[Record]) -> list[Record]:
    """A file's records, checked to be of the same reviews as `references`, in the same order."""
    predictions = read_records(path, need_mentions=False)
    if len(predictions) != len(references):
        raise ValueError(f"{path} has {len(predictions)} records, not {len(references)}.")
    for number, (ours, theirs) in enumerate(zip(predictions, references, strict=True), start=1):
        if ours["text"] != theirs["text"] and not ours.get("error"):
            raise ValueError(f"Record {number} of {path} has another text than its reference.")
    return predictions
