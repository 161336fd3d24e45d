"""One training run, from settings to a usable checkpoint."""

import dataclasses
import hashlib
import json
import logging
import math
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments, set_seed

from ..checkpoints import SUMMARY, adapter
from ..evaluation.calibration import UNCALIBRATED, fit_scores
from ..modeling_dtsa_coref import DtsaCorefModel
from ..pipeline_dtsa_coref import fastest_dtype
from ..records_dtsa_coref import Record
from . import run_folder
from .data import gather_records, report_unreachable, validation_configs
from .settings import TrainingSettings
from .starting_model import attach_lora, build_model
from .trainer import DtsaCorefTrainer

logger = logging.getLogger(__name__)


def train(settings: TrainingSettings, **arguments: Any) -> dict[str, Any]:
    """Train, and leave the best model in `settings.output_dir`. Returns the run's summary.

    ```python
    train(TrainingSettings(output_dir="runs/hotel", dataset=["hotel"]), num_train_epochs=3)
    ```

    `arguments` are those of `TrainingArguments`; each has a default that suits the model.
    """
    folder = Path(settings.output_dir)
    resume = arguments.pop("resume_from_checkpoint", None)
    records, validation = gather_records(settings)
    digest = _digest(settings, arguments, records)
    start = run_folder.find_start(folder, digest, resume, settings.overwrite)

    set_seed(arguments.get("seed", 42))
    model = build_model(settings, records + validation)
    args = _training_arguments(settings, arguments, model, records, bool(validation))
    if args.device.type == "cpu":
        # On CPUs, the backward pass of plain attention is faster than that of the fused kind.
        model.encoder.set_attn_implementation("eager")
    if settings.lora_rank:
        lora, encoder = attach_lora(model, settings)
    trainer = DtsaCorefTrainer(
        model,
        args,
        head_learning_rate=settings.head_learning_rate or (7e-4 if _is_new(settings) else 3e-4),
        batch_tokens=settings.batch_tokens,
        train_dataset=records,
        eval_dataset=validation or None,
    )
    trainer.accelerator.wait_for_everyone()
    if args.should_save:
        report_unreachable(records, trainer.processor)
        run_folder.begin(folder, digest, resuming=start is not None)
    if start:
        logger.info("Resuming from %s.", start)
    outcome = trainer.train(resume_from_checkpoint=start)

    summary: dict[str, Any] = {
        "started_from": _public_name(settings.encoder or settings.model or "small"),
        "datasets": settings.dataset,
        "own_files": len(settings.train_file),
        "train_records": len(records),
        "epochs": round(trainer.state.epoch or 0, 2),
        "steps": trainer.state.global_step,
        "learning_rate": args.learning_rate,
        "head_learning_rate": trainer.head_learning_rate,
        "lora_rank": settings.lora_rank,
        "seed": args.seed,
        "processes": args.world_size,
        "seconds": round(outcome.metrics["train_runtime"]),
        "resumed": start is not None,
    }
    if validation:
        calibrate_scores(trainer, model, validation)
        summary["validated_on"] = ", ".join(validation_configs(settings)) or None
        summary["validation"] = {k.removeprefix("eval_"): v for k, v in trainer.evaluate().items()}

    if args.should_save:
        run_folder.remove_model(folder)
        if settings.lora_rank:
            if encoder:
                adapter.save_adapter(model, lora, encoder, folder / run_folder.ADAPTER)
            lora.merge_and_unload()
        model.save_pretrained(folder)
        (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
        if not any(key.startswith("save_") for key in arguments):
            run_folder.remove_checkpoints(folder)
        (folder / run_folder.MARKER).unlink()
        logger.info("Saved the model in %s.", folder)
        if args.push_to_hub:
            trainer.push_to_hub()
    trainer.accelerator.wait_for_everyone()
    return summary


def _is_new(settings: TrainingSettings) -> bool:
    return bool(settings.encoder or settings.head)


def _public_name(model: str) -> str:
    """A Hub id as it is; a folder by its name alone, since the summary may be published."""
    return Path(model).resolve().name if Path(model).exists() else model


def _digest(settings: TrainingSettings, arguments: dict[str, Any], records: list[Record]) -> str:
    same_run = dataclasses.replace(settings, overwrite=False, output_dir="")
    described = json.dumps([vars(same_run), arguments, records], sort_keys=True, default=str)
    return hashlib.sha256(described.encode()).hexdigest()


def _training_arguments(
    settings: TrainingSettings,
    given: dict[str, Any],
    model: DtsaCorefModel,
    records: list[Record],
    has_validation: bool,
) -> TrainingArguments:
    """The user's arguments over our defaults."""
    device = None if given.get("use_cpu") else torch.accelerator.current_accelerator(True)
    is_narrow = model.config.encoder_config.hidden_size <= 384
    full_rate = (2.5e-4 if is_narrow else 5e-5) / (1 if _is_new(settings) else 2.5)
    # A new head needs about 1,500 steps, however few the records; a trained one, far fewer.
    steps_an_epoch = sum(len(record["text"]) for record in records) / 4 / settings.batch_tokens
    epochs = math.ceil((1500 if _is_new(settings) else 100) / max(1, steps_an_epoch))

    interval = given.get("save_steps") or given.get("eval_steps")
    asked = [given.get(key) for key in ("save_strategy", "eval_strategy")]
    strategy = next((s for s in asked if s not in (None, "no")), "steps" if interval else "epoch")
    arguments = {
        "output_dir": settings.output_dir,
        "learning_rate": 4e-4 if settings.lora_rank else full_rate,
        "num_train_epochs": min(30 if _is_new(settings) else 10, max(4, epochs)),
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
    keeps_best = all(arguments[f"{kind}_strategy"] != "no" for kind in ("save", "eval"))
    best = {"load_best_model_at_end": True, "metric_for_best_model": "overall_f1"}
    return TrainingArguments(**{**(best if keeps_best else {}), **arguments})


def calibrate_scores(
    trainer: DtsaCorefTrainer, model: DtsaCorefModel, validation: list[Record]
) -> None:
    """Fit the config's calibrations and default limits; what cannot be fitted stays as it was."""
    config = model.config
    inherited = {key: getattr(config, key) for key in UNCALIBRATED}
    config.update(UNCALIBRATED)
    fitted = fit_scores(trainer.find_labels(validation, min_score=0.0), validation)
    config.update({**inherited, **fitted})
    if "calibration" not in fitted:
        logger.info("Validation has too few targets to calibrate the scores on.")
