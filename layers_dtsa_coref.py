"""The entity head's layers, which serve mentions and opinions alike."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .spans_dtsa_coref import MASKED, first_and_last, take

ATTENTION_HEADS = 4
# Spans above this logit (a probability of 0.05) get a second look.
CANDIDATE_LOGIT = -3.0
# Untrained scorers start here, so that they say "no mention" and "no relation".
MENTION_PRIOR, RELATION_PRIOR = -4.0, -3.0
DISTANCE_EDGES = (1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 45, 70, 110)
DISTANCES = 2 * len(DISTANCE_EDGES) + 1
RANKS = 4
# Sizes of the pair features: token distance, rank distance, equal words, the partner's rank.
PAIR_FEATURES = (DISTANCES, 2 * RANKS + 1, 6, RANKS)


class Candidates(NamedTuple):
    """Spans: `(batch, M)` token indices, ranks and the numbers of their edge words."""

    first: Tensor
    last: Tensor
    rank: Tensor
    first_word: Tensor
    last_word: Tensor

    @classmethod
    def at(cls, spans: Tensor, word_ids: Tensor, width: int) -> "Candidates":
        first, last = first_and_last(spans, width).unbind(-1)
        rank = torch.arange(spans.shape[1], device=spans.device).expand_as(spans)
        return cls(first, last, rank, take(word_ids[..., 0], first), take(word_ids[..., 1], last))

    def select(self, index: Tensor) -> "Candidates":
        return Candidates(*(field[:, index] for field in self))


def distance_buckets(distance: Tensor) -> Tensor:
    """Signed token distances to `DISTANCES` classes, finer nearby."""
    edges = torch.tensor(DISTANCE_EDGES, device=distance.device)
    reach = torch.arange(-DISTANCE_EDGES[-1], DISTANCE_EDGES[-1] + 1, device=distance.device)
    table = len(DISTANCE_EDGES) + reach.sign() * torch.bucketize(reach.abs(), edges, right=True)
    return table[distance.clamp(-DISTANCE_EDGES[-1], DISTANCE_EDGES[-1]) + DISTANCE_EDGES[-1]]


def pair_features(mentions: Candidates, partners: Candidates) -> Tensor:
    """`(batch, M, K, sum(PAIR_FEATURES))` indicators."""
    own = Candidates(*(field[:, :, None] for field in mentions))
    other = Candidates(*(field[:, None, :] for field in partners))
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


def propose(scores: Tensor) -> Tensor:
    """Which spans of the band are candidates.

    There are at most two widths for each start, which bounds the work of an untrained model.
    """
    best = torch.zeros_like(scores, dtype=torch.bool)
    best.scatter_(-1, scores.topk(min(2, scores.shape[-1])).indices, True)
    return best & (scores > CANDIDATE_LOGIT)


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


class SpanLayer(nn.Module):
    """A decoder layer: spans attend to the tokens, then to each other and to any `others`.

    `pairs` holds one set of pair features for each of the `kinds` of span that they attend to.
    """

    # Biases are learnt at the pace of the other weights, but must grow to several units.
    BIAS_GAIN = 8.0

    def __init__(self, size: int, dropout: float, kinds: int = 1) -> None:
        super().__init__()
        self.token_bias = nn.Embedding(DISTANCES, ATTENTION_HEADS)
        self.pair_bias = nn.Linear(kinds * sum(PAIR_FEATURES), ATTENTION_HEADS, bias=False)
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
        is_span: Tensor,
        pairs: Tensor,
        states: Tensor,
        is_token: Tensor,
        distances: Tensor,
        others: Tensor | None = None,
    ) -> Tensor:
        bias = self.token_bias(distances) * self.BIAS_GAIN
        bias = bias.masked_fill(~is_token[:, None, :, None], MASKED)
        vectors = vectors + self.dropout(self.to_tokens(self.norms[0](vectors), states, bias))
        bias = self.pair_bias(pairs) * self.BIAS_GAIN
        bias = bias.masked_fill(~is_span[:, None, :, None], MASKED)
        normed = self.norms[1](vectors)
        keys = normed if others is None else torch.cat([normed, others], 1)
        vectors = vectors + self.dropout(self.to_mentions(normed, keys, bias))
        return vectors + self.dropout(self.feed_forward(self.norms[2](vectors)))


class PairScorer(nn.Module):
    """`(batch, M, K, relations)` logits from an MLP plus a bilinear term for each relation."""

    HIDDEN_AT_ONCE = 2**22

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
        # A segment can have a thousand candidates, whose pairs' hidden states would be gigabytes.
        rows = max(1, self.HIDDEN_AT_ONCE // other[:, :, 0].numel())
        pieces = [
            self.output(F.gelu(a[:, :, None] + other[:, None, :, 0] + self.features(pairs * 4)))
            for a, pairs in zip(own[:, :, 0].split(rows, 1), features.split(rows, 1), strict=True)
        ]
        bilinear = torch.einsum("bmrh,bkrh->bmkr", own[:, :, 1:], other[:, :, 1:])
        scores = torch.cat(pieces, 1).float() + bilinear.float() * self.hidden**-0.5
        return scores + RELATION_PRIOR
