"""What to train, on what. The Trainer's own arguments are given beside these."""

from dataclasses import dataclass, field

BATCH_TOKENS = 768


@dataclass
class TrainingSettings:
    """Each field is the `dtsa-coref train` flag of the same name; see docs/training.md."""

    output_dir: str
    dataset: list[str] = field(default_factory=list)
    train_file: list[str] = field(default_factory=list)
    validation_file: list[str] = field(default_factory=list)
    validation_dataset: list[str] = field(default_factory=list)
    hold_out: bool = True
    data_dir: str | None = None
    encoder: str | None = None
    model: str | None = None
    head: str | None = None
    coref_weight: float | None = None
    labels: list[str] | None = None
    topics: list[str] | None = None
    window_size: int | None = None
    lora_rank: int = 0
    head_learning_rate: float | None = None
    encoder_dropout: float | None = None
    train_embeddings: bool = False
    batch_tokens: int = BATCH_TOKENS
    overwrite: bool = False

    def __post_init__(self) -> None:
        if not self.dataset and not self.train_file:
            raise ValueError("Nothing to train on. Give --dataset or --train-file.")
        if self.encoder and self.model:
            raise ValueError("Start from --encoder or from --model, not from both.")
        if self.lora_rank and self.train_embeddings:
            raise ValueError("--lora-rank leaves the encoder as it is; drop --train-embeddings.")
        if self.lora_rank < 0 or self.batch_tokens < 1:
            raise ValueError(
                "--lora-rank must not be negative, and --batch-tokens must be positive."
            )
