"""The flat labels of sentiment benchmarks as records, without hierarchy, coreference or roles."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..records_dtsa_coref import LAYERS, Record, make_entity, make_opinion

Span = tuple[int, int]


class Judgement(NamedTuple):
    """A polarity on a target, in some words. Either span is None where the text has no such."""

    target: Span | None
    words: Span | None
    polarity: str
    category: str | None = None


def locate(words: str, text: str, near: int) -> Span | None:
    """The place of `words` that is nearest to `near`, however they are spaced."""
    pattern = r"\s*".join(map(re.escape, "".join(words.split())))
    spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)] if pattern else []
    return min(spans, key=lambda span: abs(span[0] - near), default=None)


def flat_record(
    text: str, judgements: Sequence[Judgement], notes: Counter[str], has_words: bool = True
) -> Record:
    """An entity for each target span, and an opinion for each distinct triplet.

    `has_words` says whether the source marks the words of its judgements at all.
    """
    sentiments: dict[Span, set[str]] = defaultdict(set)
    topics: dict[tuple[Span, Span | None, str], str | None] = {}
    for target, words, polarity, category in judgements:
        sentiment = "mixed" if polarity in ("neutral", "conflict") else polarity
        notes["neutral or conflicting polarities, made mixed"] += sentiment != polarity
        if target:
            sentiments[target].add(sentiment)
        if words is None and target is None:
            notes["judgements dropped: they have neither a target nor words"] += 1
        elif words is None:
            notes["categories dropped: no words carry them"] += category is not None
        elif (triplet := (words, target, sentiment)) not in topics:
            topics[triplet] = category
        elif topics[triplet] == category:
            notes["repeated judgements, given once"] += 1
        else:
            notes["categories dropped: an opinion has one topic"] += 1

    entities = []
    index_of: dict[Span | None, int] = {}
    for index, (span, found) in enumerate(sorted(sentiments.items())):
        notes["targets with two sentiments, made mixed"] += len(found) > 1
        entities.append(make_entity(text, [span], "mixed" if len(found) > 1 else min(found), None))
        index_of[span] = index
    record: Record = {"text": text, "entities": entities, "unlabelled": list(LAYERS)}
    if has_words:
        record["opinions"] = [
            make_opinion(text, words, index_of.get(target), sentiment, topic)
            for (words, target, sentiment), topic in sorted(topics.items(), key=lambda t: t[0][0])
        ]
    return record
