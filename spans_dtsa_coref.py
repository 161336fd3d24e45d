"""What both heads share: spans as a band of start and width, gold labels, and the output."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers.utils import ModelOutput

# Stands for minus infinity, and stays finite in float16.
MASKED = -1e4
IGNORE = -100


class Gold(NamedTuple):
    """The labels of a batch, as `DtsaCorefProcessor` names them. -100 is "not labelled".

    An entity's *number* is 1 + its index in the record, and 0 stands for no entity.

    Args:
        labels: `(batch, tokens, width)` for each span, the number of the entity that it mentions.
        entity_sentiments: `(batch, 1 + entities)` by number: 1 + the sentiment's index, or 0.
        entity_parents: `(batch, 1 + entities)` the parent's number.
        entity_roles: `(batch, 1 + entities)` the role's index. A child counts as a part.
        naming_spans: `(batch, 1 + entities)` the naming mention, as a flat index into the band.
        has_coreference: `(batch,)` whether the row's clusters are labelled.
        opinion_labels: `(batch, tokens, opinion width)` whether each span is an opinion.
        opinion_spans: `(batch, opinions, 2)` first and last token.
        opinion_sentiments: `(batch, opinions)` the sentiment's index.
        opinion_topics: `(batch, opinions)` the topic's index.
        opinion_entities: `(batch, opinions)` the entity's number.
    """

    labels: Tensor
    entity_sentiments: Tensor
    entity_parents: Tensor
    entity_roles: Tensor
    naming_spans: Tensor
    has_coreference: Tensor
    opinion_labels: Tensor
    opinion_spans: Tensor
    opinion_sentiments: Tensor
    opinion_topics: Tensor
    opinion_entities: Tensor

    def entity_at(self, spans: Tensor) -> Tensor:
        """The entity number of each span (0 for none), from flat indices into the band."""
        return take(self.labels.flatten(1), spans).clamp(min=0) * (spans >= 0)


@dataclass
class DtsaCorefOutput(ModelOutput):
    """Scores for M candidate mentions, in text order, each paired with K of them.

    A model that finds opinions also scores O candidate opinions, each paired with L mentions.

    Args:
        loss: The training loss, when labels were given.
        spans: `(batch, M, 2)` first and last token; -1 for padding.
        mention_logits: `(batch, M)`.
        sentiment_logits: `(batch, M, 1 + labels)`; class 0 is "not judged".
        partners: `(M, K)` the candidates that each is paired with; -1 for padding.
        coreference_logits: `(batch, M, K)` that the partner refers to the same thing.
        parent_logits: `(batch, M, K)` that the partner is the parent. In both, 0 is the logit
            of no such relation.
        naming_logits: `(batch, M)` that the mention names an entity (dual-path head only).
        role_logits: `(batch, M, 3)` that its entity is the item, a part or another thing.
        opinion_spans: `(batch, O, 2)` first and last token; -1 for padding.
        opinion_logits: `(batch, O)`.
        opinion_sentiment_logits: `(batch, O, labels)`.
        opinion_partners: `(batch, O, L)` the mentions that each is paired with; -1 for padding.
        link_logits: `(batch, O, L)` that it judges the partner; 0 is for the unmentioned item.
        topic_logits: `(batch, O, topics)` what the opinion's words say of its topic.
        mention_topic_logits: `(batch, M, topics)` what a mention adds to its opinions' topics.
    """

    loss: Tensor | None = None
    spans: Tensor | None = None
    mention_logits: Tensor | None = None
    sentiment_logits: Tensor | None = None
    partners: Tensor | None = None
    coreference_logits: Tensor | None = None
    parent_logits: Tensor | None = None
    naming_logits: Tensor | None = None
    role_logits: Tensor | None = None
    opinion_spans: Tensor | None = None
    opinion_logits: Tensor | None = None
    opinion_sentiment_logits: Tensor | None = None
    opinion_partners: Tensor | None = None
    link_logits: Tensor | None = None
    topic_logits: Tensor | None = None
    mention_topic_logits: Tensor | None = None


def band(values: Tensor, width: int) -> Tensor:
    """`(batch, tokens)` to `(batch, tokens, width)`, where `[b, t, w]` is `values[b, t + w]`."""
    return F.pad(values, (0, width - 1)).unfold(1, width, 1)


def whole_words(word_ids: Tensor, width: int) -> Tensor:
    """Which spans of the band start and end on word boundaries."""
    return (word_ids[..., :1] > 0) & (band(word_ids[..., 1], width) > 0)


def take(values: Tensor, index: Tensor) -> Tensor:
    """`values[b, index[b, m]]` for each row. Padding (-1) reads position 0."""
    return values[torch.arange(len(values), device=values.device)[:, None], index.clamp(min=0)]


def positions(mask: Tensor) -> Tensor:
    """Where each row is true, padded with -1 to at least one column."""
    rows, columns = mask.nonzero(as_tuple=True)
    counts = mask.sum(1)
    ranks = torch.arange(len(rows), device=mask.device) - (counts.cumsum(0) - counts)[rows]
    found = columns.new_full((len(mask), max(1, int(counts.max()))), -1)
    found[rows, ranks] = columns
    return found


def spans_starting_in(chosen: Tensor, tokens: slice) -> Tensor:
    """Flat indices into the band of the `chosen` spans that start there, padded with -1."""
    spans = positions(chosen[:, tokens].flatten(1))
    return spans + tokens.start * chosen.shape[2] * (spans >= 0)


def first_and_last(spans: Tensor, width: int) -> Tensor:
    """Flat indices into the band to `(batch, M, 2)` token pairs, keeping the padding at -1."""
    first = spans.div(width, rounding_mode="floor")
    return torch.stack([first, first + spans % width], -1).masked_fill(spans[..., None] < 0, -1)


def partner_blocks(count: int, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    """Blocks of candidates, each with the candidates that it is paired with.

    Those are its neighbours and the first of the text, where the reviewed item is usually named,
    so the number of pairs grows linearly. Up to 128 candidates, every pair is formed.
    """
    block, leading = 64, 64
    index = torch.arange(count, device=device)
    blocks = []
    for start in range(0, count, block):
        nearby = max(leading, start - block)
        partners = torch.cat([index[:leading], index[nearby : nearby + 3 * block]])
        blocks.append((index[start : start + block], partners))
    return blocks


def join_blocks(blocks: list[tuple[Tensor, Tensor]], logits: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The `(M, K)` partner table and the `(batch, M, K, classes)` logits of all blocks."""
    size = max(len(partners) for _, partners in blocks)
    table = [F.pad(p, (0, size - len(p)), value=-1).expand(len(rows), -1) for rows, p in blocks]
    padded = [F.pad(x, (0, 0, 0, size - x.shape[2]), value=MASKED) for x in logits]
    return torch.cat(table), torch.cat(padded, 1)


def binary_loss(logits: Tensor, truth: Tensor, counted: Tensor) -> Tensor:
    """Binary cross-entropy, summed where `counted`."""
    losses = F.binary_cross_entropy_with_logits(logits.float(), truth.float(), reduction="none")
    return (losses * counted).sum()


def class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy over the last axis, summed where the class is not -100."""
    return F.cross_entropy(logits.float().flatten(0, -2), classes.flatten(), reduction="sum")
