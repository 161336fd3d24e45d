"""The dtsa-coref model: any encoder, read through windows, under one of two heads."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel, initialization
from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import CONFIG_NAME

from .configuration_dtsa_coref import TASK, DtsaCorefConfig, hub_arguments
from .dual_path_head_dtsa_coref import Classifier, DualPathHead
from .entity_head_dtsa_coref import EntityHead
from .processing_dtsa_coref import Encoding
from .records_dtsa_coref import Record, keep_sure
from .spans_dtsa_coref import DtsaCorefOutput, Gold
from .spelling_dtsa_coref import TextRules

if TYPE_CHECKING:
    # Never run. transformers saves and fetches the files that it finds named in this way.
    from .pipeline_dtsa_coref import TargetSentimentPipeline  # noqa: F401

# Windows go through the encoder in groups of this many tokens, which bounds memory.
GROUP_TOKENS = 2048
# Roughly the candidate spans for each true mention. Dividing by the count of spans, which the
# Trainer sums over ranks and accumulation steps, then gives a loss per mention.
SPANS_PER_MENTION = 75


def plan_windows(
    lengths: list[int], size: int, overlap: int
) -> list[tuple[int, int, int, int, int]]:
    """Cut rows into windows: `(row, start, stop, keep_from, keep_to)` in token positions.

    A window reads `start:stop` between the row's two special tokens. The kept ranges tile the
    row, and each token is kept from the window in which it has the most context.
    """
    plan = []
    for row, length in enumerate(lengths):
        body = length - 2
        count = max(1, -(-(body - overlap) // (size - 2 - overlap)))
        reach = -(-(body + (count - 1) * overlap) // count)
        starts = [1 + i * (body - reach) // max(1, count - 1) for i in range(count)]
        cuts = [
            0,
            *((a + reach + b) // 2 for a, b in zip(starts, starts[1:], strict=False)),
            length,
        ]
        plan += [(row, a, a + reach, cuts[i], cuts[i + 1]) for i, a in enumerate(starts)]
    return plan


def _position_limit(encoder: Any) -> int:
    """The most tokens that the encoder can read. RoBERTa's positions start past its padding."""
    table = getattr(getattr(encoder, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    limit = getattr(encoder.config, "max_position_embeddings", 512)
    return limit - (0 if padding is None else padding + 1)


def _load_encoder(name_or_path: str | os.PathLike[str]) -> Any:
    """A pretrained model, if it gives a state for each token from the tokens alone."""
    config = AutoConfig.from_pretrained(name_or_path, trust_remote_code=False)
    is_text = all(hasattr(config, key) for key in ("vocab_size", "hidden_size"))
    if config.is_encoder_decoder or not is_text or config.model_type == "dtsa_coref":
        raise ValueError(
            f"{name_or_path} is a {config.model_type} model, not a plain text encoder such as "
            "FacebookAI/roberta-base. To go on from a dtsa-coref checkpoint, use --model."
        )
    return AutoModel.from_pretrained(name_or_path, dtype=torch.float32, trust_remote_code=False)


class DtsaCorefPreTrainedModel(PreTrainedModel):
    """Loading and saving: a checkpoint holds its tokenizer and its code, and loads whole."""

    config: DtsaCorefConfig
    config_class = DtsaCorefConfig
    base_model_prefix = "dtsa_coref"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_flash_attn = True

    tokenizer: Any = None
    # Whether some layers have never been trained, which calls for a longer and faster run.
    has_new_layers = True

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Classifier):
            initialization.copy_(module.bias, torch.tensor(module.prior))

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a checkpoint with its tokenizer, refusing one that lacks a tensor."""
        name_or_path = pretrained_model_name_or_path
        wants_report = kwargs.pop("output_loading_info", False)
        hub = hub_arguments(kwargs)
        loaded: Any = super().from_pretrained(
            name_or_path, *args, output_loading_info=True, **kwargs
        )
        model, report = loaded
        if report["missing_keys"]:
            raise OSError(
                f"The checkpoint {name_or_path} lacks {', '.join(sorted(report['missing_keys']))}, "
                "so its predictions would be random. Copy or download it again."
            )
        model.has_new_layers = False
        if model.config.has_tokenizer:
            model.tokenizer = AutoTokenizer.from_pretrained(
                name_or_path, config=model.config, trust_remote_code=False, **hub
            )
        return (model, report) if wants_report else model

    def save_pretrained(  # type: ignore[override]
        self, save_directory: str | os.PathLike[str], is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Write a folder that loads anywhere: weights, tokenizer, and the code as remote code."""
        push = kwargs.pop("push_to_hub", False)
        # Some encoders' tensors would be renamed, and the Trainer reloads them by name.
        kwargs.setdefault("save_original_format", False)
        self.config.has_tokenizer = self.tokenizer is not None
        super().save_pretrained(save_directory, is_main_process=is_main_process, **kwargs)
        if not is_main_process:
            return
        if self.tokenizer is not None:
            self.tokenizer.save_pretrained(save_directory)
        custom_object_save(self, save_directory)
        config_file = Path(save_directory, CONFIG_NAME)
        stored = json.loads(config_file.read_text(encoding="utf-8"))
        # It may be a path on the trainer's machine, and loading has no use for it.
        stored["encoder_config"].pop("_name_or_path", None)
        stored["auto_map"] = {
            "AutoConfig": "configuration_dtsa_coref.DtsaCorefConfig",
            "AutoModel": "modeling_dtsa_coref.DtsaCorefModel",
            "AutoProcessor": "processing_dtsa_coref.DtsaCorefProcessor",
        }
        implementation = "pipeline_dtsa_coref.TargetSentimentPipeline"
        stored["custom_pipelines"] = {TASK: {"impl": implementation, "pt": ["AutoModel"]}}
        config_file.write_text(
            json.dumps(stored, indent=2, sort_keys=True) + "\n", encoding="utf-8"
        )
        if push:
            hub = {key: kwargs[key] for key in ("token", "private") if key in kwargs}
            self.push_to_hub(kwargs.get("repo_id", Path(save_directory).name), **hub)


class DtsaCorefModel(DtsaCorefPreTrainedModel):
    """Finds the judged things of a review, their mentions, sentiments and hierarchy.

    ```python
    model = AutoModel.from_pretrained(dtsa_coref.checkpoint("small"))
    model = DtsaCorefModel.from_encoder("FacebookAI/roberta-base")  # a new head, to be trained
    ```
    """

    def __init__(self, config: DtsaCorefConfig) -> None:
        super().__init__(config)
        self.encoder = AutoModel.from_config(config.encoder_config)
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None
        if config.window_size > (limit := _position_limit(self.encoder)):
            raise ValueError(f"window_size is {config.window_size}, but the encoder reads {limit}.")
        self.head = EntityHead(config) if config.head == "entity" else DualPathHead(config)
        self.post_init()

    @classmethod
    def from_encoder(
        cls, name_or_path: str | os.PathLike[str], **settings: Any
    ) -> "DtsaCorefModel":
        """A pretrained encoder under an untrained head. `settings` go to the config.

        Pass `finds_opinions=False` or `finds_roles=False` if your records do not label them.
        """
        encoder = _load_encoder(name_or_path)
        tokenizer = AutoTokenizer.from_pretrained(name_or_path, trust_remote_code=False)
        size = settings.setdefault("window_size", min(512, _position_limit(encoder)))
        settings.setdefault("window_overlap", size // 4)
        settings.setdefault("text_rules", asdict(TextRules.for_tokenizer(tokenizer)))
        model = cls(DtsaCorefConfig(encoder_config=encoder.config, **settings))
        model.encoder.load_state_dict(encoder.state_dict(), strict=False)
        model.tokenizer = tokenizer
        return model

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        word_ids: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> DtsaCorefOutput:
        """Score a right-padded batch of any length. `DtsaCorefProcessor` makes the arguments.

        Args:
            input_ids: `(batch, tokens)`, each row between its two special tokens.
            attention_mask: `(batch, tokens)`.
            word_ids: `(batch, tokens, 2)` numbers of the words that start and end at each token,
                0 for none. Without it, each token is a word.
            labels: The mentions. They come with the other tensors that `Gold` describes, each
                as a keyword argument of its own name.
            num_items_in_batch: Scored spans in the whole optimiser step, from the Trainer.
        """
        if attention_mask is None:
            attention_mask = torch.ones_like(input_ids)
        if word_ids is None:
            inside = attention_mask * attention_mask.roll(-1, 1)
            inside[:, [0, -1]] = 0
            word_ids = ((input_ids + 1) * inside)[..., None].expand(-1, -1, 2)
        gold = None
        if labels is not None:
            if missing := [name for name in Gold._fields[1:] if name not in kwargs]:
                raise ValueError(f"labels need {', '.join(missing)} beside them.")
            gold = Gold(labels, *(kwargs[name] for name in Gold._fields[1:]))

        # Without dropout, a second pass would give the same states and the same gradients.
        count = self.head.encoder_passes if self.training and self._has_dropout else 1
        passes = [self.encode(input_ids, attention_mask) for _ in range(count)]
        # The head's many small shapes gain nothing from autocast, and its logits lose precision.
        with torch.autocast(input_ids.device.type, enabled=False):
            passes = [states.to(self._head_dtype) for states in passes]
            output = self.head(passes, attention_mask.bool(), word_ids, gold)
        if labels is not None:
            items = (labels >= 0).sum() if num_items_in_batch is None else num_items_in_batch
            output.loss = output.loss * SPANS_PER_MENTION / torch.as_tensor(items).clamp(min=1)
        return output

    def decode(
        self, output: DtsaCorefOutput, encodings: Sequence[Encoding], min_score: float | None = None
    ) -> list[Record]:
        """Each review's `entities` and, if the model finds them, its `opinions`."""
        config = self.config
        limits = (config.min_score, config.min_opinion_score) if min_score is None else (min_score,)
        scores = {name: tensor.detach().cpu() for name, tensor in output.items()}
        return [keep_sure(found, *limits) for found in self.head.decode(scores, encodings, config)]

    def encode(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """`(batch, tokens, size)` states for the head, stitched from overlapping windows."""
        size = self.config.window_size
        if input_ids.shape[1] <= size:
            return self._encode_windows(input_ids, attention_mask)

        lengths = attention_mask.sum(1).tolist()
        plan = plan_windows(lengths, size, self.config.window_overlap)
        kept: list[list[Tensor]] = [[] for _ in lengths]
        step = max(1, GROUP_TOKENS // size)
        for group in (plan[i : i + step] for i in range(0, len(plan), step)):
            windows = [
                input_ids[row, [0, *range(start, stop), lengths[row] - 1]]
                for row, start, stop, _, _ in group
            ]
            padding = self.config.encoder_config.pad_token_id or 0
            states = self._encode_windows(
                nn.utils.rnn.pad_sequence(windows, True, padding),
                nn.utils.rnn.pad_sequence([torch.ones_like(window) for window in windows], True),
            )
            for window, (row, start, _, keep_from, keep_to) in zip(states, group, strict=True):
                kept[row].append(window[keep_from - start + 1 : keep_to - start + 1])
        stitched = nn.utils.rnn.pad_sequence([torch.cat(pieces) for pieces in kept], True)
        return nn.functional.pad(stitched, (0, 0, 0, input_ids.shape[1] - stitched.shape[1]))

    def _encode_windows(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask)[0]
        return self.head.project(states.to(self._head_dtype))

    @property
    def _has_dropout(self) -> bool:
        rates = [module.p for module in self.encoder.modules() if isinstance(module, nn.Dropout)]
        # An encoder with no such module may apply dropout as a function.
        return not rates or any(rates)

    @property
    def _head_dtype(self) -> torch.dtype:
        return next(self.head.parameters()).dtype
