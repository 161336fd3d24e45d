"""`--where`: a condition on one column."""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .columns import Column, read_number
from .dates import are_plain_numbers, read_dates
from .names import fold

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|!=|==|<|>|=|~)\s*(.*?)\s*", re.DOTALL)
_ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d)?)?")
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition:
    """Such as `Rating<=2`, `date>=2025-06`, `Class=Jeans|Pants` or `title~gift`."""

    def __init__(self, text: str) -> None:
        parts = _CONDITION.fullmatch(text)
        if not parts or parts[3][:1] in ("<", ">", "="):
            raise ValueError(
                f"{text!r} is no condition. Write a column, then one of = != < <= > >= ~, then a "
                'value, all in quotes: --where "Rating<=2".'
            )
        self.text, self._sign = text.strip(), parts[2]
        self._wanted = wanted = fold(_unquoted(parts[3]))
        if self._sign in _ORDERINGS and read_number(wanted) is None and not _is_date(wanted):
            raise ValueError(
                f"{text!r} compares with {parts[3]!r}, which is neither a number nor a date "
                "written like 2026-03-31 or 2026-03."
            )
        name = _unquoted(parts[1])
        self.column = Column(name, self._holds_words) if self._sign == "~" else Column(name)

    def test(self, rows: int, date_order: str | None) -> np.ndarray:
        """Whether each row passes."""
        cells = self.column.values()
        if self._sign == "~":
            passes = [cell == "yes" for cell in cells]
        elif self._sign in _ORDERINGS:
            wanted, readings = self._comparable(self._wanted, cells, date_order)
            if any(cells) and all(reading is None for reading in readings):
                raise ValueError(
                    f'{self.text!r} cannot be tested: the column "{self.column.name}" holds '
                    f"values such as {cells[1][:60]!r}."
                )
            passes = [r is not None and _ORDERINGS[self._sign](r, wanted) for r in readings]
        else:
            equal = np.zeros(len(cells), bool)
            for choice in {self._wanted, *map(str.strip, self._wanted.split("|"))}:
                wanted, readings = self._comparable(choice, cells, date_order)
                equal |= [reading == wanted for reading in readings]
            passes = list(equal != (self._sign == "!="))
        return self.column.spread(passes, rows)

    def _holds_words(self, cell: str) -> str:
        return "yes" if self._wanted in fold(cell) else "no"

    def _comparable(
        self, wanted: str, cells: list[str], order: str | None
    ) -> tuple[Any, list[Any]]:
        """The wanted value and the cells, as dates, as numbers or as text."""
        number = read_number(wanted)
        if _is_date(wanted) and (number is None or not are_plain_numbers(cells, self.column.name)):
            days = read_dates(cells, self.column.name, order)
            if any(days):
                return wanted, [day and day.isoformat()[: len(wanted)] for day in days]
        if number is not None:
            return number, [read_number(cell) for cell in cells]
        if self._sign in _ORDERINGS:
            return wanted, [None] * len(cells)
        return wanted, [fold(cell) for cell in cells]


def _is_date(text: str) -> bool:
    return bool(_ISO_DATE.fullmatch(text))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
