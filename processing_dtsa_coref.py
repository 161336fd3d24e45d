"""From texts and records to tensors, keeping the way back to character offsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer

from .alignment_dtsa_coref import Alignment
from .configuration_dtsa_coref import DtsaCorefConfig, hub_arguments
from .records_dtsa_coref import Record
from .spans_dtsa_coref import IGNORE
from .spelling_dtsa_coref import Speller, Spelling


@dataclass
class Encoding:
    """One text as tokens, between two special tokens.

    `word_ids[token]` numbers the words that start and that end at the token (equal words have
    equal numbers, and 0 is for none); `offsets[token]` holds that start and that end.
    """

    text: str
    input_ids: np.ndarray
    word_ids: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.input_ids)


def token_batches(
    lengths: Sequence[int], max_tokens: int, max_rows: int, max_padding: int | None = None
) -> Iterator[list[int]]:
    """Indices in batches of similar length, each at most `max_tokens` with its padding.

    A row that is longer than that gets a batch to itself. Equal lengths keep their order.
    """
    order = np.argsort(-np.asarray(lengths, dtype=np.int64), kind="stable").tolist()
    start = 0
    while start < len(order):
        size = max(1, min(max_rows, max_tokens // lengths[order[start]]))
        if max_padding is not None:
            shortfalls = [lengths[order[start]] - lengths[i] for i in order[start : start + size]]
            size = int((np.cumsum(shortfalls) <= max_padding).sum())
        yield order[start : start + size]
        start += size


def _stack(arrays: Sequence[np.ndarray], fill: int) -> torch.Tensor:
    shape = (len(arrays), max(map(len, arrays)), *arrays[0].shape[1:])
    stacked = np.full(shape, fill, dtype=np.int64)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return torch.from_numpy(stacked)


class DtsaCorefProcessor:
    """Turns records into the model's inputs. Called on a list of records, it is a data collator.

    ```python
    processor = DtsaCorefProcessor(model.tokenizer, model.config)
    loss = model(**processor(records)).loss
    ```
    """

    def __init__(self, tokenizer: Any, config: DtsaCorefConfig) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise ValueError(
                "dtsa-coref needs a fast tokenizer, for character offsets; "
                f"it was given {type(tokenizer).__name__}."
            )
        self.tokenizer = tokenizer
        self.config = config
        self.spell = Speller(config.rules)
        self.pad_id = tokenizer.pad_token_id or 0
        self.first_id = self._first_of(tokenizer.cls_token_id, tokenizer.bos_token_id)
        self.last_id = self._first_of(tokenizer.sep_token_id, tokenizer.eos_token_id)

    @classmethod
    def from_pretrained(cls, name_or_path: Any, **kwargs: Any) -> "DtsaCorefProcessor":
        """The processor of a checkpoint, from its config and its tokenizer."""
        hub = hub_arguments(kwargs)
        config = DtsaCorefConfig.from_pretrained(name_or_path, **hub)
        tokenizer = AutoTokenizer.from_pretrained(
            name_or_path, config=config, trust_remote_code=False, **hub
        )
        return cls(tokenizer, config)

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        """Write the tokenizer. The rest is in the config, which is saved with the model."""
        self.tokenizer.save_pretrained(save_directory, **kwargs)

    @classmethod
    def register_for_auto_class(cls) -> None:
        """`AutoProcessor` calls this on remote code; a saved model names the class itself."""

    def _first_of(self, *token_ids: int | None) -> int:
        return next((token_id for token_id in token_ids if token_id is not None), self.pad_id)

    def __call__(self, records: Sequence[Record]) -> dict[str, torch.Tensor]:
        encodings = self.encode([record["text"] for record in records])
        batch = self.pad(encodings)
        if "entities" in records[0]:
            aligned = [self.align(r, e).arrays for r, e in zip(records, encodings, strict=True)]
            for name in aligned[0]:
                rows = [arrays[name] for arrays in aligned]
                is_flag = rows[0].ndim == 0
                batch[name] = torch.from_numpy(np.stack(rows)) if is_flag else _stack(rows, IGNORE)
        return batch

    def encode(self, texts: Sequence[str]) -> list[Encoding]:
        """Tokenise whole texts, with no truncation."""
        if not texts:
            return []
        spellings = [self.spell(text) for text in texts]
        tokens = self.tokenizer(
            [spelling.text for spelling in spellings],
            add_special_tokens=False,
            split_special_tokens=True,
            truncation=False,
            return_offsets_mapping=True,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        rows = zip(texts, spellings, tokens["input_ids"], tokens["offset_mapping"], strict=True)
        return [self._mark_words(*row) for row in rows]

    def _mark_words(
        self, text: str, spelling: Spelling, ids: list[int], token_offsets: list[tuple[int, int]]
    ) -> Encoding:
        input_ids = np.array([self.first_id, *ids, self.last_id], dtype=np.int32)
        word_ids = np.zeros((len(input_ids), 2), dtype=np.int32)
        offsets = np.zeros_like(word_ids)
        if ids and spelling.words:
            starts, ends = spelling.offsets.T
            seen: dict[str, int] = {}
            numbers = np.array([seen.setdefault(w.lower(), len(seen) + 1) for w in spelling.words])
            token_starts, token_ends = zip(*token_offsets, strict=True)
            first = np.searchsorted(token_ends, spelling.places[:, 0], side="right") + 1
            last = np.searchsorted(token_starts, spelling.places[:, 1], side="left")
            covered = np.flatnonzero(first <= last)
            # Where one token holds several words, the last write wins: the outermost word.
            backwards = covered[::-1]
            word_ids[first[backwards], 0] = numbers[backwards]
            offsets[first[backwards], 0] = starts[backwards]
            word_ids[last[covered], 1] = numbers[covered]
            offsets[last[covered], 1] = ends[covered]
        return Encoding(text, input_ids, word_ids, offsets)

    def pad(self, encodings: Sequence[Encoding]) -> dict[str, torch.Tensor]:
        """The model's inputs, without labels."""
        input_ids = _stack([encoding.input_ids for encoding in encodings], self.pad_id)
        lengths = torch.tensor([len(encoding) for encoding in encodings])
        return {
            "input_ids": input_ids,
            "attention_mask": (torch.arange(input_ids.shape[1]) < lengths[:, None]).long(),
            "word_ids": _stack([encoding.word_ids for encoding in encodings], 0),
        }

    def align(self, record: Record, encoding: Encoding) -> Alignment:
        """One record's labels, at its tokens."""
        return Alignment(record, encoding.word_ids, encoding.offsets, self.config)
