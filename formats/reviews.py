"""Rows of a user's file as records that await their labels."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ..records_dtsa_coref import Record, check_text
from ..validation import RecordError, validate_record
from .columns import Row, choose_text_column, match_strength, simplify
from .rows import HUB_PREFIX, open_dataset, read_rows

logger = logging.getLogger(__name__)

# Fields of a record that are not among its user's columns.
OUR_FIELDS = {"meta", "entities", "targets", "unlabelled", "error", "labelled_by"}
# The text column must appear within this many rows.
OPENING_ROWS = 100


@dataclass(frozen=True)
class ReviewSource:
    """Where reviews come from: a file, "-" for standard input, or `hf:NAME/DATASET[:CONFIG]`.

    ```python
    for review in ReviewSource("reviews.csv", text_column="body"): ...
    ```

    Each review has an `id` and a `text`, with the other columns under `meta`. A row that cannot
    be analysed keeps its place, and has an `error`.
    """

    path: str
    text_column: str | None = None
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    split: str | None = None
    data_dir: str | None = None

    def rows(self) -> Iterator[Row]:
        if self.path.startswith(HUB_PREFIX):
            dataset = open_dataset(self.path, self.split, self.data_dir)
            return (Row(f"Row {number}", row) for number, row in enumerate(dataset, start=1))
        return read_rows(
            self.path,
            format=self.format,
            text_column=self.text_column,
            encoding=self.encoding,
            sheet=self.sheet,
        )

    def __iter__(self) -> Iterator[Record]:
        column, rows = self._find_column(self.rows())
        for number, row in enumerate(rows, start=1):
            yield _as_review(row, number, column)

    def _find_column(self, rows: Iterator[Row]) -> tuple[str, Iterable[Row]]:
        opening: list[Row] = []
        columns: dict[str, None] = {}
        for row in rows:
            opening.append(row)
            if isinstance(row.values, dict):
                columns.update(dict.fromkeys(row.values))
            is_bare = isinstance(row.values, str) and not row.error
            is_found = any(match_strength(name, self.text_column) for name in columns)
            if is_found or (is_bare and not columns) or len(opening) == OPENING_ROWS:
                break
        column = (
            choose_text_column(list(columns), self.text_column, self.path) if columns else "text"
        )
        if self.text_column is None and simplify(column) != "text":
            logger.info('Reading the reviews from the column "%s".', column)
        return column, chain(opening, rows)


def _take(values: dict[str, Any], name: str) -> Any:
    """Remove a column, whatever its letter case, and return its value."""
    key = name if name in values else next((k for k in values if simplify(k) == simplify(name)), "")
    return values.pop(key) if key else None


def _is_record(values: dict[str, Any]) -> bool:
    if "entities" not in values:
        return False
    try:
        validate_record(values, need_mentions=False)
    except RecordError:
        return False
    return True


def _as_review(row: Row, number: int, column: str) -> Record:
    if isinstance(row.values, dict):
        values = dict(row.values)
    else:
        values = {"raw" if row.error or not isinstance(row.values, str) else column: row.values}
    if column == "text" and _is_record(values):
        # Labels are about to be replaced; the user's columns are those under `meta`.
        carried = values.get("meta") or {}
        if values.get("error"):
            row = row._replace(error=f"was already marked as bad ({values['error'].rstrip('.')})")
        values = {k: v for k, v in values.items() if k not in OUR_FIELDS}
    else:
        carried = {}

    text, own_id, domain = (_take(values, name) for name in (column, "id", "domain"))
    if isinstance(text, int | float) and row.place.startswith("Row"):
        text = str(text)
    review: Record = {"id": str(number if own_id in (None, "") else own_id), "text": text}
    if domain not in (None, ""):
        review["domain"] = str(domain)
    error = row.error
    try:
        check_text(text)
    except (TypeError, ValueError) as fault:
        error = error or f"cannot be analysed: its text {fault}"
        review["text"] = ""
        if text is not None:
            values[column] = text
    if values or carried:
        review["meta"] = {**carried, **values}
    if error:
        review.update(entities=[], targets=[], error=f"{row.place} {error}.")
    return review
