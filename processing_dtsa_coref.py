"""From texts and records to tensors, keeping the way back to character offsets."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .configuration_dtsa_coref import DtsaCorefConfig
from .records_dtsa_coref import PRONOUNS, Record, naming_mention

IGNORE = -100

# Letters and digits, with the combining accents that follow them.
_WORD = re.compile(r"([^\W_]+(?:[\u0300-\u036f]+[^\W_]*)*)")
# Each replacement is one character for one, so offsets hold for the untouched text.
_PLAIN = {
    **dict.fromkeys(map(ord, "\t\r\v\f\xa0\u2009\u200b\u202f\u3000\ufeff"), " "),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d"), '"'),
    **dict.fromkeys(range(0xD800, 0xE000), "\ufffd"),
}
_SHOUTED = re.compile(r"\b[A-Z]{2}[A-Z']*(?:[ ,.!]+[A-Z][A-Z']*\b){3,}")


def canonical_text(text: str) -> str:
    """The spelling that the encoder reads. Every word keeps its offsets.

    Quotes and spaces become plain, a run of four or more words in capitals is lowered, and the
    text ends in exactly one full stop unless it ends in "!" or "?".
    """
    plain = _SHOUTED.sub(lambda run: run[0].lower(), text.translate(_PLAIN)).rstrip(". \n")
    return plain if plain.endswith(("!", "?")) or not plain else plain + "."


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


def token_batches(lengths: Sequence[int], max_tokens: int, max_rows: int) -> Iterator[list[int]]:
    """Indices in batches of similar length, each at most `max_tokens` with its padding.

    A row that is longer than that gets a batch to itself. Equal lengths keep their order.
    """
    order = np.argsort(-np.asarray(lengths, dtype=np.int64), kind="stable").tolist()
    start = 0
    while start < len(order):
        size = max(1, min(max_rows, max_tokens // lengths[order[start]]))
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
        self.pad_id = tokenizer.pad_token_id or 0
        self.first_id = self._first_of(tokenizer.cls_token_id, tokenizer.bos_token_id)
        self.last_id = self._first_of(tokenizer.sep_token_id, tokenizer.eos_token_id)

    def _first_of(self, *token_ids: int | None) -> int:
        return next((token_id for token_id in token_ids if token_id is not None), self.pad_id)

    def __call__(self, records: Sequence[Record]) -> dict[str, torch.Tensor]:
        encodings = self.encode([record["text"] for record in records])
        batch = self.pad(encodings)
        if "entities" in records[0]:
            aligned = [self.align(r, e) for r, e in zip(records, encodings, strict=True)]
            batch["labels"] = _stack([spans for spans, _, _ in aligned], IGNORE)
            batch["entity_labels"] = _stack([entities for _, entities, _ in aligned], IGNORE)
            batch["has_coreference"] = torch.tensor(
                ["coreference" not in (record.get("unlabelled") or ()) for record in records]
            )
        return batch

    def encode(self, texts: Sequence[str]) -> list[Encoding]:
        """Tokenise whole texts, with no truncation."""
        if not texts:
            return []
        spellings = [canonical_text(text) for text in texts]
        tokens = self.tokenizer(
            spellings,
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
        self, text: str, spelling: str, ids: list[int], token_offsets: list[tuple[int, int]]
    ) -> Encoding:
        input_ids = np.array([self.first_id, *ids, self.last_id], dtype=np.int32)
        word_ids = np.zeros((len(input_ids), 2), dtype=np.int32)
        offsets = np.zeros_like(word_ids)
        pieces = _WORD.split(spelling)
        if ids and len(pieces) > 1:
            edges = np.cumsum(list(map(len, pieces)))
            starts, ends = edges[:-1:2], edges[1::2]
            seen: dict[str, int] = {}
            numbers = np.array([seen.setdefault(w.lower(), len(seen) + 1) for w in pieces[1::2]])
            token_starts, token_ends = zip(*token_offsets, strict=True)
            first = np.searchsorted(token_ends, starts, side="right") + 1
            last = np.searchsorted(token_starts, ends, side="left")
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

    def align(
        self, record: Record, encoding: Encoding
    ) -> tuple[np.ndarray, np.ndarray, Counter[str]]:
        """One record's `labels` and `entity_labels`, and its unreachable mentions by cause."""
        width, unlabelled = self.config.span_width, record.get("unlabelled") or ()
        is_start, is_end = (encoding.word_ids > 0).T
        ends = np.lib.stride_tricks.sliding_window_view(np.pad(is_end, (0, width - 1)), width)
        spans = np.where(is_start[:, None] & ends, 0, IGNORE)
        start_token = {int(encoding.offsets[t, 0]): int(t) for t in np.flatnonzero(is_start)}
        end_token = {int(encoding.offsets[t, 1]): int(t) for t in np.flatnonzero(is_end)}

        if "coreference" in unlabelled:
            for start, end in _possible_references(record):
                first, last = start_token.get(start), end_token.get(end)
                if first is not None and last is not None and last - first < width:
                    spans[first, last - first] = IGNORE

        entities = np.full((1 + len(record["entities"]), 3), IGNORE)
        lost: Counter[str] = Counter()
        for number, entity in enumerate(record["entities"], start=1):
            sentiment, parent, naming = (
                entity["sentiment"],
                entity["parent"],
                naming_mention(entity),
            )
            labels = self.config.sentiment_labels
            entities[number, 0] = 0 if sentiment is None else 1 + labels.index(sentiment)
            if "hierarchy" not in unlabelled:
                entities[number, 1] = 0 if parent is None else 1 + parent
            for mention in entity["mentions"]:
                first, last = start_token.get(mention["start"]), end_token.get(mention["end"])
                if first is None or last is None:
                    lost["not on word boundaries"] += 1
                elif last - first >= width:
                    lost[f"longer than {width} tokens"] += 1
                elif spans[first, last - first] > 0:
                    lost["listed twice"] += 1
                else:
                    spans[first, last - first] = number
                    if mention is naming:
                        entities[number, 2] = first * width + last - first
        return spans, entities, lost


def _possible_references(record: Record) -> Iterator[tuple[int, int]]:
    """Pronouns and repeated names: a source without clusters says nothing against them."""
    words = {*PRONOUNS, *(entity["name"] for entity in record["entities"])}
    for word in words:
        for match in re.finditer(re.escape(word), record["text"], re.IGNORECASE):
            yield match.span()
