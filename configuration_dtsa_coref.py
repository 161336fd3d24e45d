"""Configuration of a dtsa-coref model."""

from dataclasses import asdict
from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from .records_dtsa_coref import SENTIMENTS, TOPICS
from .spelling_dtsa_coref import FORMAT_1_RULES, TextRules

FORMAT_VERSION = 2
HEADS = ("entity", "dual_path")
TASK = "target-sentiment"


def hub_arguments(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Those of `from_pretrained`'s arguments that say where and how to fetch the files."""
    names = ("cache_dir", "force_download", "local_files_only", "token", "revision", "subfolder")
    return {name: kwargs[name] for name in names if name in kwargs}


class DtsaCorefConfig(PreTrainedConfig):
    """Settings of the encoder, the head and the decoding.

    ```python
    config = DtsaCorefConfig(encoder_config=AutoConfig.from_pretrained("FacebookAI/roberta-base"))
    ```

    Args:
        encoder_config: The encoder's own config, or its dictionary.
        head: `"entity"`, or `"dual_path"` for the paper's model.
        sentiment_labels: The sentiments, besides "not judged".
        finds_opinions: Whether the entity head has its layers for opinions.
        finds_roles: Whether it gives each top-level entity a role.
        topic_labels: The opinions' topics. With none, each opinion's topic is null.
        languages: ISO 639-1 codes of the languages that the model reads; None if not known.
        text_rules: The fields of `TextRules`: how a text is spelt and cut into words.
        window_size: Tokens in one encoder pass, the two special tokens included.
        window_overlap: Tokens that neighbouring windows share.
        max_span_width: Tokens in the longest mention.
        max_opinion_width: Tokens in the longest opinion.
        allow_overlaps: Whether decoding keeps mentions that overlap.
        mention_threshold: Probability above which a span is a mention.
        calibration: Slope and intercept that map the logit of a raw confidence to a `score`.
        min_score: Targets that score lower are left out, unless the caller sets another limit.
        opinion_calibration: As `calibration`, for opinions.
        min_opinion_score: As `min_score`, for opinions.
        head_size: Width of the entity head; half the encoder's by default.
        head_dropout: Dropout inside either head.
        max_span_distance: The paper's t: tokens from a span's start to its end.
        span_threshold: The paper's theta, on the sum of the start and end logits.
        max_candidates: The paper's K: spans kept in each window.
        coref_weight: The paper's alpha. At 0 there is no right path, which is Seq2Struct*.
        has_tokenizer: Whether the checkpoint holds a tokenizer; set on saving.
        format_version: Version of the checkpoint's format.
    """

    model_type = "dtsa_coref"
    sub_configs = {"encoder_config": AutoConfig}

    encoder_config: Any = None
    head: str = "entity"
    sentiment_labels: list[str] | tuple[str, ...] = SENTIMENTS
    finds_opinions: bool = True
    finds_roles: bool = True
    topic_labels: list[str] | tuple[str, ...] = TOPICS
    languages: list[str] | None = None
    text_rules: dict[str, Any] | None = None
    window_size: int = 512
    window_overlap: int = 128
    max_span_width: int = 12
    max_opinion_width: int = 16
    allow_overlaps: bool = False
    mention_threshold: float = 0.5
    calibration: list[float] | tuple[float, ...] = (1.0, 0.0)
    min_score: float = 0.0
    opinion_calibration: list[float] | tuple[float, ...] = (1.0, 0.0)
    min_opinion_score: float = 0.3
    head_size: int | None = None
    head_dropout: float = 0.1
    max_span_distance: int = 8
    span_threshold: float = -0.1
    max_candidates: int = 60
    coref_weight: float = 0.1
    has_tokenizer: bool = False
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format version {self.format_version}, and this dtsa-coref "
                f"reads up to version {FORMAT_VERSION}. Upgrade dtsa-coref to load it."
            )
        if self.format_version == 1:
            self.finds_opinions = self.finds_roles = False
            self.text_rules, self.format_version = asdict(FORMAT_1_RULES), 2
        if self.head == "dual_path":
            self.finds_opinions = self.finds_roles = False
        if self.encoder_config is None:
            self.encoder_config = {"model_type": "bert"}
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        if self.head_size is None:
            self.head_size = max(8, self.encoder_config.hidden_size // 16 * 8)
        self.sentiment_labels = list(self.sentiment_labels)
        self.topic_labels = list(self.topic_labels) if self.finds_opinions else []
        self.calibration = list(self.calibration)
        self.opinion_calibration = list(self.opinion_calibration)
        self.text_rules = {**asdict(self.rules), "pronouns": list(self.rules.pronouns)}
        self.check()
        # With this key, `pipeline()` demands trust_remote_code even for a registered task.
        if not type(self).__module__.startswith("transformers_modules."):
            kwargs.pop("custom_pipelines", None)
        super().__post_init__(**kwargs)

    def check(self) -> None:
        """Raise on a setting that cannot work."""
        if self.head not in HEADS:
            raise ValueError(f"head is {self.head!r}; choose one of {', '.join(HEADS)}.")
        labels = self.sentiment_labels
        if not labels or len(set(labels)) < len(labels):
            raise ValueError(f"sentiment_labels is {labels!r}; give one or more distinct labels.")
        if len(set(self.topic_labels)) < len(self.topic_labels):
            raise ValueError(f"topic_labels is {self.topic_labels!r}; give each topic once.")
        if not 0 <= self.window_overlap < self.window_size - 2:
            raise ValueError(
                f"window_overlap is {self.window_overlap}; it must be from 0 to "
                f"{self.window_size - 3}, as window_size is {self.window_size}."
            )
        if self.coref_weight < 0:
            raise ValueError(f"coref_weight is {self.coref_weight}; it must not be negative.")

    @property
    def rules(self) -> TextRules:
        """`text_rules`, with the default for each rule that it leaves out."""
        return TextRules(**(self.text_rules or {}))

    @property
    def span_width(self) -> int:
        """Tokens in the longest mention that the chosen head can find."""
        return self.max_span_width if self.head == "entity" else self.max_span_distance + 1
