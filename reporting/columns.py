"""The user's columns, of which the report keeps only those that it may use."""

import math
import re
from array import array
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from ..formats.columns import simplify
from ..records_dtsa_coref import Record

T = TypeVar("T", bound=Hashable)

_NUMBER = re.compile(
    r"([-+]?\d{1,40}(?:\.\d{1,40}|,\d\d?)?) ?(?:(?:/|out of|of) ?\d+(?:\.0)?)? ?(?:stars?|\u2605)?",
    re.IGNORECASE,
)
_STARS = re.compile("[\u2605\u2b50\ufe0f]+\u2606*")


class Codes(dict[T, int]):
    """Numbers its keys in the order in which they are first asked for."""

    def __missing__(self, key: T) -> int:
        self[key] = code = len(self)
        return code


class Column:
    """One column's cells as text, each different value stored once. An empty cell is "".

    `name` becomes the records' own spelling once the column is found. `reduce` shortens each
    cell to what its reader needs.
    """

    def __init__(self, name: str, reduce: Callable[[str], str] = str) -> None:
        self.name, self.found = name, False
        self._reduce = reduce
        self._values = Codes[str]({"": 0})
        self._codes = array("i")

    def put(self, row: int, cell: object) -> None:
        self._pad(row)
        is_empty = cell is None or (isinstance(cell, float) and math.isnan(cell))
        self._codes.append(0 if is_empty else self._values[self._reduce(str(cell).strip())])

    def values(self) -> list[str]:
        return list(self._values)

    def spread(self, by_value: Sequence[Any], rows: int) -> np.ndarray:
        """Turn a result for each of `values()` into one for each row."""
        self._pad(rows)
        return np.asarray(by_value)[np.asarray(self._codes)]

    def _pad(self, rows: int) -> None:
        if missing := rows - len(self._codes):
            self._codes.extend([0] * missing)


class Table:
    """Fills columns from records, whatever the letter case and punctuation of their names."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.rows = 0
        self._columns = columns
        self._names: dict[str, None] = {}
        self._match = lru_cache(maxsize=1024)(self._find)

    def add(self, record: Record) -> None:
        cells = {k: record[k] for k in ("id", "domain", "language", "text") if record.get(k)}
        cells.update(record.get("meta") or {})
        for column, key in self._match(tuple(cells)):
            column.put(self.rows, cells[key])
        self.rows += 1

    def missing(self, column: Column) -> ValueError:
        listed = ", ".join(name[:60] for name in list(self._names)[:50] if name != "text")
        return ValueError(
            f'The records have no values in a column "{column.name}". Columns: {listed or "none"}.'
        )

    def _find(self, keys: tuple[str, ...]) -> list[tuple[Column, str]]:
        self._names.update(dict.fromkeys(keys))
        simple = {simplify(key): key for key in keys}
        matches = []
        for column in self._columns:
            key = column.name if column.name in keys else simple.get(simplify(column.name))
            if key is not None:
                column.name, column.found = column.name if column.found else key, True
                matches.append((column, key))
        return matches


def read_number(cell: str) -> Decimal | None:
    """The number in "4", "4,5", "4/5", "4.0 out of 5 stars" or a row of stars."""
    if _STARS.fullmatch(cell):
        return Decimal(cell.count("\u2605") + cell.count("\u2b50"))
    number = _NUMBER.fullmatch(cell)
    return Decimal(number[1].replace(",", ".")) if number else None
