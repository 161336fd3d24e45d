"""What to train, on what. The Trainer's own arguments are given beside these."""

from dataclasses import MISSING, dataclass, field
from typing import Any

BATCH_TOKENS = 768
# Settings that are counts, and the least that each may be.
_LEAST = {"window_size": 1, "head_size": 1, "lora_rank": 0, "lora_from_layer": 0, "batch_tokens": 1}


def _flag(default: Any, help: str, **options: Any) -> Any:
    """A setting that is also a flag. `options` are argparse's, and `flags` its other names."""
    is_list = default == [] or options.pop("several", False)
    metadata = {"help": help, **({"nargs": "+", "action": "extend"} if is_list else {}), **options}
    if default == []:
        return field(default_factory=list, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass
class TrainingSettings:
    """Each field is the `dtsa-coref train` flag of the same name; see docs/training.md."""

    output_dir: str = _flag(
        MISSING, "where the model is left", required=True, flags=("--output-dir", "--output_dir")
    )
    dataset: list[str] = _flag([], "configs of the dtsa_coref dataset", metavar="CONFIG")
    train_file: list[str] = _flag([], "records, as JSON Lines or Parquet", metavar="FILE")
    validation_file: list[str] = _flag([], "records to choose the best model by", metavar="FILE")
    validation_dataset: list[str] = _flag([], "or these validation splits", metavar="CONFIG")
    hold_out: bool = _flag(
        True,
        "with no validation records, train on all and keep the last model",
        action="store_false",
        flags=("--no-hold-out",),
    )
    data_dir: str | None = _flag(None, "a folder with the real configs' source files")
    encoder: str | None = _flag(None, "train a new head on this encoder")
    model: str | None = _flag(None, "fine-tune a bundled model (small), a folder or a Hub id")
    head: str | None = _flag(None, "dual_path is the paper's", choices=("entity", "dual_path"))
    coref_weight: float | None = _flag(None, "the paper's alpha; 0 gives Seq2Struct*", type=float)
    labels: list[str] | None = _flag(None, "your own sentiments", several=True, metavar="LABEL")
    topics: list[str] | None = _flag(None, "your own topics", several=True, metavar="TOPIC")
    window_size: int | None = _flag(None, "tokens in one encoder pass", type=int)
    lora_rank: int = _flag(0, "train a LoRA adapter, not the whole encoder", type=int)
    head_learning_rate: float | None = _flag(None, "--learning-rate is the encoder's", type=float)
    encoder_dropout: float | None = _flag(None, "0 makes training faster on a CPU", type=float)
    train_embeddings: bool = _flag(False, "do not freeze the word embeddings", action="store_true")
    batch_tokens: int = _flag(BATCH_TOKENS, "tokens in a batch, on each device (768)", type=int)
    overwrite: bool = _flag(False, "replace an earlier run in that folder", action="store_true")
    head_size: int | None = _flag(None, "width of a new head (half the encoder's)", type=int)
    lora_from_layer: int = _flag(0, "leave the lowest N layers alone", type=int, metavar="N")

    def __post_init__(self) -> None:
        if not self.dataset and not self.train_file:
            raise ValueError("Nothing to train on. Give --dataset or --train-file.")
        if self.encoder and self.model:
            raise ValueError("Start from --encoder or from --model, not from both.")
        if self.lora_rank and self.train_embeddings:
            raise ValueError("--lora-rank leaves the encoder as it is; drop --train-embeddings.")
        if self.head_size and not self.encoder:
            raise ValueError("A trained head keeps its size; --head-size needs --encoder.")
        if self.lora_from_layer and not self.lora_rank:
            raise ValueError("--lora-from-layer needs --lora-rank.")
        if self.head_size and self.head_size % 4:
            raise ValueError(f"--head-size is {self.head_size}; it must be a multiple of 4.")
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"--{name.replace('_', '-')} is {value}; the least is {least}.")
