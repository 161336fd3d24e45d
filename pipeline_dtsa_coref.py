"""The `target-sentiment` pipeline: reviews in, records out."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from transformers import AutoTokenizer, Pipeline

from .about_dtsa_coref import check_names, find_about
from .batching_dtsa_coref import find_labels, limit_kernel_caches
from .processing_dtsa_coref import DtsaCorefProcessor
from .records_dtsa_coref import Record, check_text, in_chunks

OPTIONS = ("min_score", "about", "on_error", "batch_size", "num_workers")
CARRIED_FIELDS = ("id", "domain", "language", "meta")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it natively, otherwise float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def as_review(item: Any, index: int, on_error: str = "raise") -> Record:
    """The start of a record, from a string or from a row with a `text`."""
    row = item if isinstance(item, Mapping) else {"text": item}
    review = {key: row[key] for key in CARRIED_FIELDS if row.get(key) is not None}
    if "id" in review:
        review["id"] = str(review["id"])
    try:
        return {**review, "text": check_text(row.get("text"))}
    except (TypeError, ValueError) as fault:
        message = f"The text of input {index} {fault}."
        if on_error == "raise":
            raise type(fault)(f'{message} Pass on_error="keep" to go on past it.') from None
        return {**review, "text": "", "error": message}


class TargetSentimentPipeline(Pipeline):
    """Finds what a review judges, as a tree, with sentiments and mentions.

    ```python
    analyze = pipeline("target-sentiment", model=dtsa_coref.checkpoint("small"))
    analyze("I love these boots. They're warm, but the zipper sticks.")["targets"]
    ```

    By default it runs a copy of the model in the fastest precision that the hardware has, and
    leaves `self.model` as it was. Pass `dtype="float32"` for results that do not depend on the
    batch.
    """

    # The model brings its own tokenizer.
    _load_tokenizer: Any = False
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_video_processor: Any = False
    _load_feature_extractor: Any = False

    def __init__(self, model: Any, tokenizer: Any = None, **kwargs: Any) -> None:
        # `pipeline()` leaves `dtype` out when `model_kwargs` has chosen the model's own.
        dtype = kwargs.get("dtype") or (model.dtype if "task" in kwargs else "auto")
        if isinstance(tokenizer, str | os.PathLike):
            tokenizer = AutoTokenizer.from_pretrained(tokenizer, trust_remote_code=False)
        tokenizer = model.tokenizer if tokenizer is None else tokenizer
        if tokenizer is None:
            raise ValueError("This model has no tokenizer of its own. Pass one as `tokenizer`.")
        super().__init__(model, tokenizer, **kwargs)
        if model.tokenizer is None:
            model.tokenizer = tokenizer
        self.text_processor = DtsaCorefProcessor(tokenizer, model.config)
        if dtype == "auto":
            dtype = fastest_dtype(self.device) if model.dtype == torch.float32 else model.dtype
        self.runner = _in_dtype(model, getattr(torch, dtype) if isinstance(dtype, str) else dtype)
        if self.device.type == "cpu":
            limit_kernel_caches()
            if self.runner.dtype == torch.bfloat16:
                # On windows this short, the fused kernel is the slower one.
                self.runner.encoder.set_attn_implementation("eager")

    def __call__(self, inputs: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """Analyse reviews: strings, or rows with a `text` (and any `id`, `domain` and `meta`).

        One review gives one record. A list, a dataset or a column gives a list of records. An
        iterator gives an iterator, which reads its input a chunk at a time.

        Args:
            inputs: The review or reviews.
            min_score: Leave out targets and opinions that score lower; the model's own limits by
                default.
            about: Names of things. Each record gains `about`: what it says of each.
            on_error: "raise", or "keep" to give a bad text a record that holds an `error`.
            num_workers: Accepted, as in other pipelines; tokenising is in parallel anyway.
            batch_size: The most reviews in one batch. Batches are sized by tokens without it.
        """
        options = self.options(**kwargs)
        on_error = options.pop("on_error", "raise")
        if hasattr(inputs, "columns"):
            raise TypeError('Pass the column that holds the reviews, such as table["text"].')
        if isinstance(inputs, str | bytes | Mapping) or not _is_iterable(inputs):
            return self._forward([as_review(inputs, 0, on_error)], **options)[0]
        reviews = (as_review(item, index, on_error) for index, item in enumerate(inputs))
        if not hasattr(inputs, "__len__"):
            return self._stream(reviews, options)
        # Every input is checked before any work is done.
        return list(self._stream(list(reviews), options))

    def options(self, **kwargs: Any) -> dict[str, Any]:
        """The options of a call with these: the pipeline's own, and these over them."""
        given = self._sanitize_parameters(**kwargs)[1]
        return {"batch_size": self._batch_size, **self._forward_params, **given}

    def _stream(self, reviews: Iterable[Record], options: dict[str, Any]) -> Iterator[Record]:
        for chunk in in_chunks(reviews):
            yield from self._forward(chunk, **options)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        if unknown := sorted(set(kwargs) - set(OPTIONS)):
            raise TypeError(f"Unknown option {unknown[0]}; the options are {', '.join(OPTIONS)}.")
        if kwargs.get("on_error", "raise") not in ("raise", "keep"):
            raise ValueError(f'on_error is {kwargs["on_error"]!r}; choose "raise" or "keep".')
        if kwargs.get("about") is not None:
            kwargs["about"] = check_names(kwargs["about"])
        kwargs.pop("num_workers", None)
        if not 0 <= (kwargs.get("min_score") or 0) <= 1:
            raise ValueError(f"min_score is {kwargs['min_score']}; it must be from 0 to 1.")
        return {}, kwargs, {}

    def preprocess(self, input_: Any, **options: Any) -> Any:
        return [as_review(input_, 0)]

    def _forward(self, input_tensors: Any, **options: Any) -> Any:
        """Chunks of reviews, not tensors, pass through here, as batching needs their lengths."""
        texts = [review["text"] for review in input_tensors]
        batching = options.get("batch_size"), options.get("min_score")
        found = find_labels(self.runner.eval(), self.text_processor, texts, *batching)
        records = [{**a, **b} for a, b in zip(input_tensors, found, strict=True)]
        if (names := options.get("about")) is not None:
            for record in records:
                labels = self.model.config.sentiment_labels
                record["about"] = [find_about(record, name, labels) for name in names]
        return records

    def postprocess(self, model_outputs: Any, **options: Any) -> Any:
        return model_outputs[0]

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)


def _is_iterable(inputs: object) -> bool:
    return isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")


def _in_dtype(model: Any, dtype: torch.dtype) -> Any:
    """A copy whose weights are cast and whose buffers are not. Uncast weights are shared."""
    replacements = {
        id(weight): torch.nn.Parameter(weight.detach().to(dtype), requires_grad=False)
        for weight in model.parameters()
    }
    return copy.deepcopy(model, {id(model.tokenizer): model.tokenizer, **replacements})
