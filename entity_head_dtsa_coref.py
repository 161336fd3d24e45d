"""The default head: finds mentions, then decides sentiment and parent for whole entities."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_dtsa_coref import DtsaCorefConfig
from .entity_decoding_dtsa_coref import decode
from .layers_dtsa_coref import (
    Candidates,
    PairScorer,
    SpanLayer,
    SpanScorer,
    distance_buckets,
    pair_features,
    propose,
)
from .opinion_head_dtsa_coref import OpinionHead
from .records_dtsa_coref import ROLES
from .spans_dtsa_coref import (
    MASKED,
    DtsaCorefOutput,
    Gold,
    binary_loss,
    class_loss,
    first_and_last,
    join_blocks,
    partner_blocks,
    positions,
    spans_starting_in,
    take,
    whole_words,
)

# Mentions attend within segments of this many tokens, which keeps long texts linear.
SEGMENT = 1536


class Segment(NamedTuple):
    """One segment's candidates and vectors, with the chances that two corefer and their loss."""

    spans: Tensor
    vectors: Tensor
    together: Tensor
    loss: Tensor


def sum_over_clusters(values: Tensor, segments: list[Segment]) -> Tensor:
    """For each of the text's candidates, the sum of `values` over those that probably corefer."""
    is_mention = torch.cat([segment.spans for segment in segments], 1) >= 0
    parts = take(values, is_mention.cumsum(1) - 1).split([s.spans.shape[1] for s in segments], 1)
    sums = [s.together.to(part.dtype) @ part for s, part in zip(segments, parts, strict=True)]
    return take(torch.cat(sums, 1), positions(is_mention))


def choice_loss(logits: Tensor, allowed: Tensor, right: Tensor, none_is_right: Tensor) -> Tensor:
    """Minus the log of the summed probability of the right choices, "none" being one of them.

    A row with no right choice costs nothing.
    """
    choices = F.pad(logits.masked_fill(~allowed, MASKED), (1, 0))
    right = torch.cat([none_is_right[..., None], right & allowed], -1)
    losses = choices.logsumexp(-1) - choices.masked_fill(~right, MASKED).logsumexp(-1)
    return (losses * right.any(-1)).sum()


class EntityHead(nn.Module):
    """Spans, a layer over mentions, pooling over likely clusters, a second layer, then pairs."""

    encoder_passes = 1
    label_layers = {
        "classifier": "sentiment_labels",
        "opinions.classifier": "sentiment_labels",
        "opinions.topics": "topic_labels",
        "opinions.mention_topics": "topic_labels",
    }
    decode = staticmethod(decode)

    def __init__(self, config: DtsaCorefConfig) -> None:
        super().__init__()
        size, self.width = config.head_size or 0, config.span_width
        self.project = nn.Sequential(
            nn.Linear(config.encoder_config.hidden_size, size), nn.LayerNorm(size)
        )
        self.span_scorer = SpanScorer(size, self.width)
        self.span_vector = nn.Linear(2 * size, size)
        self.width_vector = nn.Embedding(self.width, size)
        self.layers = nn.ModuleList(SpanLayer(size, config.head_dropout) for _ in range(2))
        self.cluster_norm = nn.LayerNorm(size)
        self.cluster_scorer = PairScorer(size, 1)
        self.cluster_vector = nn.Linear(size, size)
        self.norm = nn.LayerNorm(size)
        self.pair_scorer = PairScorer(size, 2)
        self.classifier = nn.Linear(size, 2 + len(config.sentiment_labels))
        self.roles = nn.Linear(size, len(ROLES)) if config.finds_roles else None
        self.opinions = OpinionHead(config) if config.finds_opinions else None
        self.dropout = nn.Dropout(config.head_dropout)

    def forward(
        self, passes: list[Tensor], is_token: Tensor, word_ids: Tensor, gold: Gold | None
    ) -> DtsaCorefOutput:
        [states] = passes
        scores = self.span_scorer(states).masked_fill(~whole_words(word_ids, self.width), MASKED)
        proposed = propose(scores)
        chosen = proposed if gold is None else proposed | (gold.labels > 0)

        segments = [
            self._read_segment(start, chosen, states, is_token, word_ids, gold)
            for start in range(0, states.shape[1], SEGMENT)
        ]
        spans = torch.cat([segment.spans for segment in segments], 1)
        vectors = torch.cat([segment.vectors for segment in segments], 1)
        order = positions(spans >= 0)
        spans, vectors = take(spans, order).masked_fill(order < 0, -1), take(vectors, order)

        mentions = Candidates.at(spans, word_ids, self.width)
        blocks = partner_blocks(spans.shape[1], spans.device)
        pair_logits = [
            self.pair_scorer(
                vectors[:, rows],
                vectors[:, others],
                pair_features(mentions.select(rows), mentions.select(others)).to(vectors.dtype),
            )
            for rows, others in blocks
        ]
        partners, relations = join_blocks(blocks, pair_logits)
        classes = self.classifier(vectors).float()
        mention_logits = take(scores.flatten(1), spans) + classes[..., 0]
        mention_logits = mention_logits.masked_fill(spans < 0, MASKED)
        found = {
            "spans": first_and_last(spans, self.width),
            "mention_logits": mention_logits,
            "partners": partners,
            "coreference_logits": relations[..., 0],
            "parent_logits": relations[..., 1],
        }
        if self.roles is not None:
            found["role_logits"] = self.roles(vectors).float()
        if self.opinions is not None:
            opinions = self.opinions(
                states, is_token, word_ids, mentions, vectors, mention_logits.detach(), gold
            )
            found.update(opinions.scores)
            heard = self.opinions.hear(sum_over_clusters(opinions.voices, segments))
            classes = self.classifier(vectors + heard).float()
        found["sentiment_logits"] = classes[..., 1:]
        if gold is None:
            return DtsaCorefOutput(**found)

        entity = gold.entity_at(spans)
        # A gold span that was not proposed would teach the second look that low scores are right.
        rescored = take((proposed & (gold.labels >= 0)).flatten(1), spans) & (spans >= 0)
        terms = {
            "span": binary_loss(scores, gold.labels > 0, gold.labels >= 0),
            "mention": binary_loss(mention_logits, entity > 0, rescored),
            "cluster": torch.stack([segment.loss for segment in segments]).sum(),
            "sentiment": class_loss(classes[..., 1:], take(gold.entity_sentiments, entity)),
            **self._relation_losses(relations, partners, entity, gold),
        }
        if self.roles is not None:
            terms["role"] = class_loss(found["role_logits"], take(gold.entity_roles, entity))
        if self.opinions is not None:
            terms.update(self.opinions.loss_terms(opinions, entity, gold))
        return DtsaCorefOutput(loss=self.weigh(terms), **found)

    def weigh(self, terms: dict[str, Tensor]) -> Tensor:
        """The sum of the loss terms, of which the auxiliary ones count half."""
        halved = ("mention", "cluster", "role", "opinion")
        return torch.stack([x / 2 if name in halved else x for name, x in terms.items()]).sum()

    def _read_segment(
        self,
        start: int,
        chosen: Tensor,
        states: Tensor,
        is_token: Tensor,
        word_ids: Tensor,
        gold: Gold | None,
    ) -> Segment:
        """The candidates that start in one segment."""
        segment = slice(start, start + SEGMENT)
        spans = spans_starting_in(chosen, segment)
        is_mention = spans >= 0
        mentions = Candidates.at(spans, word_ids, self.width)
        edges = torch.cat([take(states, mentions.first), take(states, mentions.last)], -1)
        vectors = self.span_vector(self.dropout(edges))
        vectors = vectors + self.width_vector(mentions.last - mentions.first)

        tokens = torch.arange(states.shape[1], device=spans.device)[segment]
        pairs = pair_features(mentions, mentions).to(states.dtype)
        distances = distance_buckets(tokens - mentions.last[..., None])
        context = (is_mention, pairs, states[:, segment], is_token[:, segment], distances)

        vectors = self.layers[0](vectors, *context)
        normed = self.cluster_norm(vectors)
        same = self.cluster_scorer(normed, normed, pairs)[..., 0]
        same = (same + same.mT) / 2
        itself = torch.eye(spans.shape[1], dtype=torch.bool, device=spans.device)
        together = (same.sigmoid() * is_mention[:, None]).masked_fill(itself, 1.0)
        weights = (together / together.sum(-1, keepdim=True)).to(normed.dtype)
        vectors = self.layers[1](vectors + self.cluster_vector(weights @ normed), *context)

        loss = same.new_zeros(())
        if gold is not None:
            entity = gold.entity_at(spans)
            counted = (entity > 0)[..., None] & is_mention[:, None] & ~itself
            counted &= gold.has_coreference[:, None, None]
            truth = entity[..., None] == entity[:, None]
            loss = binary_loss(same, truth, counted)
        return Segment(spans, self.norm(vectors), together.detach(), loss)

    @staticmethod
    def _relation_losses(
        relations: Tensor, partners: Tensor, entity: Tensor, gold: Gold
    ) -> dict[str, Tensor]:
        """The antecedent and parent losses, among true mentions, as decoding sees them."""
        rank = torch.arange(len(partners), device=partners.device)[:, None]
        other = entity[:, partners] * (partners >= 0)
        both = (entity > 0)[..., None] & (other > 0)
        earlier = both & (partners < rank) & gold.has_coreference[:, None, None]
        same = entity[..., None] == other
        parent = take(gold.entity_parents, entity)
        is_first, not_itself = ~(same & earlier).any(-1), both & (partners != rank)
        return {
            "antecedent": choice_loss(relations[..., 0], earlier, same, is_first),
            "parent": choice_loss(
                relations[..., 1], not_itself, parent[..., None] == other, parent == 0
            ),
        }
