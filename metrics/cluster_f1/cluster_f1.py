"""Cluster F1 for `evaluate`. With `scoring.py` beside it, it needs nothing else of dtsa-coref."""

from collections.abc import Mapping
from typing import Any

import datasets
import evaluate

from .scoring import score

_DESCRIPTION = """\
Scores document-level target sentiment analysis. A target is the path of names down to a judged
entity, with its sentiment. The strict scores compare names; the cluster scores also accept any
other mention of the same entity. Coreference is scored with MUC, B-cubed and CEAF-e.
"""
_INPUTS = """
Args:
    predictions: for each document, its entities: `name`, `sentiment` (or None), `parent` (an
        index, or None) and `mentions` (`start`, `end`, `text`). Other keys are ignored.
    references: the same, for the reference.
Returns:
    precision, recall, f1, strict_precision, strict_recall, strict_f1, predicted_cluster_f1,
    flat_f1, mention_f1, muc_f1, b3_f1, ceafe_f1 and conll_f1, each from 0 to 1.
"""
_CITATION = """\
@inproceedings{cai2024joint,
  title = {A Joint Coreference-Aware Approach to Document-Level Target Sentiment Analysis},
  author = {Cai, Hongjie and Ma, Heqing and Yu, Jianfei and Xia, Rui},
  year = {2024}
}
"""


def _declared(entities: Any) -> list[dict[str, Any]]:
    """Only the declared keys: `evaluate` refuses others, such as `score`."""
    if entities is None or isinstance(entities, str | Mapping):
        raise ValueError(
            "Each document must be a list of entities, such as record['entities']; "
            f"got {type(entities).__name__}."
        )
    return [
        {
            "name": entity["name"],
            "sentiment": entity.get("sentiment"),
            "parent": entity.get("parent"),
            "mentions": [
                {"start": m["start"], "end": m["end"], "text": m["text"]}
                for m in entity.get("mentions") or ()
            ],
        }
        for entity in entities
    ]


class ClusterF1(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        text, number = datasets.Value("string"), datasets.Value("int64")
        mention = {"start": number, "end": number, "text": text}
        entities = datasets.List(
            {"name": text, "sentiment": text, "parent": number, "mentions": datasets.List(mention)}
        )
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation=_CITATION,
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": entities, "references": entities}),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add one document."""
        self.add_batch(
            predictions=[kwargs.get("predictions", prediction)],
            references=[kwargs.get("references", reference)],
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add several documents."""
        ours, theirs = ([_declared(d) for d in side] for side in (predictions, references))
        if len(ours) != len(theirs):
            raise ValueError(f"There are {len(ours)} predictions but {len(theirs)} references.")
        # `evaluate` refuses an empty batch; an empty document counts for nothing.
        super().add_batch(predictions=ours or [[]], references=theirs or [[]], **kwargs)

    def _compute(self, *, predictions: Any = None, references: Any = None) -> dict[str, float]:
        return score(predictions, references)
