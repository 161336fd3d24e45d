"""The model that a run starts from."""

import copy
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..checkpoints import FOLDER, NAMES, adapter, resolve_model
from ..modeling_dtsa_coref import DtsaCorefModel
from ..records_dtsa_coref import SENTIMENTS, Record
from .data import choose_labels
from .settings import TrainingSettings

logger = logging.getLogger(__name__)


def build_model(settings: TrainingSettings, records: Sequence[Record]) -> DtsaCorefModel:
    """A new head on `encoder`, or the checkpoint `model`, adapted to the run's labels and head."""
    asked = {"head": settings.head, "coref_weight": settings.coref_weight}
    changes: dict[str, Any] = {key: value for key, value in asked.items() if value is not None}
    if settings.window_size:
        changes.update(window_size=settings.window_size, window_overlap=settings.window_size // 4)
    if settings.encoder:
        labels = choose_labels(records, settings.labels, SENTIMENTS)
        model = DtsaCorefModel.from_encoder(settings.encoder, sentiment_labels=labels, **changes)
    else:
        model = DtsaCorefModel.from_pretrained(
            resolve_model(settings.model or "small"), dtype=torch.float32
        )
        labels = choose_labels(records, settings.labels, model.config.sentiment_labels)
        model = _reshape(model, {**changes, "sentiment_labels": labels})
    if settings.coref_weight is not None and model.config.head != "dual_path":
        raise ValueError("--coref-weight belongs to the paper's model; add --head dual_path.")

    model.get_input_embeddings().requires_grad_(settings.train_embeddings)
    if settings.encoder_dropout is not None:
        for module in model.encoder.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = settings.encoder_dropout
    return model


def attach_lora(
    model: DtsaCorefModel, settings: TrainingSettings
) -> tuple[Any, dict[str, str] | None]:
    """peft's handle and, where the adapter can be stored alone, the encoder that it adapts."""
    if settings.encoder:
        encoder = {"name": settings.encoder, "fingerprint": adapter.fingerprint(model)}
        return adapter.add_lora(model, settings.lora_rank), encoder
    name = settings.model or "small"
    folder = FOLDER / name if name in NAMES else Path(name).expanduser()
    if adapter.rank_of(folder) == settings.lora_rank:
        return adapter.continue_lora(model, folder), adapter.encoder_of(folder)
    return adapter.add_lora(model, settings.lora_rank), None


def _reshape(model: DtsaCorefModel, changes: dict[str, Any]) -> DtsaCorefModel:
    """A model with changed settings and every weight that still fits them."""
    if all(getattr(model.config, key) == value for key, value in changes.items()):
        return model
    config = copy.deepcopy(model.config)
    config.update({**changes, "calibration": [1.0, 0.0], "min_score": 0.0})
    config.check()
    reshaped = DtsaCorefModel(config)
    reshaped.tokenizer = model.tokenizer
    old_labels, labels = model.config.sentiment_labels, config.sentiment_labels
    weights, same_head = reshaped.state_dict(), config.head == model.config.head
    for name, old in model.state_dict().items():
        if name not in weights or not (same_head or name.startswith("encoder.")):
            continue
        if not name.startswith(reshaped.head.label_layer, len("head.")):
            weights[name].copy_(old)
            continue
        # The last rows are the labels'; a label that stays keeps its row.
        weights[name][: -len(labels)] = old[: -len(old_labels)]
        for row, label in enumerate(labels, start=-len(labels)):
            if label in old_labels:
                weights[name][row] = old[old_labels.index(label) - len(old_labels)]
    logger.info("Training the %s head, with the labels %s.", config.head, ", ".join(labels))
    return reshaped
