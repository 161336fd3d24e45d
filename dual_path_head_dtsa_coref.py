"""The paper's head (section 4.2): a left path for targets and a right path for coreference."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_dtsa_coref import DtsaCorefConfig
from .dual_path_decoding_dtsa_coref import decode
from .spans_dtsa_coref import (
    IGNORE,
    MASKED,
    DtsaCorefOutput,
    Gold,
    band,
    binary_loss,
    class_loss,
    first_and_last,
    join_blocks,
    partner_blocks,
    positions,
    take,
    whole_words,
)

NONE, HIERARCHY, COREFERENCE = range(3)
LEADING_TOKENS = 64
# The biases of untrained classifiers.
NO_EDGE, NO_RELATION = (-3.0, -3.0), (3.0, 0.0, 0.0)


def edge_labels(spans: Tensor) -> Tensor:
    """`(batch, tokens, 2)`: whether a span of the band starts, and whether one ends, there."""
    length = spans.shape[1]
    ends = [F.pad(spans[..., w], (w, 0))[:, :length] for w in range(spans.shape[2])]
    return torch.stack([spans.any(-1), torch.stack(ends).any(0)], -1)


def token_entities(spans: Tensor) -> Tensor:
    """`(batch, tokens)`: the number of the entity whose mention covers each token, or 0."""
    length = spans.shape[1]
    reaching = [F.pad(spans[..., w:].amax(-1), (w, 0))[:, :length] for w in range(spans.shape[2])]
    return torch.stack(reaching).amax(0).clamp(min=0)


class Classifier(nn.Linear):
    """A linear layer whose bias the model initialises to `prior`."""

    def __init__(self, size: int, prior: tuple[float, ...]) -> None:
        super().__init__(size, len(prior))
        self.prior = prior


class DualPathHead(nn.Module):
    """Start and end classifiers for each path, and one pair classifier for both."""

    label_layers = {"sentiment.2": "sentiment_labels"}
    decode = staticmethod(decode)

    def __init__(self, config: DtsaCorefConfig) -> None:
        super().__init__()
        self.config = config
        size = config.encoder_config.hidden_size
        self.has_right_path = config.coref_weight > 0
        self.encoder_passes = 2 if self.has_right_path else 1
        self.project = nn.Identity()
        self.left_edges = Classifier(size, NO_EDGE)
        self.span_vector = nn.Linear(2 * size, size)
        self.context_query = nn.Linear(size, size)
        self.sentiment = nn.Sequential(
            nn.Linear(2 * size, size), nn.GELU(), nn.Linear(size, 1 + len(config.sentiment_labels))
        )
        self.pair_own = nn.Linear(size, size // 2)
        self.pair_other = nn.Linear(size, size // 2)
        self.pair_classes = Classifier(size, NO_RELATION)
        self.dropout = nn.Dropout(config.head_dropout)
        if self.has_right_path:
            self.right_edges = Classifier(size, NO_EDGE)
            self.token_bilinear = nn.Linear(size, size, bias=False)
            self.token_bias = nn.Embedding(1, 1)

    def forward(
        self, passes: list[Tensor], is_token: Tensor, word_ids: Tensor, gold: Gold | None
    ) -> DtsaCorefOutput:
        left, right = passes[0], passes[-1]
        naming = self.span_scores(self.left_edges(left), word_ids)
        mention = naming
        if self.has_right_path:
            mention = naming.maximum(self.span_scores(self.right_edges(right), word_ids))
        loss = None
        if gold is not None:
            terms = self.loss_terms(left, right, is_token, word_ids, gold)
            main = terms["extraction"] + terms["sentiment"] + terms["hierarchy"]
            auxiliary = sum(terms[name] for name in ("coreference", "token") if name in terms)
            loss = main + self.config.coref_weight * auxiliary

        # Without dropout both paths have the same states, so one set of pairs serves both.
        with torch.no_grad():
            spans = positions((mention > MASKED).flatten(1))
            vectors = self.vectors(left, spans)
            partners, pairs = self.pair_logits(vectors)
            relations = pairs - pairs[..., NONE, None]
            return DtsaCorefOutput(
                loss=loss,
                spans=first_and_last(spans, self.config.span_width),
                mention_logits=take(mention.flatten(1), spans).masked_fill(spans < 0, MASKED),
                sentiment_logits=self.sentiment_logits(vectors, spans, left, is_token),
                partners=partners,
                coreference_logits=relations[..., COREFERENCE],
                parent_logits=relations[..., HIERARCHY],
                naming_logits=take(naming.flatten(1), spans).masked_fill(spans < 0, MASKED),
            )

    def span_scores(self, edges: Tensor, word_ids: Tensor) -> Tensor:
        """The band of summed logits, masked except where a span passes the paper's rules."""
        config = self.config
        start, end = edges[..., :1].detach().float(), band(edges[..., 1].float(), config.span_width)
        scores = start + end.detach()
        passing = (start > 0) & (end > 0) & (scores > config.span_threshold)
        scores = scores.masked_fill(~(passing & whole_words(word_ids, config.span_width)), MASKED)
        limited = []
        for window in scores.split(config.window_size, 1):
            flat = window.flatten(1)
            top = flat.topk(min(config.max_candidates, flat.shape[1]))
            kept = torch.full_like(flat, MASKED).scatter(1, top.indices, top.values)
            limited.append(kept.view_as(window))
        return torch.cat(limited, 1)

    def vectors(self, states: Tensor, spans: Tensor) -> Tensor:
        first, last = first_and_last(spans, self.config.span_width).unbind(-1)
        edges = torch.cat([take(states, first), take(states, last)], -1)
        return self.span_vector(self.dropout(edges))

    def sentiment_logits(
        self, vectors: Tensor, spans: Tensor, states: Tensor, is_token: Tensor
    ) -> Tensor:
        """Each entity attends over the tokens of its window, and is then classified."""
        size = self.config.window_size
        window_of = spans.div(self.config.span_width * size, rounding_mode="floor")
        queries = self.context_query(vectors) * states.shape[-1] ** -0.5
        context = torch.zeros_like(queries)
        for number, start in enumerate(range(0, states.shape[1], size)):
            tokens = states[:, start : start + size]
            members = positions(window_of == number)
            scores = take(queries, members) @ tokens.mT
            scores = scores.masked_fill(~is_token[:, None, start : start + size], MASKED)
            attended = (scores.softmax(-1).to(tokens.dtype) @ tokens) * (members >= 0)[..., None]
            index = members.clamp(min=0)[..., None].expand_as(attended)
            context = context.scatter_add(1, index, attended.to(context.dtype))
        return self.sentiment(self.dropout(torch.cat([vectors, context], -1))).float()

    def pair_logits(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Partners, and the three classes for each pair; HIERARCHY makes the partner the parent."""
        own, other = self.pair_own(vectors), self.pair_other(vectors)
        blocks = partner_blocks(vectors.shape[1], vectors.device)
        logits = []
        for rows, others in blocks:
            a, b = own[:, rows, None], other[:, None, others]
            logits.append(self.pair_classes(torch.cat([F.gelu(a + b), a * b], -1)).float())
        return join_blocks(blocks, logits)

    def loss_terms(
        self, left: Tensor, right: Tensor, is_token: Tensor, word_ids: Tensor, gold: Gold
    ) -> dict[str, Tensor]:
        """The paper's losses, each summed over the batch."""
        flat = torch.arange(gold.labels[0].numel(), device=left.device).expand(len(left), -1)
        is_naming = take(gold.naming_spans, gold.entity_at(flat)) == flat
        named = gold.labels.clamp(min=0) * is_naming.view_as(gold.labels)
        on_boundary = word_ids > 0

        edges = self.left_edges(left)
        spans = self._training_spans(named, edges, word_ids)
        entity = take(named.flatten(1), spans) * (spans >= 0)
        vectors = self.vectors(left, spans)
        sentiment = self.sentiment_logits(vectors, spans, left, is_token)
        partners, pairs = self.pair_logits(vectors)
        classes = self._pair_classes(spans, partners, named, gold, HIERARCHY)
        has_hierarchy = (gold.entity_parents >= 0).any(1)
        terms = {
            "extraction": binary_loss(edges, edge_labels(named > 0), on_boundary),
            # Spans wrongly paired from a start and an end learn the class "not judged".
            "sentiment": class_loss(
                sentiment,
                take(gold.entity_sentiments, entity).clamp(min=0).masked_fill(spans < 0, IGNORE),
            ),
            "hierarchy": self._pair_loss(pairs, classes, spans, partners, has_hierarchy),
        }
        if not self.has_right_path:
            return terms

        edges = self.right_edges(right)
        spans = self._training_spans(gold.labels, edges, word_ids)
        partners, pairs = self.pair_logits(self.vectors(right, spans))
        classes = self._pair_classes(spans, partners, named, gold, COREFERENCE)
        labelled = gold.has_coreference[:, None, None]
        terms["coreference"] = binary_loss(
            edges, edge_labels(gold.labels > 0), on_boundary & labelled
        ) + self._pair_loss(pairs, classes, spans, partners, gold.has_coreference)

        terms["token"] = self._token_loss(
            left, right, token_entities(named) * labelled[..., 0], token_entities(gold.labels)
        )
        return terms

    def _token_loss(self, left: Tensor, right: Tensor, names: Tensor, owners: Tensor) -> Tensor:
        """Whether a token of a left-path entity and one of a right-path mention corefer.

        `names` and `owners` number each token's entity on those paths. A mention is set against
        the entities of its own window, of those beside it and of the text's start.
        """
        size = self.config.window_size
        queries = self.token_bilinear(left) * left.shape[-1] ** -0.5
        window_of = torch.arange(left.shape[1], device=left.device) // size
        is_leading = (names > 0).cumsum(1) <= LEADING_TOKENS
        losses = []
        for window in range(-(-left.shape[1] // size)):
            rows = positions((names > 0) & (is_leading | ((window_of - window).abs() <= 1)))
            columns = positions((owners > 0) & (window_of == window))
            scores = take(queries, rows) @ take(right, columns).mT + self.token_bias.weight[0]
            same = take(names, rows)[..., None] == take(owners, columns)[:, None]
            # The mean over entities' tokens, so that each token of a mention counts once.
            weights = F.normalize((rows >= 0).float(), p=1)[..., None] * (columns >= 0)[:, None]
            losses.append(binary_loss(scores, same, weights))
        return torch.stack(losses).sum()

    def _training_spans(self, gold_spans: Tensor, edges: Tensor, word_ids: Tensor) -> Tensor:
        predicted = self.span_scores(edges, word_ids) > MASKED
        return positions(((gold_spans > 0) | predicted).flatten(1))

    def _pair_classes(
        self, spans: Tensor, partners: Tensor, named: Tensor, gold: Gold, relation: int
    ) -> Tensor:
        """One path's labels: its own `relation`, or none.

        Both paths show the one classifier the same pairs, so neither may call the other's
        relation "none". Those pairs are left out.
        """
        entity, name = gold.entity_at(spans), take(named.flatten(1), spans) * (spans >= 0)
        parent = take(gold.entity_parents, name)[..., None]
        classes = HIERARCHY * ((parent == name[:, partners]) & (parent > 0))
        if self.has_right_path:
            same = (entity[..., None] == entity[:, partners]) & (entity > 0)[..., None]
            classes = classes.masked_fill(same, COREFERENCE)
        return classes.masked_fill((classes != NONE) & (classes != relation), IGNORE)

    @staticmethod
    def _pair_loss(
        logits: Tensor, classes: Tensor, spans: Tensor, partners: Tensor, labelled: Tensor
    ) -> Tensor:
        rank = torch.arange(len(partners), device=partners.device)[:, None]
        real = spans >= 0
        counted = real[..., None] & real[:, partners] & (partners >= 0) & (partners != rank)
        return class_loss(logits, classes.masked_fill(~(counted & labelled[:, None, None]), IGNORE))
