"""Makes a `score` the chance that its target or opinion is right, and measures how well."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ..metrics.cluster_f1 import scoring as cluster_f1
from ..metrics.opinion_f1 import scoring as opinion_f1
from ..records_dtsa_coref import Record, calibrate, derive_targets, keep_sure, score_of

Records = Sequence[Record]
FEWEST_SCORES = 200
_LIMITS = [step / 20 for step in range(11)]
# The config's settings under which a model gives its raw confidences.
UNCALIBRATED = {"calibration": [1.0, 0.0], "opinion_calibration": [1.0, 0.0]}


def mark_targets(predictions: Records, references: Records) -> tuple[np.ndarray, np.ndarray]:
    """The score of each predicted target, and whether it is strictly right."""
    scores: list[float] = []
    right: list[bool] = []
    for prediction, reference in zip(predictions, references, strict=True):
        expected = cluster_f1.targets_of(reference["entities"])
        # As in the metric, a target that is found twice counts once: here, at its higher score.
        found = {
            (target["sentiment"], tuple(map(cluster_f1.fold, target["path"]))): score_of(target)
            for target in sorted(derive_targets(prediction["entities"]), key=score_of)
        }
        scores += found.values()
        right += [key in expected for key in found]
    return np.array(scores), np.array(right, dtype=bool)


def mark_opinions(predictions: Records, references: Records) -> tuple[np.ndarray, np.ndarray]:
    """Each predicted opinion's score, and whether its words, sentiment and entity are right."""
    scores: list[float] = []
    right: list[bool] = []
    for prediction, reference in zip(predictions, references, strict=True):
        if reference.get("opinions") is not None:
            ours, theirs = opinion_f1.opinions_of(prediction), opinion_f1.opinions_of(reference)
            matched = set(opinion_f1.matched(opinion_f1.possible_matches(ours, theirs)["linked"]))
            scores += map(score_of, prediction.get("opinions") or ())
            right += [index in matched for index in range(len(ours))]
    return np.array(scores), np.array(right, dtype=bool)


def calibration_error(scores: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error, over ten bins of equal width."""
    bins = np.minimum((scores * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / max(1, len(scores)))


def fit_scores(predictions: Records, references: Records) -> dict[str, Any]:
    """A config's calibrations and limits, from all predictions with their raw confidences.

    Those of targets, or of opinions, are left out where there are too few to fit them on.
    """
    fitted: dict[str, Any] = {}
    if line := fit_line(*mark_targets(predictions, references)):
        rescored = _rescored(predictions, "entities", line)

        def target_merit(limit: float) -> float:
            # By strict F1 alone, a doubt about a root's name would hide the things below it.
            found = [keep_sure(record, limit, 2)["entities"] for record in rescored]
            result = cluster_f1.score(found, [record["entities"] for record in references])
            return result["strict_f1"] + result["flat_f1"] / 2

        fitted.update(calibration=line, min_score=max(_LIMITS, key=target_merit))
    if line := fit_line(*mark_opinions(predictions, references)):
        rescored = _rescored(predictions, "opinions", line)

        def opinion_merit(limit: float) -> float:
            result = opinion_f1.score([keep_sure(r, 0, limit) for r in rescored], references)
            return result["linked_f1"] + result["topic_f1"]

        fitted.update(opinion_calibration=line, min_opinion_score=max(_LIMITS, key=opinion_merit))
    return fitted


def fit_line(scores: np.ndarray, right: np.ndarray) -> list[float] | None:
    """The slope and intercept, in logits, under which `right` is likeliest."""
    if len(scores) < FEWEST_SCORES or right.all() or not right.any():
        return None
    logits, signs = logit(scores.clip(1e-4, 1 - 1e-4)), np.where(right, 1, -1)
    fit = minimize(
        lambda line: -np.log(expit(signs * (line[0] * logits + line[1]))).mean(),
        x0=(1.0, 0.0),
        bounds=((0.05, 3), (-5, 5)),
    )
    return [round(float(value), 4) for value in fit.x]


def _rescored(records: Records, field: str, line: Sequence[float]) -> list[Record]:
    return [
        {**r, field: [{**x, "score": calibrate(x["score"], line)} for x in r[field]]}
        for r in records
    ]
