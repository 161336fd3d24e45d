"""The default head: finds mentions, then decides sentiment and parent for whole entities."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_dtsa_coref import DtsaCorefConfig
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
    take,
    whole_words,
)

ATTENTION_HEADS = 4
# Mentions attend within segments of this many tokens, which keeps long texts linear.
SEGMENT = 1536
# Spans above this logit (a probability of 0.05) get a second look.
CANDIDATE_LOGIT = -3.0
# Untrained scorers start here, so that they say "no mention" and "no relation".
MENTION_PRIOR, RELATION_PRIOR = -4.0, -3.0
DISTANCE_EDGES = (1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 45, 70, 110)
DISTANCES = 2 * len(DISTANCE_EDGES) + 1
RANKS = 4
# Sizes of the pair features: token distance, rank distance, equal words, the partner's rank.
PAIR_FEATURES = (DISTANCES, 2 * RANKS + 1, 6, RANKS)


class Mentions(NamedTuple):
    """Candidates: `(batch, M)` token indices, ranks and the numbers of their edge words."""

    first: Tensor
    last: Tensor
    rank: Tensor
    first_word: Tensor
    last_word: Tensor

    @classmethod
    def at(cls, spans: Tensor, word_ids: Tensor, width: int) -> "Mentions":
        first, last = first_and_last(spans, width).unbind(-1)
        rank = torch.arange(spans.shape[1], device=spans.device).expand_as(spans)
        return cls(first, last, rank, take(word_ids[..., 0], first), take(word_ids[..., 1], last))

    def select(self, index: Tensor) -> "Mentions":
        return Mentions(*(field[:, index] for field in self))


def distance_buckets(distance: Tensor) -> Tensor:
    """Signed token distances to `DISTANCES` classes, finer nearby."""
    edges = torch.tensor(DISTANCE_EDGES, device=distance.device)
    reach = torch.arange(-DISTANCE_EDGES[-1], DISTANCE_EDGES[-1] + 1, device=distance.device)
    table = len(DISTANCE_EDGES) + reach.sign() * torch.bucketize(reach.abs(), edges, right=True)
    return table[distance.clamp(-DISTANCE_EDGES[-1], DISTANCE_EDGES[-1]) + DISTANCE_EDGES[-1]]


def pair_features(mentions: Mentions, partners: Mentions) -> Tensor:
    """`(batch, M, K, sum(PAIR_FEATURES))` indicators."""
    own = Mentions(*(field[:, :, None] for field in mentions))
    other = Mentions(*(field[:, None, :] for field in partners))
    words = (own.first_word == other.first_word) + 2 * (own.last_word == other.last_word)
    overlap = (own.first <= other.last) & (other.first <= own.last)
    classes = torch.broadcast_tensors(
        distance_buckets(other.last - own.last),
        (other.rank - own.rank).clamp(-RANKS, RANKS) + RANKS,
        torch.where(overlap, 4 + (own.rank == other.rank), words),
        other.rank.clamp(max=RANKS - 1),
    )
    shifts = torch.tensor((0, *PAIR_FEATURES[:-1]), device=words.device).cumsum(0)
    indicators = torch.zeros(*words.shape, sum(PAIR_FEATURES), device=words.device)
    return indicators.scatter_(-1, torch.stack(classes, -1) + shifts, 1.0)


class SpanScorer(nn.Module):
    """Scores every span of the band: start and end terms, their dot product, a width bias."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.edges = nn.Linear(size, 2 * size)
        self.start = nn.Linear(size, size // 4 + 1)
        self.end = nn.Linear(size, size // 4 + 1)
        self.width_bias = nn.Embedding(width, 1)

    def forward(self, states: Tensor) -> Tensor:
        width, length = self.width_bias.num_embeddings, states.shape[1]
        starts, ends = F.gelu(self.edges(states)).chunk(2, -1)
        starts, ends = self.start(starts).float(), self.end(ends).float()
        # With a constant 1 facing each unary term, one dot product holds all three terms.
        scale, ones = starts.shape[-1] ** -0.5, torch.ones_like(starts[..., :1])
        starts = torch.cat([starts[..., 1:] * scale, starts[..., :1], ones], -1)
        ends = F.pad(torch.cat([ends[..., 1:], ones, ends[..., :1]], -1), (0, 0, 0, width - 1))
        scores = torch.stack([(starts * ends[:, w : w + length]).sum(-1) for w in range(width)], -1)
        return scores + self.width_bias.weight[:, 0].float() + MENTION_PRIOR


class BiasedAttention(nn.Module):
    """Multi-head attention with an additive `(batch, queries, keys, heads)` bias."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.query = nn.Linear(size, size)
        self.key_value = nn.Linear(size, 2 * size)
        self.output = nn.Linear(size, size)

    def forward(self, queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (ATTENTION_HEADS, -1)).transpose(1, 2)
            for part in (self.query(queries), *self.key_value(keys).chunk(2, -1))
        )
        mask = bias.permute(0, 3, 1, 2).to(query.dtype).contiguous()
        attended = F.scaled_dot_product_attention(query, key, value, attn_mask=mask)
        return self.output(attended.transpose(1, 2).flatten(2))


class MentionLayer(nn.Module):
    """A decoder layer: mentions attend to the tokens, then to each other."""

    # Biases are learnt at the pace of the other weights, but must grow to several units.
    BIAS_GAIN = 8.0

    def __init__(self, size: int, dropout: float) -> None:
        super().__init__()
        self.token_bias = nn.Embedding(DISTANCES, ATTENTION_HEADS)
        self.pair_bias = nn.Linear(sum(PAIR_FEATURES), ATTENTION_HEADS, bias=False)
        self.to_tokens = BiasedAttention(size)
        self.to_mentions = BiasedAttention(size)
        self.feed_forward = nn.Sequential(
            nn.Linear(size, 2 * size), nn.GELU(), nn.Linear(2 * size, size)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(3))
        self.dropout = nn.Dropout(dropout)

    def forward(
        self,
        vectors: Tensor,
        is_mention: Tensor,
        pairs: Tensor,
        states: Tensor,
        is_token: Tensor,
        distances: Tensor,
    ) -> Tensor:
        bias = self.token_bias(distances) * self.BIAS_GAIN
        bias = bias.masked_fill(~is_token[:, None, :, None], MASKED)
        vectors = vectors + self.dropout(self.to_tokens(self.norms[0](vectors), states, bias))
        bias = self.pair_bias(pairs) * self.BIAS_GAIN
        bias = bias.masked_fill(~is_mention[:, None, :, None], MASKED)
        normed = self.norms[1](vectors)
        vectors = vectors + self.dropout(self.to_mentions(normed, normed, bias))
        return vectors + self.dropout(self.feed_forward(self.norms[2](vectors)))


class PairScorer(nn.Module):
    """`(batch, M, K, relations)` logits from an MLP plus a bilinear term for each relation."""

    def __init__(self, size: int, relations: int) -> None:
        super().__init__()
        self.hidden, self.relations = size // 2, relations
        self.own = nn.Linear(size, self.hidden * (1 + relations))
        self.other = nn.Linear(size, self.hidden * (1 + relations))
        self.features = nn.Linear(sum(PAIR_FEATURES), self.hidden, bias=False)
        self.output = nn.Linear(self.hidden, relations)

    def forward(self, vectors: Tensor, partners: Tensor, features: Tensor) -> Tensor:
        own = self.own(vectors).unflatten(-1, (-1, self.hidden))
        other = self.other(partners).unflatten(-1, (-1, self.hidden))
        hidden = own[:, :, None, 0] + other[:, None, :, 0] + self.features(features * 4)
        bilinear = torch.einsum("bmrh,bkrh->bmkr", own[:, :, 1:], other[:, :, 1:])
        scores = self.output(F.gelu(hidden)).float() + bilinear.float() * self.hidden**-0.5
        return scores + RELATION_PRIOR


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
    label_layer = "classifier."

    def __init__(self, config: DtsaCorefConfig) -> None:
        super().__init__()
        size, self.width = config.head_size or 0, config.span_width
        self.project = nn.Sequential(
            nn.Linear(config.encoder_config.hidden_size, size), nn.LayerNorm(size)
        )
        self.span_scorer = SpanScorer(size, self.width)
        self.span_vector = nn.Linear(2 * size, size)
        self.width_vector = nn.Embedding(self.width, size)
        self.layers = nn.ModuleList(MentionLayer(size, config.head_dropout) for _ in range(2))
        self.cluster_norm = nn.LayerNorm(size)
        self.cluster_scorer = PairScorer(size, 1)
        self.cluster_vector = nn.Linear(size, size)
        self.norm = nn.LayerNorm(size)
        self.pair_scorer = PairScorer(size, 2)
        self.classifier = nn.Linear(size, 2 + len(config.sentiment_labels))
        self.dropout = nn.Dropout(config.head_dropout)

    def forward(
        self, passes: list[Tensor], is_token: Tensor, word_ids: Tensor, gold: Gold | None
    ) -> DtsaCorefOutput:
        [states] = passes
        scores = self.span_scorer(states).masked_fill(~whole_words(word_ids, self.width), MASKED)
        # At most two widths for each start, which bounds the work of an untrained model.
        best = torch.zeros_like(scores, dtype=torch.bool)
        best.scatter_(-1, scores.topk(min(2, self.width)).indices, True)
        proposed = best & (scores > CANDIDATE_LOGIT)
        chosen = proposed if gold is None else proposed | (gold.spans > 0)

        segments = [
            self._read_segment(start, chosen, states, is_token, word_ids, gold)
            for start in range(0, states.shape[1], SEGMENT)
        ]
        spans, vectors, losses = (torch.cat(parts, 1) for parts in zip(*segments, strict=True))
        order = positions(spans >= 0)
        spans, vectors = take(spans, order).masked_fill(order < 0, -1), take(vectors, order)

        mentions = Mentions.at(spans, word_ids, self.width)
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
        output = DtsaCorefOutput(
            spans=first_and_last(spans, self.width),
            mention_logits=mention_logits.masked_fill(spans < 0, MASKED),
            sentiment_logits=classes[..., 1:],
            partners=partners,
            coreference_logits=relations[..., 0],
            parent_logits=relations[..., 1],
        )
        if gold is None:
            return output

        entity = gold.entity_at(spans)
        # A gold span that was not proposed would teach the second look that low scores are right.
        rescored = take((proposed & (gold.spans >= 0)).flatten(1), spans) & (spans >= 0)
        loss = (
            binary_loss(scores, gold.spans > 0, gold.spans >= 0)
            + binary_loss(mention_logits, entity > 0, rescored) / 2
            + class_loss(classes[..., 1:], gold.sentiment_of(entity))
            + self._relation_loss(relations, partners, entity, gold)
            + losses.sum() / 2
        )
        return DtsaCorefOutput(loss=loss, **output)

    def _read_segment(
        self,
        start: int,
        chosen: Tensor,
        states: Tensor,
        is_token: Tensor,
        word_ids: Tensor,
        gold: Gold | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The candidates that start in one segment, their vectors and their clustering losses."""
        segment = slice(start, start + SEGMENT)
        spans = positions(chosen[:, segment].flatten(1))
        is_mention = spans >= 0
        spans = spans + start * self.width * is_mention
        mentions = Mentions.at(spans, word_ids, self.width)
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
        weights = (same.sigmoid() * is_mention[:, None]).masked_fill(itself, 1.0)
        weights = (weights / weights.sum(-1, keepdim=True)).to(normed.dtype)
        vectors = self.layers[1](vectors + self.cluster_vector(weights @ normed), *context)

        losses = torch.zeros_like(same[..., 0])
        if gold is not None:
            entity = gold.entity_at(spans)
            counted = (entity > 0)[..., None] & is_mention[:, None] & ~itself
            counted &= gold.has_coreference[:, None, None]
            truth = (entity[..., None] == entity[:, None]).float()
            losses = F.binary_cross_entropy_with_logits(same, truth, reduction="none")
            losses = (losses * counted).sum(-1)
        return spans, self.norm(vectors), losses

    @staticmethod
    def _relation_loss(relations: Tensor, partners: Tensor, entity: Tensor, gold: Gold) -> Tensor:
        """The antecedent and parent losses, among true mentions, as decoding sees them."""
        rank = torch.arange(len(partners), device=partners.device)[:, None]
        other = entity[:, partners] * (partners >= 0)
        both = (entity > 0)[..., None] & (other > 0)
        earlier = both & (partners < rank) & gold.has_coreference[:, None, None]
        same = entity[..., None] == other
        parent = gold.parent_of(entity)
        return choice_loss(
            relations[..., 0], earlier, same, ~(same & earlier).any(-1)
        ) + choice_loss(
            relations[..., 1], both & (partners != rank), parent[..., None] == other, parent == 0
        )
