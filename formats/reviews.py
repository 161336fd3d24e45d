"""Rows of a user's file as records that await their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..records_dtsa_coref import Record, RecordFields, check_text
from ..validation import RecordError, validate_record
from .columns import DISLIKED, LIKED, FailedCell, Part, Row, TextColumns, find_column, text_rank
from .files import check_finished
from .rows import read_rows

# Fields of a record that are not among its user's columns.
OUR_FIELDS = set(RecordFields.__annotations__) - {"id", "domain", "text"}
# The text column must appear within this many rows.
OPENING_ROWS = 100
HUB_PREFIX = "hf:"


@dataclass(frozen=True)
class ReviewSource:
    """Where reviews come from: a file, "-" for standard input, or `hf:NAME/DATASET[:CONFIG]`.

    ```python
    for review in ReviewSource("reviews.csv", text_column=["title", "body"]): ...
    ```

    Each review has an `id` and a `text`, with the other columns under `meta`. A row that cannot
    be analysed keeps its place, and has an `error`.
    """

    path: str
    text_column: str | Sequence[str] | None = None
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    split: str | None = None
    data_dir: str | None = None
    liked_column: str | Sequence[str] | None = None
    disliked_column: str | Sequence[str] | None = None

    @property
    def wanted(self) -> TextColumns:
        given = {"": self.text_column, LIKED: self.liked_column, DISLIKED: self.disliked_column}
        return TextColumns(
            tuple(
                Part(name, heading)
                for heading, names in given.items()
                for name in ([names] if isinstance(names, str) else names or ())
            )
        )

    def dataset(self) -> Any:
        """The split that a path of the form `hf:NAME/DATASET[:CONFIG]` stands for."""
        from datasets import load_dataset

        name, _, config = self.path.removeprefix(HUB_PREFIX).partition(":")
        splits = load_dataset(name, config or None, data_dir=self.data_dir)
        split = next(iter(splits)) if self.split is None and len(splits) == 1 else self.split
        if split not in splits:
            raise ValueError(
                f"{self.path} has the splits {', '.join(splits)}. Choose one with --split."
            )
        return splits[split]

    def rows(self) -> Iterator[Row]:
        if self.path.startswith(HUB_PREFIX):
            dataset = self.dataset()
            return (Row(f"Row {number}", row) for number, row in enumerate(dataset, start=1))
        check_finished(Path(self.path))
        return read_rows(
            self.path,
            format=self.format,
            wanted=self.wanted,
            encoding=self.encoding,
            sheet=self.sheet,
        )

    def __iter__(self) -> Iterator[Record]:
        rows, wanted = self.rows(), self.wanted
        opening = list(islice(rows, OPENING_ROWS))
        parts = [Part("text")]
        if objects := [row.values for row in opening if isinstance(row.values, dict)]:
            has_bare = any(isinstance(row.values, str) and not row.error for row in opening)
            if wanted.named or not has_bare or wanted.are_among([*chain(*objects)]):
                parts = wanted.choose(objects, self.path)
        elif wanted.named not in ((), (Part("text"),)) and not all(row.error for row in opening):
            raise ValueError(
                f'{self.path} has no column "{wanted.named[0].column}": it holds one review to a '
                "line or an item. Leave out the flag, or name its format with --format."
            )
        known = {*chain(*objects)}
        for number, row in enumerate(chain(opening, rows), start=1):
            if isinstance(row.values, dict) and not wanted.named:
                self._check_late_columns(row, row.values.keys() - known, parts[0].column)
            yield _as_review(row, number, parts)

    def _check_late_columns(self, row: Row, new: set[str], chosen: str) -> None:
        if surer := sorted(column for column in new if text_rank(column) > text_rank(chosen)):
            raise ValueError(
                f'{self.path} has a column "{surer[0]}" from {row.place.lower()} on, but the rows '
                f'before it were read from "{chosen}". Choose one with --text-column.'
            )


def _take(values: dict[str, Any], name: str) -> Any:
    """Remove a column, whatever its letter case, and return its value."""
    outer = (
        next((key for key in values if name.startswith(f"{key}.")), None) if "." in name else None
    )
    if name not in values and outer is not None and isinstance(values[outer], dict):
        values[outer] = dict(values[outer])
        return _take(values[outer], name[len(outer) + 1 :])
    key = name if name in values else find_column(name, values)
    return None if key is None else values.pop(key)


def _take_text(values: dict[str, Any], parts: Sequence[Part], is_typed: bool) -> str:
    """Remove the review's columns and join them, a line each. `is_typed` lets 5 stand for "5"."""
    cells = [_take(values, part.column) for part in parts]
    if failed := [cell for cell in cells if isinstance(cell, FailedCell)]:
        raise ValueError(f"is {failed[0][:60]}, not a value; correct the cell and save the sheet")
    cells = [str(cell) if is_typed and isinstance(cell, int | float) else cell for cell in cells]
    if parts == [Part(parts[0].column)] or all(cell is None for cell in cells):
        return check_text(cells[0])
    lines = ["" if cell is None else check_text(cell).strip() for cell in cells]
    headed = zip(parts, lines, strict=True)
    return check_text("\n".join(part.heading + line for part, line in headed if line))


def _is_record(values: dict[str, Any]) -> bool:
    if "entities" not in values:
        return False
    try:
        validate_record(values, need_mentions=False)
    except RecordError:
        return False
    return True


def _as_review(row: Row, number: int, parts: Sequence[Part]) -> Record:
    values, error, language = row.values, row.error, None
    carried: dict[str, Any] = {}
    if not isinstance(values, dict):
        values = {"raw" if error or not isinstance(values, str) else parts[0].column: values}
    if parts == [Part("text")] and _is_record(values):
        # Labels are about to be replaced; the user's columns are those under `meta`.
        carried, language = values.get("meta") or {}, values.get("language")
        if values.get("error"):
            error = f"was already marked as bad ({values['error'].rstrip('.')})"
        values = {k: v for k, v in values.items() if k not in OUR_FIELDS}

    others = dict(values)
    try:
        text = _take_text(others, parts, is_typed=row.place.startswith("Row") or len(parts) > 1)
    except (TypeError, ValueError) as fault:
        text, error = "", error or f"cannot be analysed: its text {fault}"
        others = {k: v for k, v in values.items() if k in others or v is not None}
    own_id, domain = _take(others, "id"), _take(others, "domain")
    review: Record = {"id": str(number if own_id in (None, "") else own_id), "text": text}
    if domain not in (None, ""):
        review["domain"] = str(domain)
    if language:
        review["language"] = language
    if others or carried:
        review["meta"] = {**carried, **others}
    if error:
        review.update(entities=[], targets=[], error=f"{row.place} {error}.")
    return review
