"""The defaults of a run, which the command and the Trainer share."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from transformers import TrainingArguments

from ..pipeline_dtsa_coref import fastest_dtype
from ..records_dtsa_coref import Record
from .settings import BATCH_TOKENS


def head_learning_rate(model: Any) -> float:
    return 7e-4 if model.has_new_layers else 3e-4


def training_arguments(
    model: Any,
    records: Sequence[Record],
    has_validation: bool = False,
    batch_tokens: int = BATCH_TOKENS,
    **given: Any,
) -> TrainingArguments:
    """`TrainingArguments` with the `given` values, and defaults that suit the model and records.

    ```python
    args = training_arguments(model, train, has_validation=True, output_dir="runs/own")
    ```
    """
    device = None if given.get("use_cpu") else torch.accelerator.current_accelerator(True)
    is_new, is_narrow = model.has_new_layers, model.config.encoder_config.hidden_size <= 384
    has_lora = any("lora_" in name for name, _ in model.named_parameters())
    full_rate = (2.5e-4 if is_narrow else 5e-5) / (1 if is_new else 2.5)
    # A new head needs about 1,500 steps, however few the records; a trained one, far fewer.
    steps_an_epoch = sum(len(record["text"]) for record in records) / 4 / batch_tokens
    epochs = math.ceil((1500 if is_new else 100) / max(1, steps_an_epoch))

    interval = given.get("save_steps") or given.get("eval_steps")
    asked = [given.get(key) for key in ("save_strategy", "eval_strategy")]
    strategy = next((s for s in asked if s in ("steps", "epoch")), "steps" if interval else "epoch")
    arguments = {
        "learning_rate": 4e-4 if has_lora else full_rate,
        "num_train_epochs": min(30 if is_new else 10, max(4, epochs)),
        "warmup_steps": 0.06,
        "weight_decay": 0.01,
        "per_device_train_batch_size": 32,
        "use_cpu": device is None,
        "bf16": not given.get("fp16")
        and fastest_dtype(device or torch.device("cpu")) == torch.bfloat16,
        "save_strategy": strategy,
        "eval_strategy": strategy if has_validation else "no",
        "save_steps": interval or 500,
        "eval_steps": interval or 500,
        "save_total_limit": 2,
        "logging_steps": 100,
        "report_to": "none",
        "ddp_find_unused_parameters": False,
        **given,
    }
    if arguments["save_strategy"] == "best" and arguments["eval_strategy"] == "no":
        raise ValueError("--save-strategy best needs validation records, to know which is best.")
    keeps_best = all(arguments[f"{kind}_strategy"] != "no" for kind in ("save", "eval"))
    best = {"load_best_model_at_end": True, "metric_for_best_model": "overall_f1"}
    return TrainingArguments(**{**(best if keeps_best else {}), **arguments})
