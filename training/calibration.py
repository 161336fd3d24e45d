"""Makes a target's `score` the chance that it is exactly right, and measures how well."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ..decoding_dtsa_coref import calibrate
from ..metrics.cluster_f1.cluster_f1 import fold, score, targets_of
from ..records_dtsa_coref import Entity, derive_targets, keep_sure, score_of

Documents = Sequence[Sequence[Entity]]
FEWEST_TARGETS = 200


def mark_targets(predictions: Documents, references: Documents) -> tuple[np.ndarray, np.ndarray]:
    """The score of each predicted target, and whether it is strictly right."""
    scores: list[float] = []
    right: list[bool] = []
    for prediction, reference in zip(predictions, references, strict=True):
        expected = targets_of(reference)
        # As in the metric, a target that is found twice counts once: here, at its higher score.
        found = {
            (target["sentiment"], tuple(map(fold, target["path"]))): score_of(target)
            for target in sorted(derive_targets(prediction), key=score_of)
        }
        scores += found.values()
        right += [key in expected for key in found]
    return np.array(scores), np.array(right)


def calibration_error(scores: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error, over ten bins of equal width."""
    bins = np.minimum((scores * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, scores - right)).sum() / max(1, len(scores)))


def fit_scores(predictions: Documents, references: Documents) -> tuple[list[float], float] | None:
    """`calibration` and `min_score` for a config, from predictions with raw confidences.

    The limit maximises strict F1 plus half of flat F1: by strict F1 alone, a doubt about a root's
    name would hide the plainly judged things below it. There is no fit where targets are too few.
    """
    scores, right = mark_targets(predictions, references)
    if len(scores) < FEWEST_TARGETS or right.all() or not right.any():
        return None
    logits, signs = logit(scores.clip(1e-4, 1 - 1e-4)), np.where(right, 1, -1)
    fit = minimize(
        lambda line: -np.log(expit(signs * (line[0] * logits + line[1]))).mean(),
        x0=(1.0, 0.0),
        bounds=((0.05, 3), (-5, 5)),
    )
    calibration = [round(float(value), 4) for value in fit.x]
    rescored = [
        [{**entity, "score": calibrate(entity["score"], calibration)} for entity in entities]
        for entities in predictions
    ]

    def merit(limit: float) -> float:
        result = score(
            [keep_sure({"entities": entities}, limit)["entities"] for entities in rescored],
            references,
        )
        return result["strict_f1"] + result["flat_f1"] / 2

    return calibration, max((step / 20 for step in range(9)), key=merit)
