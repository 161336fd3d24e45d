"""A record's labels, moved from character offsets to tokens."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator

import numpy as np

from .configuration_dtsa_coref import DtsaCorefConfig
from .records_dtsa_coref import ROLES, Record, naming_mention
from .spans_dtsa_coref import IGNORE


class Alignment:
    """`arrays` holds one row of each of `Gold`'s tensors.

    `lost` counts the labels that the model can never find, by kind ("mentions" or "opinions")
    and cause.
    """

    def __init__(
        self, record: Record, word_ids: np.ndarray, offsets: np.ndarray, config: DtsaCorefConfig
    ) -> None:
        self.record, self.config = record, config
        self.is_start, self.is_end = (word_ids > 0).T
        self.start_token = {int(offsets[t, 0]): int(t) for t in np.flatnonzero(self.is_start)}
        self.end_token = {int(offsets[t, 1]): int(t) for t in np.flatnonzero(self.is_end)}
        self.lost: Counter[tuple[str, str]] = Counter()
        self.arrays = {**self._entities(), **self._opinions()}

    def _empty_band(self, width: int) -> np.ndarray:
        """0 for the spans of whole words, which alone are scored."""
        ends = np.lib.stride_tricks.sliding_window_view(np.pad(self.is_end, (0, width - 1)), width)
        return np.where(self.is_start[:, None] & ends, 0, IGNORE)

    def _entities(self) -> dict[str, np.ndarray]:
        entities, unlabelled = self.record["entities"], self.record.get("unlabelled") or ()
        width, labels = self.config.span_width, self.config.sentiment_labels
        spans = self._empty_band(width)
        if "coreference" in unlabelled:
            for start, end in self._possible_references():
                first, last = self.start_token.get(start), self.end_token.get(end)
                if first is not None and last is not None and 0 <= last - first < width:
                    spans[first, last - first] = IGNORE

        sentiments, parents, roles, names = np.full((4, 1 + len(entities)), IGNORE)
        has_roles = any(entity.get("role") for entity in entities)
        for number, entity in enumerate(entities, start=1):
            sentiment, parent = entity["sentiment"], entity["parent"]
            sentiments[number] = 0 if sentiment is None else 1 + labels.index(sentiment)
            if "hierarchy" not in unlabelled:
                parents[number] = 0 if parent is None else 1 + parent
            if has_roles and (role := entity.get("role") if parent is None else "part"):
                roles[number] = ROLES.index(role)
            naming = naming_mention(entity)
            for mention in entity["mentions"]:
                first = self.start_token.get(mention["start"])
                last = self.end_token.get(mention["end"])
                if first is None or last is None:
                    self.lost["mentions", "not on word boundaries"] += 1
                elif last - first >= width:
                    self.lost["mentions", f"longer than {width} tokens"] += 1
                elif spans[first, last - first] > 0:
                    self.lost["mentions", "listed twice"] += 1
                else:
                    spans[first, last - first] = number
                    if mention is naming:
                        names[number] = first * width + last - first
        return {
            "labels": spans,
            "entity_sentiments": sentiments,
            "entity_parents": parents,
            "entity_roles": roles,
            "naming_spans": names,
            "has_coreference": np.array("coreference" not in unlabelled),
        }

    def _possible_references(self) -> Iterator[tuple[int, int]]:
        """Pronouns and repeated names: a source without clusters says nothing against them."""
        names = (entity["name"] for entity in self.record["entities"])
        for word in {*self.config.rules.pronouns, *names}:
            for match in re.finditer(re.escape(word), self.record["text"], re.IGNORECASE):
                yield match.span()

    def _opinions(self) -> dict[str, np.ndarray]:
        """An opinion is learnt as the whole words that it touches, since its edges matter less."""
        config, width = self.config, self.config.max_opinion_width
        opinions = self.record.get("opinions") if config.finds_opinions else None
        spans = self._empty_band(width)
        if opinions is None:
            spans[:] = IGNORE
        count = max(1, len(opinions or ()))
        tokens = np.full((count, 2), IGNORE)
        sentiments, topics, entities = np.full((3, count), IGNORE)
        starts, ends = list(self.start_token), list(self.end_token)
        for index, opinion in enumerate(opinions or ()):
            following = bisect_right(ends, opinion["start"])
            start = starts[bisect_left(starts, ends[following]) - 1] if ends[following:] else None
            if start is None or start >= opinion["end"]:
                self.lost["opinions", "without a word"] += 1
                continue
            end = ends[bisect_right(ends, starts[bisect_left(starts, opinion["end"]) - 1])]
            first, last = self.start_token[start], self.end_token[end]
            if not 0 <= last - first < width:
                self.lost["opinions", f"longer than {width} tokens"] += 1
            else:
                spans[first, last - first] = 1
            tokens[index] = first, last
            sentiments[index] = config.sentiment_labels.index(opinion["sentiment"])
            if config.topic_labels and opinion.get("topic") is not None:
                topics[index] = config.topic_labels.index(opinion["topic"])
            entities[index] = 0 if opinion["entity"] is None else 1 + opinion["entity"]
        return {
            "opinion_labels": spans,
            "opinion_spans": tokens,
            "opinion_sentiments": sentiments,
            "opinion_topics": topics,
            "opinion_entities": entities,
        }
