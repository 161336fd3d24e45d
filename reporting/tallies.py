"""Counts of reviews for many subjects at once, and the words behind each count."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..formats.sentences import sentence_around
from .evidence import Evidence
from .facts import Grouping

Span = tuple[int, int]

# A quote reaches this many characters to either side of its words, at most.
REACH = 200
_LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)


class Quote(NamedTuple):
    """One review's judgement. The spans are offsets into `text`, and None where there is none."""

    id: str
    text: str
    sentiment: str
    span: Span
    opinion: Span | None
    thing: Span | None

    @property
    def sentence(self) -> str:
        return self.text[slice(*self.span)]


def quoted_span(text: str, opinion: Span, thing: Span) -> Span:
    """The sentence with the opinion's words, and that with the thing's mention if it is near."""
    start, end = opinion if opinion[1] else thing
    if thing[1] and max(start - thing[1], thing[0] - end) < REACH // 2:
        start, end = min(start, thing[0]), max(end, thing[1])
    if not end:
        return 0, min(len(text), 2 * REACH)
    lines = _LINE_BREAK.sub(lambda tag: "\n" * len(tag[0]), text)
    return sentence_around(lines, start, end, REACH)


def distinct(*columns: np.ndarray) -> np.ndarray:
    """Marks the first of each run of equal rows, in columns that are sorted together."""
    first = np.ones(len(columns[0]), bool)
    first[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return first


def _edges(lengths: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum(lengths)].astype(np.intc)


class Tallies:
    """Rows of the evidence, sorted by subject, then sentiment, then review.

    `subject` gives each row of `table` its subject, or -1 for none. With `one_verdict`, a review
    that judges a subject in more than one way counts once, as mixed.
    """

    def __init__(
        self,
        evidence: Evidence,
        table: np.ndarray,
        subject: np.ndarray,
        subjects: int,
        one_verdict: bool = False,
    ) -> None:
        self.evidence, self.table = evidence, table
        self._width = len(evidence.sentiments)
        rows = np.flatnonzero(subject >= 0).astype(np.intc)
        rows = rows[np.argsort(subject[rows], kind="stable")]
        subject, sentiment = subject[rows].astype(np.intc), table["sentiment"][rows]
        if one_verdict and len(rows):
            first = distinct(subject, table["review"][rows])
            starts = np.flatnonzero(first)
            low, high = (bound.reduceat(sentiment, starts) for bound in (np.minimum, np.maximum))
            mixed = evidence.sentiments.index("mixed")
            sentiment = np.where(low == high, low, mixed)[np.cumsum(first, dtype=np.intc) - 1]
        cell = subject * self._width + sentiment
        order = np.argsort(cell, kind="stable")
        self._rows, cell = rows[order], cell[order]
        cells = subjects * self._width
        self._edges = _edges(np.bincount(cell, minlength=cells))
        review = table["review"][self._rows]
        first = distinct(cell, review)
        counts = np.bincount(cell[first], minlength=cells).astype(np.intc)
        self.counts = counts.reshape(subjects, self._width)
        # A row for each subject and sentiment, with a 1 in the column of each of its reviews.
        self._members = sparse.csr_array(
            (np.ones(first.sum(), np.int8), review[first], _edges(counts)),
            shape=(len(counts), len(evidence.outcomes)),
        )

    def rows_of(self, subject: int, sentiment: int) -> np.ndarray:
        cell = subject * self._width + sentiment
        return self.table[self._rows[self._edges[cell] : self._edges[cell + 1]]]

    def rows_in(self, reviews: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of the reviews that are marked true, and each row's subject and sentiment."""
        kept = np.flatnonzero(reviews[self.table["review"]][self._rows])
        cell = np.searchsorted(self._edges, kept, side="right") - 1
        return self.table[self._rows[kept]], *np.divmod(cell, self._width)

    def members(self, subjects: np.ndarray, sentiment: str) -> sparse.csr_array:
        """A row for each of the subjects, with a 1 for each review that judges it so."""
        cells = subjects * self._width + self.evidence.sentiments.index(sentiment)
        return self._members[cells].astype(np.intc)


def count_by(members: sparse.csr_array, grouping: Grouping) -> sparse.csr_array:
    """For each row of `members`, its reviews in each group."""
    reviews = np.flatnonzero(grouping.index >= 0)
    ones = np.ones(len(reviews), np.intc)
    shape = (len(grouping.index), len(grouping.names))
    return members @ sparse.csr_array((ones, (reviews, grouping.index[reviews])), shape=shape)


class Subject:
    """Something that reviews judge: a theme, a topic, a thing, or a place in the tree."""

    __slots__ = ("index", "name", "tallies")

    def __init__(self, tallies: Tallies, index: int, name: str) -> None:
        self.tallies, self.index, self.name = tallies, index, name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {dict(self.counts)})"

    @property
    def counts(self) -> Counter[str]:
        """The reviews of each sentiment."""
        counts = self.tallies.counts[self.index].tolist()
        labelled = zip(self.tallies.evidence.sentiments, counts, strict=True)
        return Counter({sentiment: count for sentiment, count in labelled if count})

    def quotes(self, sentiment: str = "negative") -> Iterator[Quote]:
        """A quote from each review, in the order of the file."""
        rows = self._rows(sentiment)
        rows = rows[np.lexsort((-rows["score"], rows["review"]))]
        for review, *_, start, end, thing_start, thing_end in rows[
            distinct(rows["review"])
        ].tolist():
            review_id, text = self.tallies.evidence.ids[review], self.tallies.evidence.texts[review]
            spans = (start, end), (thing_start, thing_end)
            opinion, thing = (span if span[1] else None for span in spans)
            yield Quote(review_id, text, sentiment, quoted_span(text, *spans), opinion, thing)

    def _rows(self, sentiment: str) -> np.ndarray:
        known = self.tallies.evidence.sentiments
        if sentiment not in known:
            return self.tallies.table[:0]
        return self.tallies.rows_of(self.index, known.index(sentiment))
