"""Which reviews the page quotes, when not all of them fit."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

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
    shuffled = np.random.default_rng(0).permutation(rows).astype(np.intc)
    for_complaints, for_others = np.full((2, rows), np.inf, np.float32)

    def claim(places: np.ndarray, members: sparse.csr_array) -> None:
        members = members[:, shuffled]
        members.sort_indices()
        sizes = np.diff(members.indptr)
        nth = np.arange(1, members.nnz + 1, dtype=np.intc) - np.repeat(members.indptr[:-1], sizes)
        root = np.repeat(np.sqrt(sizes, dtype=np.float32), sizes)
        np.minimum.at(places, shuffled[members.indices], nth.astype(np.float32) / root)

    for subjects in filter(None, shown):
        for label in summary.labels:
            claim(
                for_complaints if label == "negative" else for_others, members_of(subjects, label)
            )
    for spot in summary.hotspots + summary.topic_hotspots:
        _claim_hotspot(for_complaints, spot, summary, shuffled)

    complaints, others = (
        np.argsort(places, kind="stable")[: np.isfinite(places).sum()]
        for places in (for_complaints, for_others)
    )
    turns = min(len(complaints), len(others), RESERVED)
    in_turn = np.column_stack([complaints[:turns], others[:turns]]).ravel()
    order = np.concatenate([in_turn, complaints, others])
    return order[np.sort(np.unique(order, return_index=True)[1])]


def _claim_hotspot(
    places: np.ndarray, spot: Hotspot, summary: Summary, shuffled: np.ndarray
) -> None:
    """A hot spot claims places as a subject does, but four times as early."""
    grouping = next(g for g in summary.groupings if g.column == spot.column)
    reviews = members_of([spot.theme], "negative").indices
    reviews = reviews[grouping.index[reviews] == grouping.names.index(spot.group)]
    reviews = reviews[np.argsort(shuffled[reviews])]
    claims = np.arange(1, len(reviews) + 1) / np.sqrt(len(reviews)) / 4
    places[reviews] = np.minimum(places[reviews], claims)
