"""A model's card, from its config and from the summary that its training left."""

from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..checkpoints import NAMES

TARGET_MEASURES = {
    "strict_f1": "Strict F1",
    "f1": "Cluster F1",
    "flat_f1": "Flat F1",
    "conll_f1": "CoNLL F1",
}
OPINION_MEASURES = {
    "opinion_f1": "Opinion F1",
    "linked_f1": "Linked F1",
    "complaint_linked_f1": "Linked F1 of complaints",
}
TOPIC_MEASURES = {"full_f1": "Full F1", "topic_f1": "Topic F1"}
_REAL_DATA = (
    "The `real_*` reviews are by real customers, collected by Inside Airbnb, McAuley et al., OATS, "
    "SemEval-2016, SubjQA, Nick Brooks and others; dataset_scripts/real/sources.json of dtsa-coref "
    "credits each source. They stay under their publishers' terms, and several sources state no "
    "licence, so check those before commercial use. No review is part of this repository."
)


def model_card(repo_id: str, config: Any, summary: Mapping[str, Any]) -> ModelCard:
    """Every figure in it is one that `summary` records."""
    results = _results(config, summary)
    tags = ["dtsa-coref", "aspect-based-sentiment-analysis", "coreference-resolution"]
    data = ModelCardData(
        language=config.languages,
        library_name="transformers",
        license=summary.get("license"),
        tags=[*tags, "opinion-mining"] if config.finds_opinions else tags,
        model_name=repo_id.rpartition("/")[2],
        eval_results=results or None,
    )
    languages = "It answers in any language; trust it only in those that it was trained on."
    if config.languages:
        languages = f"It reads reviews in these languages only: {', '.join(config.languages)}."
    unnamed = "A thing that the review never names, even by a pronoun, is not found."
    if config.finds_opinions:
        unnamed += " An opinion on such a thing is given to the reviewed item."
    fields = ["targets", "opinions"] if config.finds_opinions else ["targets"]
    text = Template(
        Path(__file__).with_name("model_card.md").read_text(encoding="utf-8")
    ).substitute(
        repo_id=repo_id,
        encoder=config.encoder_config.model_type,
        head=config.head,
        labels=", ".join(config.sentiment_labels),
        layers=_describe_layers(config),
        fields=", ".join(f'record["{field}"]' for field in fields),
        figures=_describe_figures(results),
        training=_describe_training(summary),
        languages=languages,
        unnamed=unnamed,
    )
    return ModelCard(f"---\n{data.to_yaml()}\n---\n{text}")


def _describe_layers(config: Any) -> str:
    opinions = "It gives no opinions or topics."
    if config.finds_opinions:
        opinions = (
            "It also finds **opinions**: the words of each judgement, such as `sticks`, with their "
            "sentiment, the thing that they judge and a score."
        )
    if config.topic_labels:
        opinions += f" Each has one of these **topics**: {', '.join(config.topic_labels)}."
    if not config.finds_roles:
        return opinions
    return (
        f"{opinions}\n\nEach thing at the top of the tree has a **role**: `item` (what is "
        "reviewed), `part` (of an item that is never mentioned) or `other` (such as a rival)."
    )


def _results(config: Any, summary: Mapping[str, Any]) -> list[EvalResult]:
    """The recorded scores, for the layers that the model has."""
    measures = {
        **TARGET_MEASURES,
        **(OPINION_MEASURES if config.finds_opinions else {}),
        **(TOPIC_MEASURES if config.topic_labels else {}),
    }
    corpus = summary.get("validated_on")
    return [
        EvalResult(
            task_type="token-classification",
            task_name="Document-level target sentiment analysis",
            dataset_type="dtsa_coref" if corpus else "private",
            dataset_name=corpus or "the trainer's own records",
            # Several configs together are no config of the dataset.
            dataset_config=corpus if corpus and "," not in corpus else None,
            dataset_split=split,
            metric_type=key,
            metric_name=name,
            metric_value=round(100 * summary[split][key], 1),
        )
        for split in ("test", "validation")
        for key, name in measures.items()
        if key in summary.get(split, ())
    ]


def _describe_figures(results: list[EvalResult]) -> str:
    if not results:
        return "This model has not been scored."
    splits = list(dict.fromkeys(str(result.dataset_split) for result in results))
    cells: dict[str, dict[Any, str]] = {}
    for result in results:
        row = cells.setdefault(f"{result.metric_name} (`{result.metric_type}`)", {})
        row[result.dataset_split] = f"{result.metric_value:.1f}"
    rows = [
        ["Measure", *splits],
        ["---"] * (1 + len(splits)),
        *([name, *(row.get(split, "") for split in splits)] for name, row in cells.items()),
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return (
        f"Scored on {results[0].dataset_name}. The model and its scores were tuned on the "
        f"validation split.\n\n{table}"
    )


def _describe_training(summary: Mapping[str, Any]) -> str:
    if not summary:
        return "No record of this model's training was saved with it."
    sources = [f"`{name}`" for name in dict.fromkeys(summary["datasets"])]
    if summary["own_files"]:
        sources.append(summary.get("own_files_are", "the trainer's own records"))
    method = f"LoRA of rank {summary['lora_rank']}" if summary["lora_rank"] else "full fine-tuning"
    paragraphs = [
        f"Trained from `{summary['started_from']}` by {method}, on {summary['train_records']:,} "
        f"reviews: {', '.join(sources)}. Epochs: {summary['epochs']:g}, in "
        f"{summary['steps']:,} steps of AdamW, at {summary['learning_rate']:g} for the encoder and "
        f"{summary['head_learning_rate']:g} for the head; seed {summary['seed']}.",
        summary.get("recipe"),
    ]
    is_ours = summary["started_from"] in NAMES
    if summary["datasets"] or is_ours:
        paragraphs.append(
            "All labels of the `dtsa_coref` dataset, on which the bundled models were trained, are "
            "model-labelled, and the texts of its configs without `real_` are model-written."
        )
    if is_ours or any(name.startswith("real_") for name in summary["datasets"]):
        paragraphs.append(_REAL_DATA)
    return "\n\n".join(filter(None, paragraphs))
