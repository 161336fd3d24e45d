"""From the model's scores to entities: choose mentions, cluster them, and build the tree."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .configuration_dtsa_coref import DtsaCorefConfig
from .processing_dtsa_coref import Encoding
from .records_dtsa_coref import Entity, keep_sure, make_entity, naming_index
from .spans_dtsa_coref import MASKED, DtsaCorefOutput

# A choice among mentions or entities, with its probability. The key None is for "none".
Choices = dict[int | None, float]
NEGLIGIBLE = 0.002
MAX_DEPTH = 8


@dataclass
class Mention:
    """A chosen span, in characters. Its choices refer to other mentions of the same review."""

    start: int
    end: int
    probability: float
    sentiments: list[float]
    can_name: bool = True
    antecedents: Choices = field(default_factory=dict)
    parents: Choices = field(default_factory=dict)


@dataclass
class Cluster:
    """Mentions of one thing; those in `voters` decide its sentiment and parent."""

    members: list[int]
    voters: list[int]
    naming: int
    confidence: float


def decode(
    output: DtsaCorefOutput,
    encodings: Sequence[Encoding],
    config: DtsaCorefConfig,
    min_score: float | None = None,
) -> list[list[Entity]]:
    """The entities of each review in a batch."""
    scores = {name: tensor.detach().cpu() for name, tensor in output.items()}
    reviews = _read_mentions(scores, encodings, config)
    group = cluster_by_antecedents if config.head == "entity" else cluster_around_names
    limit = config.min_score if min_score is None else min_score
    return [
        keep_sure(
            {"entities": _build_entities(e.text, mentions, group(e.text, mentions), config)}, limit
        )["entities"]
        for e, mentions in zip(encodings, reviews, strict=True)
    ]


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


def cluster_by_antecedents(text: str, mentions: dict[int, Mention]) -> list[Cluster]:
    """Each mention joins the cluster that holds most of its antecedent probability."""
    groups: list[list[int]] = []
    group_of: dict[int | None, int | None] = {None: None}
    sureness = {}
    for index, mention in mentions.items():
        votes: Choices = defaultdict(float, {None: 0.0})
        for antecedent, probability in mention.antecedents.items():
            votes[group_of[antecedent]] += probability
        best = max(votes, key=votes.__getitem__)
        sureness[index] = votes[best]
        if best is None:
            best = len(groups)
            groups.append([])
        groups[best].append(index)
        group_of[index] = best
    clusters = []
    for members in groups:
        naming = members[naming_index([text[mentions[i].start : mentions[i].end] for i in members])]
        clusters.append(
            Cluster(members, members, naming, mentions[naming].probability * sureness[naming])
        )
    return clusters


def cluster_around_names(text: str, mentions: dict[int, Mention]) -> list[Cluster]:
    """The left path's spans are the entities; the right path's join the one they corefer with."""
    clusters = {i: Cluster([i], [i], i, m.probability) for i, m in mentions.items() if m.can_name}
    owner: dict[int | None, Cluster] = dict(clusters.items())
    links = [
        (probability, index, partner)
        for index, mention in mentions.items()
        for partner, probability in mention.antecedents.items()
        if probability > 0.5 and not mention.can_name
    ]
    for _, index, partner in sorted(links, reverse=True):
        if index not in owner and partner in owner:
            owner[index] = owner[partner]
            owner[index].members.append(index)
    return list(clusters.values())


def calibrate(confidence: float, calibration: Sequence[float]) -> float:
    """Map a raw confidence to a score, linearly in logits."""
    confidence = min(max(confidence, 1e-6), 1 - 1e-6)
    logit = calibration[0] * math.log(confidence / (1 - confidence)) + calibration[1]
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)


def _read_mentions(
    scores: dict[str, Tensor], encodings: Sequence[Encoding], config: DtsaCorefConfig
) -> list[dict[int, Mention]]:
    """The chosen mentions of each review, by candidate index, with their likely relations."""
    spans = scores["spans"].numpy()
    probabilities = scores["mention_logits"].sigmoid().numpy()
    sentiments = scores["sentiment_logits"].softmax(-1).numpy()
    priority, can_name = probabilities, np.ones(probabilities.shape, dtype=bool)
    if "naming_logits" in scores:
        # A wrong pairing of a start with an end is longer than the spans that it joins, or is
        # classed as not judged, so it gives way to them.
        can_name = (scores["naming_logits"] > MASKED).numpy()
        priority = can_name * (2 - sentiments[..., 0]) - (spans[..., 1] - spans[..., 0]) / 100

    reviews = []
    kept = np.zeros(probabilities.shape, dtype=bool)
    for row, encoding in enumerate(encodings):
        chosen = np.flatnonzero(probabilities[row] > config.mention_threshold)
        if not config.allow_overlaps:
            chosen = chosen[
                choose_spans(spans[row, chosen].tolist(), priority[row, chosen].tolist())
            ]
        kept[row, chosen] = True
        starts, ends = encoding.offsets[spans[row, chosen], (0, 1)].T
        columns = (starts, ends, *(x[row, chosen] for x in (probabilities, sentiments, can_name)))
        fields = zip(*(column.tolist() for column in columns), strict=True)
        reviews.append({i: Mention(*f) for i, f in zip(chosen.tolist(), fields, strict=True)})

    partners = scores["partners"].numpy()
    relations = _relation_probabilities(scores, torch.from_numpy(kept), torch.from_numpy(can_name))
    for name, table in zip(("antecedents", "parents"), relations, strict=True):
        rows, indices, choices = np.nonzero((table > NEGLIGIBLE) & kept[..., None])
        others = np.where(choices > 0, partners[indices, choices - 1], -1)
        found = (rows, indices, others, table[rows, indices, choices])
        for row, index, other, p in zip(*(column.tolist() for column in found), strict=True):
            getattr(reviews[row][index], name)[None if other < 0 else other] = p
    return reviews


def _relation_probabilities(
    scores: dict[str, Tensor], kept: Tensor, can_name: Tensor
) -> tuple[np.ndarray, np.ndarray]:
    """`(batch, M, 1 + K)` for coreference and for parents, among kept mentions; 0 is "none"."""
    partners, coreference, parent = (
        scores[name] for name in ("partners", "coreference_logits", "parent_logits")
    )
    rank = torch.arange(len(partners))[:, None]
    allowed = kept[:, partners] & (partners >= 0) & (partners != rank)
    if "naming_logits" not in scores:
        return (
            F.pad(coreference.masked_fill(~allowed | (partners > rank), MASKED), (1, 0))
            .softmax(-1)
            .numpy(),
            F.pad(parent.masked_fill(~allowed, MASKED), (1, 0)).softmax(-1).numpy(),
        )
    # The paper classifies each pair alone: an edge holds where its class beats the other two.
    classes = F.pad(torch.stack([coreference, parent], -1), (1, 0)).softmax(-1)
    edges = classes[..., 2] * (allowed & can_name[:, partners] & (classes.argmax(-1) == 2))
    none = (1 - edges.amax(-1, keepdim=True)).minimum(
        torch.where(edges > 0, edges, 2).amin(-1, True) / 2
    )
    return F.pad(classes[..., 1] * allowed, (1, 0)).numpy(), torch.cat([none, edges], -1).numpy()


def _build_entities(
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
