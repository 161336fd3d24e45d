"""The entity head's layers for opinions: their words, sentiments, entities and topics."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_dtsa_coref import DtsaCorefConfig
from .layers_dtsa_coref import (
    Candidates,
    PairScorer,
    SpanLayer,
    SpanScorer,
    distance_buckets,
    pair_features,
    propose,
)
from .spans_dtsa_coref import (
    IGNORE,
    MASKED,
    Gold,
    binary_loss,
    first_and_last,
    positions,
    spans_starting_in,
    take,
    whole_words,
)

# Opinions are read in segments of this many tokens. Each sees the tokens and mentions within a
# margin of it, and the text's first mentions, where the reviewed item is usually named.
SEGMENT, MARGIN, LEADING = 512, 128, 64
# Decoding often picks a span with other edges than the label's, so those spans learn its
# sentiment, entity and topic too. Together they have this weight, and the label's own span has 1.
NEAR_MISSES = 0.5
# Keeps the odds of a link, and their sums, finite.
LINK_LIMIT = 30.0


class Opinions(NamedTuple):
    """What the layers found.

    Args:
        scores: The opinions' fields of a `DtsaCorefOutput`.
        voices: `(batch, M, size)` the sum of what the opinions say of each mention.
        band: The first score of every span.
        was_proposed: `(batch, O)` whether the candidate is there for its score, not its label.
    """

    scores: dict[str, Tensor]
    voices: Tensor
    band: Tensor
    was_proposed: Tensor


class OpinionHead(nn.Module):
    """Spans, then one layer over the tokens, the other opinions and the mentions, then links."""

    def __init__(self, config: DtsaCorefConfig) -> None:
        super().__init__()
        size, self.width = config.head_size or 0, config.max_opinion_width
        self.span_scorer = SpanScorer(size, self.width)
        self.span_vector = nn.Linear(2 * size, size)
        self.width_vector = nn.Embedding(self.width, size)
        self.layer = SpanLayer(size, config.head_dropout, kinds=2)
        self.norm = nn.LayerNorm(size)
        self.link_scorer = PairScorer(size, 1)
        self.classifier = nn.Linear(size, 1 + len(config.sentiment_labels))
        self.has_topics = bool(config.topic_labels)
        if self.has_topics:
            self.topics = nn.Linear(size, len(config.topic_labels))
            self.mention_topics = nn.Linear(size, len(config.topic_labels))
        self.voice = nn.Linear(size, size // 4)
        # Makes the voices of an entity's opinions into a term of its sentiment's vector.
        self.hear = nn.Sequential(
            nn.Tanh(), nn.Linear(size // 4, size // 4), nn.GELU(), nn.Linear(size // 4, size)
        )
        self.dropout = nn.Dropout(config.head_dropout)

    def forward(
        self,
        states: Tensor,
        is_token: Tensor,
        word_ids: Tensor,
        mentions: Candidates,
        mention_vectors: Tensor,
        mention_logits: Tensor,
        gold: Gold | None,
    ) -> Opinions:
        band = self.span_scorer(states).masked_fill(~whole_words(word_ids, self.width), MASKED)
        proposed = propose(band)
        chosen = proposed if gold is None else proposed | (gold.opinion_labels > 0)
        segments = [
            self._read_segment(start, chosen, states, is_token, word_ids, mentions, mention_vectors)
            for start in range(0, states.shape[1], SEGMENT)
        ]

        voices = band.new_zeros(*mention_logits.shape, self.voice.out_features)
        logits = []
        for spans, vectors, partners, links in segments:
            classes = self.classifier(vectors).float()
            exists = (take(band.flatten(1), spans) + classes[..., 0]).masked_fill(spans < 0, MASKED)
            logits.append(torch.cat([exists[..., None], classes[..., 1:]], -1))
            likely = links + F.logsigmoid(take(mention_logits, partners))[:, None]
            weights = F.pad(likely, (1, 0)).softmax(-1)[..., 1:] * exists.sigmoid()[..., None]
            said = weights.detach().mT @ self.voice(vectors).float()
            voices = voices.scatter_add(1, partners.clamp(min=0)[..., None].expand_as(said), said)

        all_spans, all_vectors, all_partners, all_links = zip(*segments, strict=True)
        order = positions(torch.cat(all_spans, 1) >= 0)
        most = max(partners.shape[1] for partners in all_partners)

        def join(parts: list[Tensor] | tuple[Tensor, ...], padding: float) -> Tensor:
            joined = take(torch.cat(parts, 1), order)
            return joined.masked_fill(
                order.view(*order.shape, *[1] * (joined.ndim - 2)) < 0, padding
            )

        spans, classes = join(all_spans, -1), join(logits, MASKED)
        tables = [
            F.pad(partners, (0, most - partners.shape[1]), value=-1)[:, None].expand(
                -1, x.shape[1], -1
            )
            for partners, x in zip(all_partners, all_spans, strict=True)
        ]
        scores = {
            "opinion_spans": first_and_last(spans, self.width),
            "opinion_logits": classes[..., 0],
            "opinion_sentiment_logits": classes[..., 1:],
            "opinion_partners": join(tables, -1),
            "link_logits": join(
                [F.pad(x, (0, most - x.shape[2]), value=MASKED) for x in all_links], MASKED
            ),
        }
        if self.has_topics:
            scores["topic_logits"] = self.topics(join(all_vectors, 0)).float()
            scores["mention_topic_logits"] = self.mention_topics(mention_vectors).float()
        was_proposed = take(proposed.flatten(1), spans) & (spans >= 0)
        return Opinions(scores, voices.to(states.dtype), band, was_proposed)

    def _read_segment(
        self,
        start: int,
        chosen: Tensor,
        states: Tensor,
        is_token: Tensor,
        word_ids: Tensor,
        mentions: Candidates,
        mention_vectors: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The candidates that start in one segment: spans, vectors, partners and link logits."""
        spans = spans_starting_in(chosen, slice(start, start + SEGMENT))
        is_opinion = spans >= 0
        own = Candidates.at(spans, word_ids, self.width)
        low, high = max(0, start - MARGIN), start + SEGMENT + MARGIN
        tokens = torch.arange(states.shape[1], device=spans.device)[low:high]
        inside = (own.first[..., None] <= tokens) & (tokens <= own.last[..., None])
        mean = (inside / inside.sum(-1, keepdim=True).clamp(min=1)).to(states.dtype) @ states[
            :, low:high
        ]
        edges = torch.cat([take(states, own.first), take(states, own.last)], -1)
        vectors = self.span_vector(self.dropout(edges)) + self.dropout(mean)
        vectors = vectors + self.width_vector(own.last - own.first)

        is_mention = mentions.first >= 0
        is_near = (low <= mentions.first) & (mentions.first < high)
        partners = positions(is_mention & (is_near | (mentions.rank < LEADING)))
        others = Candidates(*(take(field, partners) for field in mentions))
        other_vectors = take(mention_vectors, partners)
        # Among mentions, an opinion has the rank of the next one.
        starts = mentions.first.masked_fill(~is_mention, states.shape[1])
        among = own._replace(rank=torch.searchsorted(starts, own.first.contiguous()))
        to_own, to_others = pair_features(own, own), pair_features(among, others).to(states.dtype)
        size = to_own.shape[-1]
        pairs = torch.cat(
            [F.pad(to_own.to(states.dtype), (0, size)), F.pad(to_others, (size, 0))], 2
        )

        vectors = self.layer(
            vectors,
            torch.cat([is_opinion, partners >= 0], 1),
            pairs,
            states[:, low:high],
            is_token[:, low:high],
            distance_buckets(tokens - own.last[..., None]),
            other_vectors,
        )
        vectors = self.norm(vectors)
        links = self.link_scorer(vectors, other_vectors, to_others)[..., 0]
        links = links.clamp(-LINK_LIMIT, LINK_LIMIT).masked_fill(partners[:, None] < 0, MASKED)
        return spans, vectors, partners, links

    def loss_terms(self, found: Opinions, entity: Tensor, gold: Gold) -> dict[str, Tensor]:
        """The losses, each summed over the batch. `entity` numbers each candidate mention."""
        scores, labels = found.scores, gold.opinion_labels
        first, last = scores["opinion_spans"].unbind(-1)
        label = take(labels.flatten(1), first * self.width + last - first)
        terms = {
            "opinion_span": binary_loss(found.band, labels > 0, labels >= 0),
            "opinion": binary_loss(
                scores["opinion_logits"], label > 0, found.was_proposed & (label >= 0)
            ),
        }

        weights = match_weights(gold.opinion_spans, scores["opinion_spans"])
        row, opinion, candidate = weights.nonzero(as_tuple=True)
        weights, own = weights[row, opinion, candidate], gold.opinion_entities[row, opinion]

        def class_loss(logits: Tensor, classes: Tensor) -> Tensor:
            return F.cross_entropy(logits, classes[row, opinion], reduction="none") @ weights

        terms["opinion_sentiment"] = class_loss(
            scores["opinion_sentiment_logits"][row, candidate], gold.opinion_sentiments
        )
        numbers = torch.arange(gold.entity_sentiments.shape[1], device=row.device)
        if self.has_topics:
            members = ((entity[:, None] == numbers[:, None]) & (entity > 0)[:, None]).float()
            of_entity = F.normalize(members, p=1, dim=-1) @ scores["mention_topic_logits"]
            logits = scores["topic_logits"][row, candidate] + of_entity[row, own]
            terms["topic"] = class_loss(logits, gold.opinion_topics)

        # Links are learnt among true mentions, as decoding sees them.
        partners = scores["opinion_partners"][row, candidate]
        owners = entity[row[:, None], partners] * (partners >= 0)
        links = scores["link_logits"][row, candidate].exp() * (owners > 0)
        odds = links.new_zeros(len(row), len(numbers)).scatter_add(1, owners, links)
        same_words = (gold.opinion_spans[:, :, None] == gold.opinion_spans[:, None]).all(-1)
        judges = (gold.opinion_entities[..., None] == numbers).float()
        judged = (same_words.float() @ judges > 0)[row, opinion]
        choice, each = link_losses(odds + (numbers == 0), own, judged)
        return {**terms, "link": choice @ weights, "shared_link": each @ weights}


def match_weights(labelled: Tensor, candidates: Tensor) -> Tensor:
    """`(batch, opinions, O)`: how much each candidate learns from each labelled opinion.

    A candidate learns from the opinions that it overlaps most, for their lengths.
    """
    (first, last), (start, end) = labelled[:, :, None].unbind(-1), candidates[:, None].unbind(-1)
    shared = (last.minimum(end) - first.maximum(start) + 1).clamp(min=0) * (first != IGNORE)
    overlap = shared / (last.maximum(end) - first.minimum(start) + 1) * (start >= 0)
    near = overlap * (overlap == overlap.amax(1, keepdim=True)) * (overlap < 1)
    return (overlap == 1) + NEAR_MISSES * F.normalize(near, p=1, dim=-1)


def link_losses(odds: Tensor, own: Tensor, judged: Tensor) -> tuple[Tensor, Tensor]:
    """Two losses for each link, from the summed `odds` of each entity's mentions (1 for none).

    The first is for choosing its `own` entity over all that its words do not judge. The second
    asks of each entity alone whether it is `judged`, so that shared words can have several.
    """
    right = odds.gather(1, own[:, None])[:, 0]
    wrong = (odds * ~judged).sum(1)
    tiny = torch.finfo(odds.dtype).tiny ** 0.5
    is_reached = right > 0
    right = right.clamp(min=tiny)
    choice = (right + wrong).log() - right.log()
    against = (odds.log1p() * ~judged)[:, 1:].sum(1) / judged.sum(1)
    return choice * is_reached, (right.log1p() - right.log()) * (own > 0) * is_reached + against
