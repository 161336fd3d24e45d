"""A model's card, from its config and from the summary that its training left."""

from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

MEASURES = {
    "strict_f1": "Strict F1",
    "f1": "Cluster F1",
    "flat_f1": "Flat F1",
    "conll_f1": "CoNLL F1",
}
_REAL_DATA = (
    "The `real_*` reviews are by real customers, collected by Inside Airbnb, McAuley et al., OATS, "
    "SemEval-2016, SubjQA and Nick Brooks. They stay under their publishers' terms, and several "
    "sources state no licence, so check those before commercial use. No review is part of this "
    "repository."
)


def model_card(repo_id: str, config: Any, summary: Mapping[str, Any]) -> ModelCard:
    """Every figure in it is one that `summary` records."""
    scores = {split: summary[split] for split in ("test", "validation") if split in summary}
    results = [
        EvalResult(
            task_type="token-classification",
            task_name="Document-level target sentiment analysis",
            dataset_type="dtsa_coref" if summary.get("validated_on") else "private",
            dataset_name=summary.get("validated_on") or "the trainer's own records",
            dataset_config=summary.get("validated_on"),
            dataset_split=split,
            metric_type=key,
            metric_name=name,
            metric_value=round(100 * values[key], 1),
        )
        for split, values in scores.items()
        for key, name in MEASURES.items()
    ]
    data = ModelCardData(
        language="en",
        library_name="transformers",
        license=summary.get("license"),
        tags=["dtsa-coref", "aspect-based-sentiment-analysis", "coreference-resolution"],
        model_name=repo_id.rpartition("/")[2],
        eval_results=results or None,
    )
    figures = "This model has not been scored."
    if scores:
        rows = [
            f"| {split} | " + " | ".join(f"{100 * values[key]:.1f}" for key in MEASURES) + " |"
            for split, values in scores.items()
        ]
        corpus = summary.get("validated_on") or "Own records"
        header = f"| {corpus} | {' | '.join(MEASURES.values())} |\n|{'---|' * 5}"
        figures = "\n".join([header, *rows])
        figures += "\n\nThe model and its scores were tuned on the validation split."
    text = Template(
        Path(__file__).with_name("model_card.md").read_text(encoding="utf-8")
    ).substitute(
        repo_id=repo_id,
        encoder=config.encoder_config.model_type,
        head=config.head,
        labels=", ".join(config.sentiment_labels),
        figures=figures,
        training=_describe_training(summary),
    )
    return ModelCard(f"---\n{data.to_yaml()}\n---\n{text}")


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
    is_ours = summary["started_from"] in ("small", "base")
    if summary["datasets"] or is_ours:
        paragraphs.append(
            "All labels of the `dtsa_coref` dataset, on which the bundled models were trained, are "
            "model-labelled, and the texts of its configs without `real_` are model-written."
        )
    if is_ours or any(name.startswith("real_") for name in summary["datasets"]):
        paragraphs.append(_REAL_DATA)
    return "\n\n".join(filter(None, paragraphs))
