"""The model that a run starts from."""

import copy
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from peft.helpers import disable_input_dtype_casting

from ..checkpoints import FOLDER, NAMES, adapter, resolve_model
from ..configuration_dtsa_coref import DtsaCorefConfig
from ..evaluation.calibration import UNCALIBRATED
from ..modeling_dtsa_coref import DtsaCorefModel
from ..records_dtsa_coref import ANY_PRONOUNS, SENTIMENTS, TOPICS, Record
from ..spelling_dtsa_coref import TextRules
from .data import choose_labels, choose_topics, topics_in
from .settings import TrainingSettings

logger = logging.getLogger(__name__)


def build_model(settings: TrainingSettings, records: Sequence[Record]) -> DtsaCorefModel:
    """A new head on `encoder`, or the checkpoint `model`, adapted to the run's labels and head."""
    asked = {key: getattr(settings, key) for key in ("head", "head_size", "coref_weight")}
    changes: dict[str, Any] = {key: value for key, value in asked.items() if value is not None}
    if settings.window_size:
        changes.update(window_size=settings.window_size, window_overlap=settings.window_size // 4)
    if settings.encoder:
        layers = _layers(settings, records, None)
        model = DtsaCorefModel.from_encoder(settings.encoder, **layers, **changes)
    else:
        model = DtsaCorefModel.from_pretrained(
            resolve_model(settings.model or "small"), dtype=torch.float32
        )
        changes.update(_layers(settings, records, model.config))
        if changes["finds_opinions"] and not model.config.finds_opinions:
            # Its rules may be from before emoji and line breaks, which opinions need.
            changes["text_rules"] = asdict(TextRules.for_tokenizer(model.tokenizer))
        model = _reshape(model, changes)
    if any(record.get("language") not in (None, "en") for record in records if record["entities"]):
        pronouns = sorted(ANY_PRONOUNS.union(model.config.rules.pronouns))
        model.config.text_rules = {**asdict(model.config.rules), "pronouns": pronouns}
    if settings.coref_weight is not None and model.config.head != "dual_path":
        raise ValueError("--coref-weight belongs to the paper's model; add --head dual_path.")

    if settings.encoder_dropout is not None:
        for module in model.encoder.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = settings.encoder_dropout
    return model


def attach_lora(
    model: DtsaCorefModel, settings: TrainingSettings
) -> tuple[Any, dict[str, str] | None]:
    """peft's handle and, where the adapter can be stored alone, the encoder that it adapts."""
    shape = (settings.lora_rank, settings.lora_from_layer)
    if settings.encoder:
        encoder = {"name": settings.encoder, "fingerprint": adapter.fingerprint(model)}
        return adapter.add_lora(model, *shape), encoder
    name = settings.model or "small"
    folder = FOLDER / name if name in NAMES else Path(name).expanduser()
    if adapter.rank_of(folder) == settings.lora_rank:
        if settings.lora_from_layer:
            raise ValueError(f"The adapter of {name} keeps its layers; drop --lora-from-layer.")
        return adapter.continue_lora(model, folder), adapter.encoder_of(folder)
    return adapter.add_lora(model, *shape), None


@contextmanager
def frozen_in_bfloat16(model: DtsaCorefModel) -> Iterator[None]:
    """Cast an adapted encoder's frozen matrices once, where autocast would at every step."""
    matrices = [m.weight for m in model.encoder.modules() if isinstance(m, torch.nn.Linear)]
    exact = {weight: weight.data for weight in matrices if not weight.requires_grad}
    for weight, values in exact.items():
        weight.data = values.bfloat16()
    try:
        with disable_input_dtype_casting(model.encoder):
            yield
    finally:
        for weight, values in exact.items():
            weight.data = values


def _layers(
    settings: TrainingSettings, records: Sequence[Record], start: DtsaCorefConfig | None
) -> dict[str, Any]:
    """The config's labels and layers: those of the `start`, and those that the records label."""
    is_entity_head = (settings.head or (start.head if start else "entity")) == "entity"
    has_opinions = any(record.get("opinions") for record in records)
    has_roles = any(entity.get("role") for record in records for entity in record["entities"])
    # Triplet data has "no entity" beside named things, where a model with roles would say "item".
    keeps_roles = bool(start and start.finds_roles) and not any(
        opinion["entity"] is None
        for record in records
        if record["entities"] and "hierarchy" in (record.get("unlabelled") or ())
        for opinion in record.get("opinions") or ()
    )
    finds_opinions = is_entity_head and (has_opinions or bool(start and start.finds_opinions))
    if settings.topics and not (finds_opinions and topics_in(records)):
        raise ValueError("--topics needs the entity head, and records whose opinions have topics.")
    known = (start.topic_labels if start else ()) or (TOPICS if topics_in(records) else ())
    return {
        "sentiment_labels": choose_labels(
            records, settings.labels, start.sentiment_labels if start else SENTIMENTS
        ),
        "finds_opinions": finds_opinions,
        "finds_roles": is_entity_head and (has_roles or keeps_roles),
        "topic_labels": choose_topics(records, settings.topics, known) if finds_opinions else [],
    }


def _reshape(model: DtsaCorefModel, changes: dict[str, Any]) -> DtsaCorefModel:
    """A model with changed settings and every weight that still fits them."""
    if all(getattr(model.config, key) == value for key, value in changes.items()):
        return model
    config = copy.deepcopy(model.config)
    config.update({**changes, **UNCALIBRATED, "min_score": 0.0})
    config.check()
    reshaped = DtsaCorefModel(config)
    reshaped.tokenizer = model.tokenizer
    weights, same_head = reshaped.state_dict(), config.head == model.config.head
    reshaped.has_new_layers = not (same_head and weights.keys() <= model.state_dict().keys())
    layers = {f"head.{layer}": key for layer, key in reshaped.head.label_layers.items()}
    for name, old in model.state_dict().items():
        if name not in weights or not (same_head or name.startswith("encoder.")):
            continue
        key = layers.get(name.rpartition(".")[0])
        if key is None:
            weights[name].copy_(old)
            continue
        # The last rows are the labels'; a label that stays keeps its row.
        old_labels, labels = getattr(model.config, key), getattr(config, key)
        weights[name][: -len(labels)] = old[: -len(old_labels)]
        for row, label in enumerate(labels, start=-len(labels)):
            if label in old_labels:
                weights[name][row] = old[old_labels.index(label) - len(old_labels)]
    logger.info(
        "Training the %s head, with the labels %s.", config.head, ", ".join(config.sentiment_labels)
    )
    return reshaped
