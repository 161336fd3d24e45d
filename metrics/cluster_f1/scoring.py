"""Cluster F1: scores trees of targets, by name and by coreference cluster."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

Span = tuple[int, int]
Entities = Sequence[Mapping[str, Any]]

# Scoring pairs every entity of a document with every other.
MOST_ENTITIES = 2000


class Level(NamedTuple):
    """One entity, as a step in a target's path."""

    name: str
    naming_span: Span | None
    spans: frozenset[Span]
    words: frozenset[str]


# A target's sentiment and its names from the top down.
Key = tuple[str, tuple[str, ...]]


def fold(name: str) -> str:
    """The form in which names are compared."""
    return " ".join(name.casefold().split())


def _level(entity: Mapping[str, Any]) -> Level:
    mentions = [(m["start"], m["end"], m["text"]) for m in entity.get("mentions") or ()]
    naming = next(((a, b) for a, b, text in mentions if text == entity["name"]), None)
    spans = frozenset((a, b) for a, b, _ in mentions)
    return Level(fold(entity["name"]), naming, spans, frozenset(fold(m[2]) for m in mentions))


def targets_of(entities: Entities) -> dict[Key, list[list[Level]]]:
    """A document's set of targets, each with the paths of the entities that spell it."""
    if len(entities) > MOST_ENTITIES:
        raise ValueError(
            f"it has {len(entities):,} entities, above the limit of {MOST_ENTITIES:,}; "
            "split it into separate reviews"
        )
    levels = [_level(entity) for entity in entities]
    targets = defaultdict(list)
    for index, entity in enumerate(entities):
        chain = [index]
        while (parent := entities[chain[-1]].get("parent")) is not None:
            if not 0 <= parent < len(entities):
                raise ValueError(f"entities[{chain[-1]}].parent is {parent}, which is no entity")
            if len(chain) > len(entities):
                raise ValueError(f"entities[{parent}].parent makes the entity its own ancestor")
            chain.append(parent)
        if entity.get("sentiment") is not None:
            path = [levels[i] for i in reversed(chain)]
            targets[entity["sentiment"], tuple(level.name for level in path)].append(path)
    return dict(targets)


def in_cluster(predicted: Level, reference: Level) -> float:
    """1 if the prediction's name is the reference's, or is one of its mentions."""
    if predicted.name == reference.name:
        return 1.0
    if predicted.spans:
        return float(predicted.naming_span in reference.spans)
    return float(predicted.name in reference.words)


def _overlap(predicted: frozenset[Span], reference: frozenset[Span]) -> float:
    shared = len(predicted & reference)
    return 2 * shared / (len(predicted) + len(reference)) if shared else 0.0


def _best_assignment(scores: Sequence[Sequence[float]]) -> float:
    if not scores or not scores[0]:
        return 0.0
    if len(scores) == 1 or len(scores[0]) == 1:
        return max(map(max, scores))
    matrix = np.array(scores)
    return float(matrix[linear_sum_assignment(matrix, maximize=True)].sum())


def _credit(predicted: Mapping[Key, Any], reference: Mapping[Key, Any], score_level: Any) -> float:
    """The best one-to-one credit, among targets of the same sentiment and depth."""

    def score_paths(ours: list[Level], theirs: list[Level]) -> float:
        score = 1.0
        for pair in zip(reversed(ours), reversed(theirs), strict=True):
            if not (score := score * score_level(*pair)):
                break
        return score

    groups: dict[tuple[str, int], tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for side, targets in enumerate((predicted, reference)):
        for (sentiment, names), paths in targets.items():
            groups[sentiment, len(names)][side].append(paths)
    return sum(
        _best_assignment(
            [[max(score_paths(a, b) for a in p for b in r) for r in theirs] for p in ours]
        )
        for ours, theirs in groups.values()
    )


def _muc(keys: Sequence[frozenset[Span]], responses: Sequence[frozenset[Span]]) -> tuple[int, int]:
    owner = {span: index for index, cluster in enumerate(responses) for span in cluster}
    kept = sum(len(key) - len({owner.get(span, span) for span in key}) for key in keys)
    return kept, sum(len(key) - 1 for key in keys)


def _b_cubed(
    keys: Sequence[frozenset[Span]], responses: Sequence[frozenset[Span]]
) -> tuple[float, int]:
    credit = sum(len(key & response) ** 2 / len(key) for key in keys for response in responses)
    return credit, sum(map(len, keys))


def count_document(prediction: Entities, reference: Entities) -> dict[str, tuple[float, ...]]:
    """For each measure: precision's numerator and denominator, then recall's."""
    ours, theirs = targets_of(prediction), targets_of(reference)
    flat = [{(sentiment, names[-1]) for sentiment, names in side} for side in (ours, theirs)]
    found, true = (
        [
            spans
            for e in side
            if (spans := frozenset((m["start"], m["end"]) for m in e.get("mentions") or ()))
        ]
        for side in (prediction, reference)
    )
    mentions = [frozenset().union(*clusters) for clusters in (found, true)]

    def ratios(credit: float, predicted: Any, expected: Any) -> tuple[float, ...]:
        return credit, len(predicted), credit, len(expected)

    return {
        "strict": ratios(len(ours.keys() & theirs.keys()), ours, theirs),
        "cluster": ratios(_credit(ours, theirs, in_cluster), ours, theirs),
        "predicted_cluster": ratios(
            _credit(ours, theirs, lambda a, b: _overlap(a.spans, b.spans)), ours, theirs
        ),
        "flat": ratios(len(flat[0] & flat[1]), *flat),
        "mention": ratios(len(mentions[0] & mentions[1]), *mentions),
        "muc": (*_muc(found, true), *_muc(true, found)),
        "b3": (*_b_cubed(found, true), *_b_cubed(true, found)),
        "ceafe": ratios(
            _best_assignment([[_overlap(a, b) for b in true] for a in found]), found, true
        ),
    }


def precision_recall_f1(counts: Sequence[float]) -> tuple[float, float, float]:
    """From the four counts of one measure. A ratio with nothing to count is 0."""
    precision = counts[0] / counts[1] if counts[1] else 0.0
    recall = counts[2] / counts[3] if counts[3] else 0.0
    return precision, recall, 2 * precision * recall / (precision + recall) if precision else 0.0


def summarize(documents: Iterable[Mapping[str, Sequence[float]]]) -> dict[str, float]:
    """The metric's scores, from the counts of each document."""
    totals: Counter[tuple[str, int]] = Counter()
    for counts in documents:
        for measure, four in counts.items():
            for position, count in enumerate(four):
                totals[measure, position] += count  # type: ignore[assignment]

    def scores(measure: str) -> tuple[float, float, float]:
        return precision_recall_f1([totals[measure, position] for position in range(4)])

    result = {}
    for prefix, measure in (("", "cluster"), ("strict_", "strict")):
        for key, value in zip(("precision", "recall", "f1"), scores(measure), strict=True):
            result[prefix + key] = value
    for measure in ("predicted_cluster", "flat", "mention", "muc", "b3", "ceafe"):
        result[f"{measure}_f1"] = scores(measure)[2]
    result["conll_f1"] = (result["muc_f1"] + result["b3_f1"] + result["ceafe_f1"]) / 3
    return result


def score(predictions: Sequence[Entities], references: Sequence[Entities]) -> dict[str, float]:
    """The metric as a plain function."""

    def count(
        index: int, prediction: Entities, reference: Entities
    ) -> dict[str, tuple[float, ...]]:
        try:
            return count_document(prediction, reference)
        except ValueError as fault:
            raise ValueError(f"Document {index}: {fault}.") from None

    pairs = zip(predictions, references, strict=True)
    return summarize(count(index, *pair) for index, pair in enumerate(pairs))
