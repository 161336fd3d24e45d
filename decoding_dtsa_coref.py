"""What both heads' decodings share: choose mentions, and build the tree of their clusters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from .configuration_dtsa_coref import DtsaCorefConfig
from .processing_dtsa_coref import Encoding
from .records_dtsa_coref import Entity, calibrate, make_entity

# A choice among mentions or entities, with its probability. The key None is for "none".
Choices = dict[int | None, float]
# The tensors of a `DtsaCorefOutput`, by name, on the CPU.
Scores = dict[str, Tensor]
NEGLIGIBLE = 0.002
MAX_DEPTH = 8


@dataclass
class Mention:
    """A chosen span, in characters. Its choices refer to other mentions of the same review."""

    start: int
    end: int
    probability: float
    sentiments: list[float]
    antecedents: Choices = field(default_factory=dict)
    parents: Choices = field(default_factory=dict)


@dataclass
class Cluster:
    """Mentions of one thing; those in `voters` decide its sentiment and parent."""

    members: list[int]
    voters: list[int]
    naming: int
    confidence: float


def choose_spans(spans: Sequence[Sequence[int]], scores: Sequence[float]) -> list[int]:
    """Indices of spans (first and last token) that do not overlap, the best first served."""
    taken: set[int] = set()
    chosen = []
    for index in sorted(range(len(spans)), key=lambda i: -scores[i]):
        tokens = range(spans[index][0], spans[index][1] + 1)
        if taken.isdisjoint(tokens):
            taken.update(tokens)
            chosen.append(index)
    return sorted(chosen)


def choose_parents(options: Sequence[Choices]) -> list[int | None]:
    """Give each entity its best parent that closes no cycle, the surest entities first."""
    edges = [(-p, child, parent) for child, row in enumerate(options) for parent, p in row.items()]
    parents: dict[int, int | None] = {}
    height = [0] * len(options)
    for _, child, parent in sorted(edges, key=lambda edge: edge[:2]):
        if child in parents:
            continue
        ancestors = []
        node = parent
        while node is not None:
            ancestors.append(node)
            node = parents.get(node)
        if child not in ancestors and len(ancestors) + height[child] < MAX_DEPTH:
            parents[child] = parent
            for steps, ancestor in enumerate(ancestors, start=1):
                height[ancestor] = max(height[ancestor], height[child] + steps)
    return [parents.get(child) for child in range(len(options))]


def choose_mentions(
    scores: Scores, encodings: Sequence[Encoding], config: DtsaCorefConfig, priority: Tensor
) -> tuple[list[dict[int, Mention]], Tensor]:
    """The chosen mentions of each review, by candidate index, and the `(batch, M)` mask of them.

    Of two that overlap, the one with the higher `priority` is kept.
    """
    spans, ranks = scores["spans"].numpy(), priority.numpy()
    probabilities = scores["mention_logits"].sigmoid().numpy()
    sentiments = scores["sentiment_logits"].softmax(-1).numpy()
    reviews = []
    kept = np.zeros(probabilities.shape, dtype=bool)
    for row, encoding in enumerate(encodings):
        chosen = np.flatnonzero(probabilities[row] > config.mention_threshold)
        if not config.allow_overlaps:
            chosen = chosen[choose_spans(spans[row, chosen].tolist(), ranks[row, chosen].tolist())]
        kept[row, chosen] = True
        starts, ends = encoding.offsets[spans[row, chosen], (0, 1)].T
        columns = (starts, ends, probabilities[row, chosen], sentiments[row, chosen])
        fields = zip(*(column.tolist() for column in columns), strict=True)
        reviews.append({i: Mention(*f) for i, f in zip(chosen.tolist(), fields, strict=True)})
    return reviews, torch.from_numpy(kept)


def possible_partners(partners: Tensor, kept: Tensor) -> Tensor:
    """`(batch, M, K)`: which of each candidate's partners are other, chosen mentions."""
    return kept[:, partners] & (partners >= 0) & (partners != torch.arange(len(partners))[:, None])


def note_choices(
    reviews: list[dict[int, Mention]], kept: Tensor, partners: Tensor, **tables: Tensor
) -> None:
    """Fill the mentions' `antecedents` and `parents`, each from `(batch, M, 1 + K)` chances."""
    for name, chances in tables.items():
        table = chances.numpy()
        rows, indices, choices = np.nonzero((table > NEGLIGIBLE) & kept.numpy()[..., None])
        others = np.where(choices > 0, partners.numpy()[indices, choices - 1], -1)
        found = (rows, indices, others, table[rows, indices, choices])
        for row, index, other, p in zip(*(column.tolist() for column in found), strict=True):
            getattr(reviews[row][index], name)[None if other < 0 else other] = p


def build_entities(
    text: str, mentions: dict[int, Mention], clusters: list[Cluster], config: DtsaCorefConfig
) -> list[Entity]:
    """Pool each cluster's votes. A score multiplies the chances of all that its target needs."""
    cluster_of: dict[int | None, int | None] = {None: None}
    cluster_of.update({i: n for n, cluster in enumerate(clusters) for i in cluster.members})
    options, sentiments = [], []
    for number, cluster in enumerate(clusters):
        voters = [mentions[i] for i in cluster.voters]
        votes: Choices = defaultdict(float, {None: 1e-6})
        for voter in voters:
            for parent, probability in voter.parents.items():
                if cluster_of[parent] != number:
                    votes[cluster_of[parent]] += probability
        total = sum(votes.values())
        options.append({parent: vote / total for parent, vote in votes.items()})
        columns = zip(*(voter.sentiments for voter in voters), strict=True)
        sentiments.append([sum(column) / len(voters) for column in columns])

    parents = choose_parents(options)
    entities = []
    for number, (cluster, sentiment) in enumerate(zip(clusters, sentiments, strict=True)):
        label = sentiment.index(max(sentiment))
        confidence = sentiment[label]
        node: int | None = number
        while node is not None:
            confidence *= clusters[node].confidence * options[node][parents[node]]
            node = parents[node]
        spans = [(mentions[i].start, mentions[i].end) for i in cluster.members]
        entity = make_entity(text, spans, (None, *config.sentiment_labels)[label], parents[number])
        entity["name"] = text[mentions[cluster.naming].start : mentions[cluster.naming].end]
        entity["score"] = calibrate(confidence, config.calibration)
        entities.append(entity)
    return entities
