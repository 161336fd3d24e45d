"""Opinion F1: scores the words, sentiment, entity and topic of each opinion."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

Span = tuple[int, int]
Record = Mapping[str, Any]
# For each measure: the matches, the predictions and the references.
Counts = dict[str, tuple[int, int, int]]

MEASURES = ("opinion", "linked", "full", "exact", "topic")
MOST_WORDS = 12
MOST_PAIRS = 1_000_000


class Opinion(NamedTuple):
    """One opinion, with what is compared of its entity."""

    start: int
    end: int
    sentiment: str
    topic: str | None
    is_too_long: bool
    on_item: bool
    mentions: tuple[Span, ...]
    naming: Span | None


def opinions_of(record: Record) -> list[Opinion]:
    """A record's opinions, in its order."""
    entities: dict[int | None, tuple[bool, tuple[Span, ...], Span | None]] = {
        None: (True, (), None)
    }
    for index, entity in enumerate(record.get("entities") or ()):
        mentions = entity.get("mentions") or ()
        names = [(m["start"], m["end"]) for m in mentions if m["text"] == entity["name"]]
        spans = tuple(sorted((m["start"], m["end"]) for m in mentions))
        entities[index] = entity.get("role") == "item", spans, names[0] if names else (-1, -1)
    opinions = []
    for index, o in enumerate(record.get("opinions") or ()):
        if o.get("entity") not in entities:
            raise ValueError(f"opinions[{index}].entity is {o['entity']}, which is no entity")
        is_too_long = len(o["text"].split()) > MOST_WORDS
        judged = (o["sentiment"], o.get("topic"), is_too_long, *entities[o.get("entity")])
        opinions.append(Opinion(o["start"], o["end"], *judged))
    return opinions


def _any_overlap(ours: Sequence[Span], theirs: Sequence[Span]) -> bool:
    """Whether two sorted lists of spans share a character."""
    i = j = 0
    while i < len(ours) and j < len(theirs):
        if ours[i][1] <= theirs[j][0]:
            i += 1
        elif theirs[j][1] <= ours[i][0]:
            j += 1
        else:
            return True
    return False


def possible_matches(
    ours: Sequence[Opinion], theirs: Sequence[Opinion]
) -> dict[str, list[tuple[int, int]]]:
    """The pairs of a prediction and a reference that may match, for each measure of overlaps."""
    pairs: dict[str, list[tuple[int, int]]] = {"opinion": [], "linked": [], "full": []}
    order = sorted(range(len(theirs)), key=lambda j: theirs[j].start)
    starts = [theirs[j].start for j in order]
    longest = max((b.end - b.start for b in theirs), default=0)
    near = [(bisect_left(starts, a.start - longest), bisect_left(starts, a.end)) for a in ours]
    if sum(high - low for low, high in near) > MOST_PAIRS:
        raise ValueError(
            f"over {MOST_PAIRS:,} pairs of its opinions may overlap; remove the repeats"
        )
    for i, (a, (low, high)) in enumerate(zip(ours, near, strict=True)):
        for j in order[low:high]:
            b = theirs[j]
            if b.end <= a.start or a.sentiment != b.sentiment or a.is_too_long:
                continue
            pairs["opinion"].append((i, j))
            if (a.on_item and b.on_item) or _any_overlap(a.mentions, b.mentions):
                pairs["linked"].append((i, j))
                if b.topic is None or a.topic == b.topic:
                    pairs["full"].append((i, j))
    return pairs


def matched(pairs: Sequence[tuple[int, int]]) -> list[int]:
    """The predictions in a largest one-to-one choice of the pairs."""
    ours, theirs = [i for i, _ in pairs], [j for _, j in pairs]
    if len(set(ours)) == len(set(theirs)) == len(pairs):
        return ours
    graph = csr_array((np.ones(len(pairs)), np.array([ours, theirs], dtype=np.int32)))
    return np.flatnonzero(maximum_bipartite_matching(graph, perm_type="column") >= 0).tolist()


def count_review(prediction: Record, reference: Record) -> Counts:
    """The counts of one review; there are none if its opinions are not labelled."""
    if reference.get("opinions") is None:
        return {}
    counts = {}
    sides = opinions_of(prediction), opinions_of(reference)
    has_topics = all(opinion.topic is not None for opinion in sides[1])
    complaints = [[o for o in side if o.sentiment == "negative"] for side in sides]
    for prefix, (ours, theirs) in (("", sides), ("complaint_", complaints)):
        for measure, pairs in possible_matches(ours, theirs).items():
            counts[prefix + measure] = len(matched(pairs)), len(ours), len(theirs)
        found, true = (
            Counter((o.start, o.end, o.sentiment, o.naming) for o in side)
            for side in (ours, theirs)
        )
        counts[prefix + "exact"] = (found & true).total(), len(ours), len(theirs)
        if has_topics:
            said, meant = (
                {(o.topic, o.sentiment) for o in side if o.topic} for side in (ours, theirs)
            )
            counts[prefix + "topic"] = len(said & meant), len(said), len(meant)
    return counts


def summarize(reviews: Iterable[Counts]) -> dict[str, float]:
    """The metric's scores, from the counts of each review. A ratio with nothing to count is 0."""
    rows: dict[str, list[tuple[int, int, int]]] = {
        prefix + measure: [(0, 0, 0)] for prefix in ("", "complaint_") for measure in MEASURES
    }
    for counts in reviews:
        for measure, three in counts.items():
            rows[measure].append(three)
    result = {}
    for measure, threes in rows.items():
        right, found, true = map(sum, zip(*threes, strict=True))
        result[f"{measure}_precision"] = right / max(1, found)
        result[f"{measure}_recall"] = right / max(1, true)
        result[f"{measure}_f1"] = 2 * right / max(1, found + true)
    return result


def score(predictions: Sequence[Record], references: Sequence[Record]) -> dict[str, float]:
    """The metric as a plain function."""

    def count(index: int, prediction: Record, reference: Record) -> Counts:
        try:
            return count_review(prediction, reference)
        except ValueError as fault:
            raise ValueError(f"Review {index}: {fault}.") from None

    pairs = zip(predictions, references, strict=True)
    return summarize(count(index, *pair) for index, pair in enumerate(pairs))
