"""From the opinion layers' scores to opinions, once a review's entities are known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor

from .configuration_dtsa_coref import DtsaCorefConfig
from .decoding_dtsa_coref import NEGLIGIBLE, Choices, Scores
from .processing_dtsa_coref import Encoding
from .records_dtsa_coref import Opinion, calibrate, make_opinion

# Words that are less likely than this to hold an opinion give none, at any `min_score`.
LEAST_CHANCE = 0.15


def pool_spans(spans: Sequence[Sequence[int]], chances: Sequence[float]) -> dict[int, float]:
    """Indices of spans that do not overlap, the best first served, each with its pooled chance.

    "clean" and "very clean" are one opinion with two possible edges, so a span that gives way
    adds its chance to the best span that it overlaps.
    """
    owner: dict[int, int] = {}
    pooled: dict[int, float] = {}
    for index in sorted(range(len(spans)), key=lambda i: -chances[i]):
        tokens = range(spans[index][0], spans[index][1] + 1)
        if winners := [owner[token] for token in tokens if token in owner]:
            pooled[max(winners, key=chances.__getitem__)] += chances[index]
        else:
            owner.update(dict.fromkeys(tokens, index))
            pooled[index] = chances[index]
    return {index: min(1.0, pooled[index]) for index in sorted(pooled)}


def choose_links(odds: Choices, item: int | None) -> Iterator[tuple[int | None, float]]:
    """The entities that one opinion's words judge, each with its chance.

    They are the likeliest, and any other whose own odds are above even. No entity has odds of 1,
    and means the `item` if the review mentions it.
    """
    choices = {**odds, item: odds.get(item, 0.0) + 1}
    best = max(choices, key=choices.__getitem__)
    shared = {entity: x / (1 + x) for entity, x in odds.items() if x > 1 and entity != best}
    rivals = sum(x for entity, x in choices.items() if entity not in shared)
    yield from sorted({best: choices[best] / rivals, **shared}.items(), key=lambda x: x[0] or 0)


class OpinionReader:
    """The opinions of a batch, in which `kept` marks the chosen mentions."""

    def __init__(self, scores: Scores, kept: Tensor, config: DtsaCorefConfig) -> None:
        self.config = config
        self.spans = scores["opinion_spans"].numpy()
        self.chances = scores["opinion_logits"].sigmoid().numpy()
        best = scores["opinion_sentiment_logits"].softmax(-1).max(-1)
        self.sureness, self.sentiments = best.values.tolist(), best.indices.tolist()
        partners = scores["opinion_partners"]
        is_kept = kept.gather(1, partners.clamp(min=0).flatten(1)).view_as(partners)
        self.partners, self.odds = partners.numpy(), (scores["link_logits"].exp() * is_kept).numpy()
        if config.topic_labels:
            self.topics = scores["topic_logits"].numpy()
            self.mention_topics = scores["mention_topic_logits"].numpy()

    def read(
        self, row: int, encoding: Encoding, groups: list[list[int]], item: int | None
    ) -> list[Opinion]:
        """One review's opinions, in text order. `groups` lists each entity's mentions."""
        likely = np.flatnonzero(self.chances[row] > NEGLIGIBLE)
        pooled = pool_spans(self.spans[row, likely].tolist(), self.chances[row, likely].tolist())
        chances = {int(likely[i]): chance for i, chance in pooled.items() if chance > LEAST_CHANCE}
        chosen = list(chances)

        entity_of = {mention: entity for entity, group in enumerate(groups) for mention in group}
        links: list[Choices] = [defaultdict(float) for _ in chosen]
        odds = self.odds[row, chosen]
        places = np.nonzero(odds > NEGLIGIBLE)
        columns = (places[0], self.partners[row, chosen][places], odds[places])
        for place, mention, x in zip(*(column.tolist() for column in columns), strict=True):
            links[place][entity_of[mention]] += x

        opinions = []
        offsets = encoding.offsets[self.spans[row, chosen], (0, 1)].tolist()
        implied: dict[int | None, np.ndarray | float] = {None: 0.0}
        for index, span, choices in zip(chosen, offsets, links, strict=True):
            sentiment = self.config.sentiment_labels[self.sentiments[row][index]]
            for entity, chance in choose_links(choices, item):
                opinion = make_opinion(encoding.text, span, entity, sentiment)
                confidence = chances[index] * self.sureness[row][index] * chance
                if self.config.topic_labels:
                    if entity is not None and entity not in implied:
                        implied[entity] = self.mention_topics[row, groups[entity]].mean(0)
                    logits = self.topics[row, index] + implied[entity]
                    topic = logits.argmax()
                    opinion["topic"] = self.config.topic_labels[topic]
                    confidence /= float(np.exp(logits - logits[topic]).sum())
                opinion["score"] = calibrate(confidence, self.config.opinion_calibration)
                opinions.append(opinion)
        return opinions
