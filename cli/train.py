"""Train or fine-tune a model."""

import argparse
from dataclasses import fields
from typing import Any

from ..training.settings import TrainingSettings
from .options import from_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Every flag of transformers' TrainingArguments works too, such as --learning-rate, "
        "--num-train-epochs, --max-steps, --bf16, --seed, --resume-from-checkpoint, --push-to-hub."
    )
    for setting in fields(TrainingSettings):
        options = dict(setting.metadata)
        flags = options.pop("flags", [f"--{setting.name.replace('_', '-')}"])
        parser.add_argument(*flags, dest=setting.name, **options)
    parser.add_argument(
        "--resume-from-checkpoint",
        "--resume_from_checkpoint",
        nargs="?",
        const="latest",
        metavar="FOLDER",
        help="go on from this checkpoint, or from the latest",
    )


def run(args: argparse.Namespace) -> None:
    settings = from_flags(TrainingSettings, args)

    from ..registration import register_model
    from ..training.run import train

    register_model()
    arguments = _trainer_arguments(args.trainer_flags)
    if start := args.resume_from_checkpoint:
        arguments["resume_from_checkpoint"] = start.lower() in ("true", "latest") or start
    train(settings, **arguments)


def _trainer_arguments(flags: list[str]) -> dict[str, Any]:
    """Only the `TrainingArguments` that were given, so that the others take our defaults."""
    from transformers import HfArgumentParser, TrainingArguments

    parser = HfArgumentParser(TrainingArguments, prog="dtsa-coref train", usage=argparse.SUPPRESS)  # type: ignore[arg-type]
    # argparse sets no default where the namespace already has a value.
    unset = argparse.Namespace(**dict.fromkeys(vars(parser.parse_args([])), argparse.SUPPRESS))
    given = vars(parser.parse_args(flags, unset))
    return {name: value for name, value in given.items() if value is not argparse.SUPPRESS}
