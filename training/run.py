"""One training run, from settings to a usable checkpoint."""

import dataclasses
import hashlib
import json
import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from transformers import set_seed

from ..checkpoints import SUMMARY, adapter
from ..evaluation.analysis import score_records
from ..evaluation.calibration import UNCALIBRATED, fit_scores
from ..modeling_dtsa_coref import DtsaCorefModel
from ..records_dtsa_coref import Record
from . import run_folder
from .data import gather_records, report_unreachable, validation_configs
from .defaults import training_arguments
from .settings import TrainingSettings
from .starting_model import attach_lora, build_model, frozen_in_bfloat16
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
    lora, encoder = attach_lora(model, settings) if settings.lora_rank else (None, None)
    args = training_arguments(
        model, records, bool(validation), settings.batch_tokens, output_dir=str(folder), **arguments
    )
    _check_metric(args.metric_for_best_model, validation)
    if args.device.type == "cpu":
        # On CPUs, the backward pass of plain attention is faster than that of the fused kind.
        model.encoder.set_attn_implementation("eager")
    trainer = DtsaCorefTrainer(
        model,
        args,
        head_learning_rate=settings.head_learning_rate,
        train_embeddings=settings.train_embeddings,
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
    with frozen_in_bfloat16(model) if lora and args.bf16 else nullcontext():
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
        summary["validated_on"] = ", ".join(validation_configs(settings)) or None
        summary["validation"] = calibrate_and_score(trainer, model, validation)

    if args.should_save:
        _save(folder, model, lora, encoder, summary)
        if not any(key.startswith("save_") for key in arguments):
            run_folder.remove_checkpoints(folder)
        (folder / run_folder.MARKER).unlink()
        logger.info("Saved the model in %s.", folder)
        if args.push_to_hub:
            trainer.push_to_hub()
    trainer.accelerator.wait_for_everyone()
    return summary


def _save(folder: Path, model: DtsaCorefModel, lora: Any, encoder: Any, summary: Any) -> None:
    """Write the model whole beside an earlier one, which only then gives way."""
    with run_folder.replacing_model(folder) as scratch:
        if encoder:
            adapter.save_adapter(model, lora, encoder, scratch / run_folder.ADAPTER)
        if lora:
            lora.merge_and_unload()
        model.save_pretrained(scratch)
        (scratch / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")


def _check_metric(name: str | None, validation: list[Record]) -> None:
    """Refuse now a metric that the first evaluation would not have."""
    labelled = [record for record in validation if record.get("opinions") is not None][:1]
    known = ["loss", "overall_f1", *score_records(labelled, labelled)]
    if name and name.removeprefix("eval_") not in known:
        raise ValueError(f"--metric-for-best-model is {name}; choose one of {', '.join(known)}.")


def _public_name(model: str) -> str:
    """A Hub id as it is; a folder by its name alone, since the summary may be published."""
    return Path(model).resolve().name if Path(model).exists() else model


def _digest(settings: TrainingSettings, arguments: dict[str, Any], records: list[Record]) -> str:
    same_run = dataclasses.replace(settings, overwrite=False, output_dir="")
    described = json.dumps([vars(same_run), arguments, records], sort_keys=True, default=str)
    return hashlib.sha256(described.encode()).hexdigest()


def calibrate_and_score(
    trainer: DtsaCorefTrainer, model: DtsaCorefModel, validation: list[Record]
) -> dict[str, float]:
    """Fit the config's calibrations and default limits, and return the scores under them.

    What cannot be fitted stays as it was.
    """
    config = model.config
    inherited = {key: getattr(config, key) for key in UNCALIBRATED}
    config.update(UNCALIBRATED)
    fitted = fit_scores(trainer.find_labels(validation, min_score=0.0), validation)
    config.update({**inherited, **fitted})
    if "calibration" not in fitted:
        logger.info("Validation has too few targets to calibrate the scores on.")
    return {k.removeprefix("eval_"): v for k, v in trainer.evaluate(validation).items()}
