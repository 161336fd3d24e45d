"""Which reviews the page quotes, when not all of them fit."""

from collections.abc import Sequence

import numpy as np

from .summary import Hotspot, Summary, members_of
from .tallies import Subject

# So many reviews are chosen for praise and verdicts before the complaints have all of theirs.
RESERVED = 1000


def quoting_order(summary: Summary, shown: Sequence[Sequence[Subject]]) -> np.ndarray:
    """The reviews that judge any shown subject, most wanted first. `shown` has a list of each kind.

    The nth of a subject's N reviews, in a fixed random order, claims the place n / sqrt(N). So
    common subjects get more quotes, rare ones get some, and each gets a fair sample.
    """
    rows = len(summary.root.tallies.evidence.outcomes)
    shuffled = np.random.default_rng(0).permutation(rows)
    for_complaints, for_others = np.full(rows, np.inf), np.full(rows, np.inf)

    def claim(places: np.ndarray, reviews: np.ndarray, sizes: np.ndarray, urge: float = 1) -> None:
        subject = np.repeat(np.arange(len(sizes)), sizes)
        reviews = reviews[np.argsort(subject * rows + shuffled[reviews])]
        nth = np.arange(1, len(reviews) + 1) - (np.cumsum(sizes) - sizes)[subject]
        np.minimum.at(places, reviews, nth / np.sqrt(sizes)[subject] / urge)

    for subjects in filter(None, shown):
        for label in summary.labels:
            members = members_of(subjects, label)
            places = for_complaints if label == "negative" else for_others
            claim(places, members.indices, np.diff(members.indptr))
    for spot in summary.hotspots + summary.topic_hotspots:
        reviews = _reviews_in(spot, summary)
        claim(for_complaints, reviews, np.array([len(reviews)]), urge=4)

    complaints, others = (
        np.argsort(places, kind="stable")[: np.isfinite(places).sum()]
        for places in (for_complaints, for_others)
    )
    turns = min(len(complaints), len(others), RESERVED)
    in_turn = np.column_stack([complaints[:turns], others[:turns]]).ravel()
    order = np.concatenate([in_turn, complaints, others])
    return order[np.sort(np.unique(order, return_index=True)[1])]


def _reviews_in(spot: Hotspot, summary: Summary) -> np.ndarray:
    grouping = next(g for g in summary.groupings if g.column == spot.column)
    reviews = members_of([spot.theme], "negative").indices
    return reviews[grouping.index[reviews] == grouping.names.index(spot.group)]
