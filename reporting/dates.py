"""Dates as exports spell them, and the periods that they fall in."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta

from dateutil import parser

PERIODS = ("day", "week", "month", "quarter", "year")
ORDERS = ("dmy", "mdy", "ymd")
# Exports write 1900 or 1970 for "no date".
FIRST_YEAR, LAST_YEAR = 1971, 2099
# The chart takes the first period of which the dates span no more than this many days.
_SPANS = {"day": 31, "week": 120, "month": 10 * 365, "quarter": 30 * 365}

_TIME = re.compile(
    r"T?(?<!\d)\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s?[AaPp]\.?[Mm]\b\.?)?"
    r"(\s?\(?[A-Z]{1,4}\b\)?)?(\s?[+-]\d\d:?\d\d)?"
)
_UNIX_TIME = re.compile(r"(\d{9,10})(\d{3})?(\.\d+)?")
_YEAR_FIRST = re.compile(
    r"(\d{4})(?:(\d\d)(\d\d)|[-/. \u5e74]+(\d\d?)(?:[-/. \u6708]+(\d\d?)(?:\D.*)?|\u6708?))"
)
_THREE_NUMBERS = re.compile(r"\D*(\d\d?)[-/. ]+(\d\d?)[-/., ]+(\d{4}|\d\d)\D*")
_MONTH_AND_YEAR = re.compile(r"(\d\d?)[-/.](\d{4})")
_EXCEL_DAY = re.compile(r"([3-5]\d{4})(\.\d+)?")
_MONTH_NAMES = parser.parserinfo()


class AmbiguousDates(ValueError):
    """Nothing in a column tells its days from its months."""


def without_time(cell: str) -> str:
    """A date less its time of day, so that a column holds few different values."""
    if seconds := _UNIX_TIME.fullmatch(cell):
        return str(date(1970, 1, 1) + timedelta(seconds=int(seconds[1])))
    return _TIME.sub("", cell).strip(" ,")


def are_plain_numbers(cells: Sequence[str], column: str) -> bool:
    """Whether a column holds numbers, such as ids, that only look like days or Unix times."""
    is_dated = re.search(r"date|time|day|created|(\b|_)at$", column, re.IGNORECASE)
    return not is_dated and all(cell.replace(".", "", 1).isdecimal() for cell in cells if cell)


def read_dates(cells: Sequence[str], column: str, order: str | None = None) -> list[date | None]:
    """Each cell's date, or None. A date without a day is the first of its month.

    `order` is that of dates such as 03/04/2026; without it, the column itself must prove one.
    """
    days = [without_time(cell) for cell in cells]
    order = order or _proven_order(days, column)
    found: dict[str, date | None] = dict.fromkeys(days)
    for text in found:
        with suppress(ValueError, OverflowError):
            day = _read_date(text, order)
            found[text] = day if day and FIRST_YEAR <= day.year <= LAST_YEAR else None
    return [found[text] for text in days]


def _proven_order(cells: Sequence[str], column: str) -> str:
    matches = [m for cell in dict.fromkeys(cells) if (m := _THREE_NUMBERS.fullmatch(cell))]
    unequal = [m for m in matches if int(m[1]) != int(m[2])]
    if not unequal:
        return "dmy"
    first, second, third = ({int(m[i]) for m in matches} for i in (1, 2, 3))
    day_first, month_first = max(second) <= 12, max(first) <= 12
    # In 24/03/05, the number that varies less may be the year.
    may_lead_with_year = day_first and max(third) <= 31 and len(third) > len(first)
    if day_first != month_first and not may_lead_with_year:
        return "dmy" if day_first else "mdy"
    raise AmbiguousDates(
        f'The column "{column}" has dates such as {unequal[0][0]!r}, and does not show which '
        "number is the day. Say so with --date-order dmy, mdy or ymd."
    )


def _read_date(text: str, order: str) -> date | None:
    if parts := _YEAR_FIRST.fullmatch(text):
        return date(int(parts[1]), int(parts[2] or parts[4]), int(parts[3] or parts[5] or 1))
    if parts := _THREE_NUMBERS.fullmatch(text):
        year, month, day = (int(parts[1 + order.index(letter)]) for letter in "ymd")
        return date(year if year > 99 else year + (2000 if year < 70 else 1900), month, day)
    if parts := _MONTH_AND_YEAR.fullmatch(text):
        return date(int(parts[2]), int(parts[1]), 1)
    if parts := _EXCEL_DAY.fullmatch(text):
        return date(1899, 12, 30) + timedelta(days=int(parts[1]))
    # Without a month's name, the parser would take a bare number for the month.
    if len(text) < 100 and any(map(_MONTH_NAMES.month, re.findall(r"[^\W\d]+", text))):
        return parser.parse(text, default=datetime(4, 1, 1), fuzzy=True, ignoretz=True).date()
    return None


def choose_period(days: Sequence[date]) -> str:
    """A period that gives a chart neither too few bars nor too many."""
    span = (max(days) - min(days)).days
    has_days = any(day.day != 1 for day in days)
    fitting = (p for p, most in _SPANS.items() if span <= most)
    return next((p for p in fitting if has_days or p not in ("day", "week")), "year")


def period_of(day: date, period: str) -> str:
    """The period's name, which sorts in order of time. A week goes by its Monday."""
    if period == "quarter":
        return f"{day.year}-Q{(day.month + 2) // 3}"
    if period == "week":
        day -= timedelta(days=day.weekday())
    return day.isoformat()[: {"year": 4, "month": 7}.get(period, 10)]


def periods_between(first: date, last: date, period: str) -> list[str]:
    days = (first + timedelta(days=n) for n in range((last - first).days + 1))
    return list(dict.fromkeys(period_of(day, period) for day in days))
