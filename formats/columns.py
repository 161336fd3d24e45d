"""A row of input, and which of its columns holds the review."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

# Names of text columns, reduced by `simplify`, from the least to the most telling.
_TEXT_NAMES = (
    {"reviews", "content", "message", "sentence", "document", "verbatim"},
    {"review", "body", "comment", "comments", "feedback"},
    {"reviewtext", "reviewbody", "reviewcontent", "commenttext", "customerreview", "fulltext"},
    {"text"},
)
_UNDECODED = re.compile("[\udc80-\udcff]")


class Row(NamedTuple):
    """`values` is a mapping of columns, or a bare value. `error` continues "Line 7 ..."."""

    place: str
    values: Any
    error: str | None = None

    def checked(self) -> "Row":
        """The row, with an error if it holds bytes that could not be decoded."""
        cells = self.values.values() if isinstance(self.values, dict) else [self.values]
        if any(isinstance(cell, str) and _UNDECODED.search(cell) for cell in cells):
            return self._replace(error="has bytes that fit no text; name the file's --encoding")
        return self


def simplify(name: object) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold()) or str(name)


def match_strength(name: object, wanted: str | None) -> int:
    """How surely a column of this name is the text column; 0 for not at all."""
    simple = simplify(name)
    if wanted is not None:
        return (name == wanted) + (simple == simplify(wanted))
    return next((rank for rank, names in enumerate(_TEXT_NAMES, start=1) if simple in names), 0)


def choose_text_column(columns: Sequence[str], wanted: str | None, source: str) -> str:
    """The one column that holds the reviews."""
    strengths = [match_strength(column, wanted) for column in columns]
    best = [c for c, s in zip(columns, strengths, strict=True) if s and s == max(strengths)]
    if len(best) == 1:
        return best[0]
    problem = f'has no column "{wanted or "text"}"'
    if best:
        problem = f"has more than one column that may hold the reviews ({', '.join(best)})"
    listed = ", ".join(column[:60] for column in columns[:50])
    raise ValueError(
        f"{source} {problem}. Its columns are: {listed}. Choose one with --text-column."
    )
