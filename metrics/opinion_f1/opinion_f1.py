"""Opinion F1 for `evaluate`. With `scoring.py` beside it, it needs nothing else of dtsa-coref."""

from collections.abc import Mapping
from typing import Any

import datasets
import evaluate

from .scoring import score

_DESCRIPTION = """\
Scores the opinions of reviews: the words that make each judgement, with its sentiment, the entity
that it judges and its topic. Within a review, opinions are matched one to one.
"""
_INPUTS = """
Args:
    predictions: for each review, its record: `entities` (`name`, `role`, `mentions`) and
        `opinions` (`start`, `end`, `text`, `entity`, `sentiment`, `topic`).
    references: the same. Those without `opinions` are left out.
Returns:
    opinion_f1, linked_f1, full_f1, exact_f1 and topic_f1, each from 0 to 1, each with its
    precision and recall (such as linked_precision), and all again with the prefix complaint_.
"""


_TEXT, _NUMBER = datasets.Value("string"), datasets.Value("int64")
_SPAN = {"start": _NUMBER, "end": _NUMBER, "text": _TEXT}
_OPINION = {**_SPAN, "entity": _NUMBER, "sentiment": _TEXT, "topic": _TEXT}
_RECORD = {
    "entities": datasets.List({"name": _TEXT, "role": _TEXT, "mentions": datasets.List(_SPAN)}),
    "opinions": datasets.List(_OPINION),
    "is_labelled": datasets.Value("bool"),
}


def _declared(record: Any) -> dict[str, Any]:
    """Only the declared keys: `evaluate` refuses others, and takes no null for a list."""
    if not isinstance(record, Mapping):
        raise ValueError(
            "Each review must be a whole record, with its entities and opinions; "
            f"got {type(record).__name__}."
        )
    entities = [
        {
            "name": entity["name"],
            "role": entity.get("role"),
            "mentions": [{key: m[key] for key in _SPAN} for m in entity.get("mentions") or ()],
        }
        for entity in record.get("entities") or ()
    ]
    opinions = [{key: o.get(key) for key in _OPINION} for o in record.get("opinions") or ()]
    is_labelled = record.get("opinions") is not None
    return {"entities": entities, "opinions": opinions, "is_labelled": is_labelled}


class OpinionF1(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation="",
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": _RECORD, "references": _RECORD}),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add one review."""
        self.add_batch(
            predictions=[kwargs.get("predictions", prediction)],
            references=[kwargs.get("references", reference)],
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add several reviews."""
        ours, theirs = (
            [_declared(record) for record in side] for side in (predictions, references)
        )
        if len(ours) != len(theirs):
            raise ValueError(f"There are {len(ours)} predictions but {len(theirs)} references.")
        # `evaluate` refuses an empty batch; a review that is not labelled counts for nothing.
        nothing = [_declared({})]
        super().add_batch(predictions=ours or nothing, references=theirs or nothing, **kwargs)

    def _compute(self, *, predictions: Any = None, references: Any = None) -> dict[str, float]:
        return score(predictions, [row if row["is_labelled"] else {} for row in references])
