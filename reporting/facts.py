"""What the user's columns say of each review: whether it counts, its groups, date and rating."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from .columns import Column, Table, read_number
from .conditions import Condition
from .dates import (
    ORDERS,
    PERIODS,
    AmbiguousDates,
    are_plain_numbers,
    choose_period,
    period_of,
    periods_between,
    read_dates,
    without_time,
)

NO_GROUP = "(none)"
# Columns that are used without a flag, in order of preference.
RATING_NAMES = (
    "rating", "star rating", "stars", "overall rating", "review rating", "user rating", "overall",
    "overall score", "score overall", "review score", "reviewer score", "ratings", "star", "score",
)  # fmt: skip
DATE_NAMES = (
    "date", "review date", "review time", "unix review time", "created at", "date created",
    "created", "published at", "date published", "submitted at", "posted at", "date posted",
    "timestamp", "datetime", "time", "at", "day", "month",
)  # fmt: skip
HIGHEST_OBVIOUS_RATING = 10


@dataclass
class Grouping:
    """A column's values in order, each review's index among them, and the reviews in each.

    The index is -1 for a review that has no value, or does not count.
    """

    column: str
    names: list[str]
    index: np.ndarray
    period: str | None = None

    def __post_init__(self) -> None:
        self.sizes = np.bincount(self.index[self.index >= 0], minlength=len(self.names))

    @property
    def enough(self) -> int:
        """The fewest reviews on which a chart shows a share with confidence."""
        return min(20, math.ceil(self.sizes[self.sizes > 0].mean() / 2))

    def name_of(self, review: int) -> str | None:
        return self.names[self.index[review]] if self.index[review] >= 0 else None


@dataclass
class Ratings:
    """Each review's rating; NaN where it has none, or does not count."""

    column: str
    stars: np.ndarray

    @property
    def reviews(self) -> int:
        return int(np.isfinite(self.stars).sum())


class Facts:
    """Give `table` every record, then call `select`, and then the other methods."""

    def __init__(
        self,
        where: Sequence[str],
        group_by: Sequence[str],
        date_column: str | None,
        rating_column: str | None,
        period: str | None,
        date_order: str | None,
    ) -> None:
        for name, value, known in (("period", period, PERIODS), ("date_order", date_order, ORDERS)):
            if value not in (None, *known):
                raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(known)}.")
        self.notes: list[str] = []
        self._period, self._order = period, date_order
        self._date_is_named, self._rating_is_named = bool(date_column), bool(rating_column)
        self._conditions = [Condition(text) for text in where]
        self._groups = [Column(name) for name in dict.fromkeys(group_by)]
        dates = [date_column] if date_column else DATE_NAMES
        self._dates = [Column(name, without_time) for name in dates]
        self._ratings = [Column(n) for n in ([rating_column] if rating_column else RATING_NAMES)]
        tested = [condition.column for condition in self._conditions]
        self.table = Table([*tested, *self._groups, *self._dates, *self._ratings])
        self._needed = [*tested, *self._groups]
        self._needed += self._dates * self._date_is_named + self._ratings * self._rating_is_named
        self._counted = np.zeros(0, bool)

    def select(self, analysed: np.ndarray) -> np.ndarray:
        """The rows that pass every condition. Those of them that were `analysed` count."""
        for column in self._needed:
            if self.table.rows and not any(column.values()):
                raise self.table.missing(column)
        passes = np.ones(self.table.rows, bool)
        for condition in self._conditions:
            passes &= condition.test(self.table.rows, self._order)
        self._counted = passes & analysed
        return passes

    def groupings(self) -> list[Grouping]:
        groupings = []
        for column in self._groups:
            days = self._days(column) if self._period else None
            if days and self._period:
                names = [period_of(day, self._period) if day else NO_GROUP for day in days]
                groupings.append(self._grouping(column, names, self._period))
            else:
                groupings.append(self._grouping(column, [v or NO_GROUP for v in column.values()]))
        return groupings

    def timeline(self) -> Grouping | None:
        """Every period from the first review to the last, empty ones included."""
        # A column whose dates make groups is the best guess for the chart too.
        grouped = self._groups if self._period and not self._date_is_named else []
        for column in grouped + self._dates:
            try:
                days = self._days(column)
            except AmbiguousDates as fault:
                if self._date_is_named or self._period:
                    raise
                self.notes.append(f"Dates are not used. {fault}")
                continue
            if days:
                return self._periods(column, days)
            if self._date_is_named and self.table.rows:
                raise _unreadable(column, "dates such as 2026-03-31 or 31 March 2026")
        if self._period and self.table.rows:
            raise ValueError("--period needs a column of dates. Name it with --date-column.")
        return None

    def ratings(self) -> Ratings | None:
        for column in self._ratings:
            numbers = [read_number(cell) for cell in column.values()]
            stars = np.array([np.nan if number is None else float(number) for number in numbers])
            if not self._rating_is_named:
                stars[(stars < 0) | (stars > HIGHEST_OBVIOUS_RATING)] = np.nan
            if self._is_mostly(column, np.isfinite(stars), 0.5 if self._rating_is_named else 0.9):
                by_row = np.where(self._counted, self._spread(column, list(stars)), np.nan)
                self._note_gaps(np.isnan(by_row), "rating", column, "the stars lost")
                return Ratings(column.name, by_row)
            if self._rating_is_named and self.table.rows:
                raise _unreadable(column, "numbers")
        return None

    def _days(self, column: Column) -> list[date | None] | None:
        """The date of each of the column's values, if it is a column of dates."""
        is_chosen = self._date_is_named and column.name == self._dates[0].name
        if not is_chosen and are_plain_numbers(column.values(), column.name):
            return None
        days = read_dates(column.values(), column.name, self._order)
        return days if self._is_mostly(column, [day is not None for day in days], 0.5) else None

    def _periods(self, column: Column, days: list[date | None]) -> Grouping | None:
        values = self._spread(column, range(len(days)))
        used = [day for value in np.unique(values[self._counted]) if (day := days[value])]
        if not used:
            return None
        period = self._period or choose_period(used)
        names = periods_between(min(used), max(used), period)
        position = {name: index for index, name in enumerate(names)}
        index = np.array([position.get(period_of(d, period), -1) if d else -1 for d in days])[
            values
        ]
        self._note_gaps(index < 0, "date", column, "the trends")
        return Grouping(column.name, names, np.where(self._counted, index, -1), period)

    def _grouping(self, column: Column, by_value: list[str], period: str | None = None) -> Grouping:
        values = self._spread(column, range(len(by_value)))
        names = sorted({by_value[v] for v in np.unique(values[self._counted])}, key=_natural_order)
        position = {name: index for index, name in enumerate(names)}
        index = np.array([position.get(name, -1) for name in by_value])[values]
        return Grouping(column.name, names, np.where(self._counted, index, -1), period)

    def _spread(self, column: Column, by_value: Sequence[object]) -> np.ndarray:
        return column.spread(by_value, self.table.rows)

    def _is_mostly(
        self, column: Column, readable: Sequence[bool] | np.ndarray, share: float
    ) -> bool:
        if not any(readable):
            return False
        filled = self._spread(column, [bool(cell) for cell in column.values()]).sum()
        return bool(self._spread(column, list(readable)).sum() >= share * filled)

    def _note_gaps(self, gaps: np.ndarray, what: str, column: Column, use: str) -> None:
        if count := int((gaps & self._counted).sum()):
            self.notes.append(
                f'Reviews with no readable {what} in "{column.name}", left out of {use}: {count:,}.'
            )


def _unreadable(column: Column, wanted: str) -> ValueError:
    examples = ", ".join(repr(cell[:40]) for cell in column.values()[1:4])
    return ValueError(f'The column "{column.name}" must hold {wanted}, but holds {examples}.')


def _natural_order(name: str) -> tuple[bool, bool, int, str]:
    return name == NO_GROUP, not name.isdecimal(), len(name) if name.isdecimal() else 0, name
