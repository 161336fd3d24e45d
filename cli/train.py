"""Train or fine-tune a model."""

import argparse
from typing import Any

from .options import add_data_dir, from_flags, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Every flag of transformers' TrainingArguments works too, such as --learning-rate, "
        "--num-train-epochs, --max-steps, --bf16, --seed, --resume-from-checkpoint, --push-to-hub."
    )
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--output-dir", "--output_dir", required=True, help="where the model is left")
    add("--overwrite", action="store_true", help="replace an earlier run in that folder")
    add("--dataset", **several, metavar="CONFIG", help="configs of the dtsa_coref dataset")
    add("--train-file", **several, metavar="FILE", help="records, as JSON Lines or Parquet")
    add("--validation-file", **several, metavar="FILE", help="records to choose the best model by")
    add("--validation-dataset", **several, metavar="CONFIG", help="or these validation splits")
    add(
        "--no-hold-out",
        dest="hold_out",
        action="store_false",
        help="with no validation records, train on all and keep the last model",
    )
    add_data_dir(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--model", help="fine-tune small (the default), base, a folder or a Hub id")
    start.add_argument("--encoder", help="train a new head on this encoder")
    add("--head", choices=("entity", "dual_path"), help="dual_path is the paper's model")
    add("--coref-weight", type=float, help="the paper's alpha; 0 gives Seq2Struct*")
    add("--labels", **several, metavar="LABEL", help="your own sentiment labels")
    add("--topics", **several, metavar="TOPIC", help="your own topics of opinions")
    add("--window-size", type=positive, help="tokens in one encoder pass")
    add("--lora-rank", type=positive, help="train a LoRA adapter, not the whole encoder")
    add("--head-learning-rate", type=float, help="--learning-rate is the encoder's")
    add("--encoder-dropout", type=float, help="0 makes training faster on a CPU")
    add("--train-embeddings", action="store_true", help="do not freeze the word embeddings")
    add("--batch-tokens", type=positive, help="tokens in a batch, on each device (768)")


def run(args: argparse.Namespace) -> None:
    from ..training.settings import TrainingSettings

    settings = from_flags(TrainingSettings, args)

    from ..registration import register_model
    from ..training.run import train

    register_model()
    train(settings, **_trainer_arguments(args.trainer_flags))


def _trainer_arguments(flags: list[str]) -> dict[str, Any]:
    """Only the `TrainingArguments` that were given, so that the others take our defaults."""
    from transformers import HfArgumentParser, TrainingArguments

    parser = HfArgumentParser(TrainingArguments, prog="dtsa-coref train", usage=argparse.SUPPRESS)  # type: ignore[arg-type]
    for action in parser._actions:
        action.default = argparse.SUPPRESS
        if action.dest == "resume_from_checkpoint":
            action.nargs, action.const = "?", True
    given = vars(parser.parse_args(flags))
    if str(given.get("resume_from_checkpoint")).lower() in ("true", "latest"):
        given["resume_from_checkpoint"] = True
    return given
