"""A row of input, and which of its columns hold the review."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

logger = logging.getLogger(__name__)

# Names of text columns, reduced by `simplify`, from the least to the most telling.
_TEXT_NAMES = (
    {"reviews", "content", "message", "sentence", "document", "verbatim"},
    {"review", "body", "comment", "comments", "feedback"},
    {"reviewtext", "reviewbody", "reviewcontent", "commenttext", "customerreview", "fulltext"},
    {"text"},
)
_TITLE = re.compile("(review)?(title|headline|summary|subject)")
LIKED, DISLIKED = "Liked: ", "Disliked: "
_SIDES = {
    LIKED: re.compile("(review)?(pros?|liked|likes|positives?)(review|text|comments?|feedback)?"),
    DISLIKED: re.compile(
        "(review)?(cons?|disliked|dislikes|negatives?)(review|text|comments?|feedback)?"
    ),
}
_NO_WORDS = re.compile(r"[\d\We]*|true|false|yes|no|y|n|n/?a|nan|null|none", re.IGNORECASE)
_UNDECODED = re.compile("[\udc80-\udcff]")


class Row(NamedTuple):
    """`values` is a mapping of columns, or a bare value. `error` continues "Line 7 ..."."""

    place: str
    values: Any
    error: str | None = None

    def checked(self) -> "Row":
        """The row, with an error if it holds bytes that could not be decoded."""
        cells = self.values.values() if isinstance(self.values, dict) else [self.values]
        if any(isinstance(c, str) and not c.isascii() and _UNDECODED.search(c) for c in cells):
            return self._replace(error="has bytes that fit no text; name the file's --encoding")
        return self


class Line(NamedTuple):
    """A table's cells before its header is known. `width` ends at the last filled cell."""

    number: int
    cells: list[Any]
    is_broken: bool = False

    @property
    def filled(self) -> int:
        return sum(bool(str(cell).strip()) for cell in self.cells)

    @property
    def width(self) -> int:
        return next((n for n in range(len(self.cells), 0, -1) if str(self.cells[n - 1]).strip()), 0)

    @property
    def is_words(self) -> bool:
        return not any(re.fullmatch(r"\W*\d[\d\W]*", str(cell)) for cell in self.cells)

    @property
    def names(self) -> list[str]:
        """The cells as columns' names. One that is repeated gets its position, as in "text (3)"."""
        names: list[str] = []
        first: dict[str, int] = {}
        for at, name in enumerate((str(cell).strip() for cell in self.cells), start=1):
            names.append(f"{name} ({at})" if name and first.setdefault(name, at) != at else name)
        return names


class FailedCell(str):
    """What a sheet has in place of a value: a formula that was never run, or such as #NAME?."""


class Part(NamedTuple):
    """A column that gives a line of the review."""

    column: str
    heading: str = ""


@lru_cache(maxsize=1024)
def simplify(name: object) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold()) or str(name)


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column of this very name or else, failing that, of this name in another spelling."""
    alike = [column for column in columns if simplify(column) == simplify(name)]
    return name if name in alike else next(iter(alike), None)


def text_rank(column: str) -> int:
    """How surely a column of this name holds the text; 0 for not at all."""
    simple = simplify(re.sub(r" \(\d+\)$", "", column))  # How a repeated name is told apart.
    return next((rank for rank, names in enumerate(_TEXT_NAMES, start=1) if simple in names), 0)


def _heading(column: str) -> str:
    return next((side for side, names in _SIDES.items() if names.fullmatch(simplify(column))), "")


def dotted_names(values: dict[str, Any]) -> Iterator[str]:
    """A row's columns, and those of the objects within it, as in `properties.text`."""
    for key, value in values.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in dotted_names(value))


def list_names(names: Sequence[str]) -> str:
    """Names for a message: on one line, and of a bounded length."""
    listed = ", ".join(" ".join(name[:60].split()) for name in names[:50])
    return listed + (f" and {len(names) - 50:,} more" if len(names) > 50 else "")


@dataclass(frozen=True)
class TextColumns:
    """The columns that the user named. With none, columns are known by their usual names."""

    named: tuple[Part, ...] = ()

    def are_among(self, columns: Sequence[str]) -> bool:
        if self.named:
            firsts = (n for name, _ in self.named for n in (name, name.partition(".")[0]))
            return any(find_column(name, columns) for name in firsts)
        return any(map(text_rank, columns)) or set(map(_heading, columns)) >= set(_SIDES)

    def unwrap(self, document: dict[str, Any], source: str) -> list[Any]:
        """The rows of a JSON object: itself if it is a review, and otherwise its list of them."""
        own = [key for key, value in document.items() if isinstance(value, str)]
        lists = [value for value in document.values() if isinstance(value, list)]
        named = [
            rows
            for rows in lists
            if any(isinstance(row, dict) and self.are_among(list(row)) for row in rows[:100])
        ]
        # Beside a list of reviews, a key as vague as "message" is the wrapper's own.
        if self.are_among(own) and not (named and max(map(text_rank, own)) < 2):
            return [document]
        if len(named or lists) != 1:
            raise ValueError(
                f"{source} must be a list of reviews, or an object around one such list. "
                f"Its keys are: {list_names(list(document))}."
            )
        return (named or lists)[0]

    def choose(self, rows: Sequence[dict[str, Any]], source: str) -> list[Part]:
        """The parts of a review, from a file's opening rows. It says what it chose and left."""
        columns, nested = (
            _columns_of(rows),
            _columns_of(dict.fromkeys(dotted_names(r)) for r in rows),
        )
        listed = f"Its columns are: {list_names(nested)}."
        # A column called "positive" may as well hold a score or a label.
        worded = [
            column
            for column in columns
            if (_heading(column) or _TITLE.fullmatch(simplify(column)))
            and any(
                isinstance(v := r.get(column), str) and not _NO_WORDS.fullmatch(v.strip())
                for r in rows
            )
        ]
        parts = []
        for name, heading in self.named:
            if (column := find_column(name, nested)) is None:
                raise ValueError(
                    f'{source} has no column "{name}". {listed} Choose one with --text-column.'
                )
            parts.append(Part(column, heading or (_heading(column) if self.named[1:] else "")))
        if not self.named:
            top = max(map(text_rank, columns), default=0)
            parts = [Part(column) for column in columns if top and text_rank(column) == top]
            if len(parts) > 1:
                raise ValueError(
                    f"{source} has more than one column that may hold the reviews "
                    f"({list_names([part.column for part in parts])}). {listed} "
                    "Choose one with --text-column, or repeat that flag to join them."
                )
            if set(map(_heading, columns)) >= set(_SIDES):
                parts += [Part(c, side) for side in _SIDES for c in worded if _heading(c) == side]
            if not parts:
                raise ValueError(
                    f'{source} has no column "text". {listed} Choose one with --text-column.'
                )
        _announce(parts, worded, is_named=bool(self.named))
        return list(dict.fromkeys(parts))


def _columns_of(rows: Iterable[dict[str, Any]]) -> list[str]:
    """Every column once. Rows may spell one in their own ways."""
    columns: list[str] = []
    known: set[str] = set()
    for row in rows:
        new = [column for column in row if simplify(column) not in known]
        columns += new
        known.update(map(simplify, new))
    return columns


def _announce(parts: Sequence[Part], worded: Sequence[str], is_named: bool) -> None:
    chosen = [part.column for part in parts]
    if not is_named and list(map(simplify, chosen)) != ["text"]:
        noun = "columns" if chosen[1:] else "column"
        logger.info('Reading the reviews from the %s "%s".', noun, '" and "'.join(chosen))
    for column in worded:
        if column not in chosen:
            order = [*chosen, column] if _heading(column) else [column, *chosen]
            flags = " ".join(f'--text-column "{name}"' for name in order)
            logger.info('Passing over the column "%s". To read it too, give %s.', column, flags)
        elif side := Part(column) in parts and _heading(column).strip(": ").lower():
            logger.info('If "%s" lists what was %s, use --%s-column.', column, side, side)
