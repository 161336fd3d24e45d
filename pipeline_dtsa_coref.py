"""The `target-sentiment` pipeline: reviews in, records out."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from transformers import Pipeline

from .processing_dtsa_coref import DtsaCorefProcessor, Encoding, token_batches
from .records_dtsa_coref import Record, check_text, derive_targets, in_chunks

# The most tokens in a batch, and the most that are padding. On a CPU, one more batch costs about
# as much as 100 tokens.
CPU_BATCH, ACCELERATOR_BATCH = (1536, 100), (16_384, None)
CARRIED_FIELDS = ("id", "domain", "language", "meta")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it natively, otherwise float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def limit_kernel_caches() -> None:
    """Make torch keep few compiled CPU kernels, unless the user has chosen how many.

    Batches of reviews seldom repeat a shape, so the default caches take gigabytes and save no time.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")


def two_at_a_time(work: Callable[[Any], object], batches: Sequence[Any]) -> None:
    """Run batches in two threads, each with half of torch's threads.

    One batch's Python and small operations then overlap with the other's matrix products.
    """
    threads = torch.get_num_threads()
    if threads == 1 or len(batches) < 2:
        for batch in batches:
            work(batch)
        return

    def take_half() -> None:
        torch.get_num_threads()  # A thread's first use of torch would undo the next line.
        torch.set_num_threads(threads // 2)

    pool = ThreadPoolExecutor(2, initializer=take_half)
    try:
        list(pool.map(work, batches))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def find_labels(
    model: Any,
    processor: DtsaCorefProcessor,
    texts: Sequence[str],
    batch_size: int | None = None,
    min_score: float | None = None,
) -> list[Record]:
    """Each text's entities, targets and opinions, computed in batches of similar length."""
    encodings, device = processor.encode(texts), model.device
    budget, padding = CPU_BATCH if device.type == "cpu" else ACCELERATOR_BATCH
    lengths = [len(encoding) for encoding in encodings]
    batches = list(token_batches(lengths, budget, batch_size or budget, padding))
    found: list[Record] = [{} for _ in texts]

    @torch.inference_mode()
    def analyse(rows: list[int]) -> None:
        batch: list[Encoding] = [encodings[row] for row in rows]
        inputs = {name: tensor.to(device) for name, tensor in processor.pad(batch).items()}
        decoded = model.decode(model(**inputs), batch, min_score)
        for row, labels in zip(rows, decoded, strict=True):
            found[row] = {**labels, "targets": derive_targets(labels["entities"])}

    if device.type == "cpu":
        two_at_a_time(analyse, batches)
    else:
        for rows in batches:
            analyse(rows)
    return found


def _as_review(item: Any, index: int) -> Record:
    """The start of a record, from a string or from a row with a `text`."""
    row = item if isinstance(item, Mapping) else {"text": item}
    try:
        text = check_text(row.get("text"))
    except (TypeError, ValueError) as fault:
        raise type(fault)(f"The text of input {index} {fault}.") from None
    review = {key: row[key] for key in CARRIED_FIELDS if row.get(key) is not None}
    if "id" in review:
        review["id"] = str(review["id"])
    return {**review, "text": text}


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
        dtype = kwargs.get("dtype") or "auto"
        tokenizer = tokenizer or model.tokenizer
        if isinstance(tokenizer, str) or tokenizer is None:
            raise ValueError("Pass a loaded tokenizer as `tokenizer`, or a model that has its own.")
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
            min_score: Leave out targets that score lower; the model's own limit by default.
            batch_size: The most reviews in one batch. Batches are sized by tokens without it.
        """
        options = {"batch_size": self._batch_size, **self._forward_params}
        options.update(self._sanitize_parameters(**kwargs)[1])
        if hasattr(inputs, "columns"):
            raise TypeError('Pass the column that holds the reviews, such as table["text"].')
        if isinstance(inputs, str | bytes | Mapping) or not _is_iterable(inputs):
            return self._forward([_as_review(inputs, 0)], **options)[0]
        reviews = (_as_review(item, index) for index, item in enumerate(inputs))
        if not hasattr(inputs, "__len__"):
            return self._stream(reviews, options)
        # Every input is checked before any work is done.
        return list(self._stream(list(reviews), options))

    def _stream(self, reviews: Iterable[Record], options: dict[str, Any]) -> Iterator[Record]:
        for chunk in in_chunks(reviews):
            yield from self._forward(chunk, **options)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        if unknown := sorted(set(kwargs) - {"min_score", "batch_size"}):
            raise TypeError(
                f"Unknown option {unknown[0]}; the options are min_score and batch_size."
            )
        if not 0 <= (kwargs.get("min_score") or 0) <= 1:
            raise ValueError(f"min_score is {kwargs['min_score']}; it must be from 0 to 1.")
        return {}, kwargs, {}

    def preprocess(self, input_: Any, **options: Any) -> Any:
        return [_as_review(input_, 0)]

    def _forward(self, input_tensors: Any, **options: Any) -> Any:
        """Chunks of reviews, not tensors, pass through here, as batching needs their lengths."""
        texts = [review["text"] for review in input_tensors]
        found = find_labels(self.runner.eval(), self.text_processor, texts, **options)
        return [{**review, **labels} for review, labels in zip(input_tensors, found, strict=True)]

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
