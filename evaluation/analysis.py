"""Scores broken down by group, and lost targets broken down by cause."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..metrics.cluster_f1 import scoring as metric
from ..metrics.opinion_f1 import scoring as opinion_f1
from ..records_dtsa_coref import Entity, Record
from .calibration import calibration_error, mark_opinions, mark_targets

Counts = tuple[dict[str, tuple[float, ...]], opinion_f1.Counts]

CAUSES = ("mention missed", "own name", "depth", "ancestor's name", "sentiment")
THRESHOLDS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9)


def has_coreference(entities: Sequence[Entity]) -> bool:
    return any(len(entity["mentions"]) > 1 for entity in entities)


def score_records(predictions: Sequence[Record], records: Sequence[Record]) -> dict[str, float]:
    """The scores of `cluster_f1` and, if any record labels opinions, those of `opinion_f1`."""
    return _summarize(_count(predictions, records))


def _count(predictions: Sequence[Record], records: Sequence[Record]) -> list[Counts]:
    counts = []
    for number, (ours, theirs) in enumerate(zip(predictions, records, strict=True), start=1):
        try:
            targets = metric.count_document(ours["entities"], theirs["entities"])
            counts.append((targets, opinion_f1.count_review(ours, theirs)))
        except ValueError as fault:
            raise ValueError(
                f"Cannot score record {theirs.get('id') or number}: {fault}."
            ) from None
    return counts


def _summarize(counts: Sequence[Counts]) -> dict[str, float]:
    opinions = [of_opinions for _, of_opinions in counts if of_opinions]
    scores = metric.summarize(of_targets for of_targets, _ in counts)
    return {**scores, **(opinion_f1.summarize(opinions) if opinions else {})}


def analyse(found: Sequence[Record], records: Sequence[Record], worst: int = 10) -> dict[str, Any]:
    """Everything that `dtsa-coref evaluate --json` prints."""
    predictions, references = ([r["entities"] for r in side] for side in (found, records))
    counts = _count(found, records)

    def by_review(group_of: Callable[[Record], str]) -> dict[str, dict[str, float]]:
        groups = defaultdict(list)
        for record, count in zip(records, counts, strict=True):
            groups[group_of(record)].append(count)
        return {g: {"reviews": len(c), **_summarize(c)} for g, c in sorted(groups.items())}

    ours, theirs = ([metric.targets_of(d) for d in side] for side in (predictions, references))
    lost = [_lost_targets(*sides) for sides in zip(predictions, ours, theirs, strict=True)]
    scores, right = mark_targets(found, records)
    total = sum(map(len, theirs))
    mistakes = [len(a.keys() ^ b.keys()) for a, b in zip(ours, theirs, strict=True)]
    return {
        "overall": {"reviews": len(records), **_summarize(counts)},
        "by_domain": by_review(lambda record: str(record.get("domain") or "none")),
        "by_language": by_review(lambda record: str(record.get("language") or "none")),
        "by_coreference": by_review(
            lambda record: "with" if has_coreference(record["entities"]) else "without"
        ),
        "by_sentiment": _by_target(ours, theirs, lambda key: key[0]),
        "by_depth": _by_target(ours, theirs, lambda key: ("1", "2", "3+")[min(len(key[1]), 3) - 1]),
        "lost_by_cause": {
            cause: sum(list(causes.values()).count(cause) for causes in lost) / max(1, total)
            for cause in CAUSES
        },
        "calibration_error": calibration_error(scores, right),
        "opinion_calibration_error": calibration_error(*mark_opinions(found, records)),
        "by_min_score": {
            str(limit): {
                "precision": float(right[scores >= limit].sum() / max(1, (scores >= limit).sum())),
                "recall": float(right[scores >= limit].sum() / max(1, total)),
            }
            for limit in THRESHOLDS
        },
        "worst": [
            {
                "id": records[i].get("id") or str(i + 1),
                "text": records[i]["text"],
                "missed": [f"{_spell(key)} ({cause})" for key, cause in lost[i].items()],
                "spurious": [_spell(key) for key in ours[i] if key not in theirs[i]],
            }
            for i in sorted(range(len(records)), key=lambda i: -mistakes[i])[:worst]
            if mistakes[i]
        ],
    }


def paired_bootstrap(
    first: Sequence[Sequence[Entity]],
    second: Sequence[Sequence[Entity]],
    references: Sequence[Sequence[Entity]],
    samples: int = 10_000,
) -> tuple[float, float, float]:
    """Strict F1 of `first` less that of `second`, and its 95% interval over resampled reviews."""
    size = len(references)
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), samples)
    weights = np.vstack([np.ones(size), draws])

    def f1(system: Sequence[Sequence[Entity]]) -> np.ndarray:
        pairs = zip(system, references, strict=True)
        counts = weights @ np.array([metric.count_document(*pair)["strict"] for pair in pairs])
        return 2 * counts[:, 0] / np.maximum(1, counts[:, 1] + counts[:, 3])

    difference = f1(first) - f1(second)
    low, high = np.percentile(difference[1:], [2.5, 97.5])
    return float(difference[0]), float(low), float(high)


def _spell(key: metric.Key) -> str:
    return f"{' > '.join(key[1])}: {key[0]}"


def _by_target(
    ours: Sequence[dict], theirs: Sequence[dict], group_of: Callable[[metric.Key], str]
) -> dict[str, dict[str, float]]:
    pairs = list(zip(ours, theirs, strict=True))
    right = Counter(group_of(key) for a, b in pairs for key in a if key in b)
    found, true = (Counter(group_of(key) for d in side for key in d) for side in (ours, theirs))
    result = {}
    for group in sorted(found | true):
        scores = metric.precision_recall_f1((right[group], found[group], right[group], true[group]))
        keys = ("strict_precision", "strict_recall", "strict_f1")
        result[group] = {"targets": true[group], **dict(zip(keys, scores, strict=True))}
    return result


def _lost_targets(prediction: Sequence[Entity], ours: dict, theirs: dict) -> dict[metric.Key, str]:
    """For each reference target that was not found, the first thing that went wrong."""
    judged = [{**entity, "sentiment": "any"} for entity in prediction]
    paths = [(key[1], path) for key, spelt in metric.targets_of(judged).items() for path in spelt]
    lost = {}
    for key, (expected, *_) in theirs.items():
        if key in ours:
            continue
        stage = 0
        for names, path in paths:
            checks = (
                names[-1] == key[1][-1] or bool(path[-1].spans & expected[-1].spans),
                names[-1] == key[1][-1],
                len(names) == len(key[1]),
                names == key[1],
                False,
            )
            stage = max(stage, checks.index(False))
        lost[key] = CAUSES[stage]
    return lost
