"""The default head's losses, each pinned to a value worked out by hand."""

from math import exp, log

import pytest
import torch
from helpers import softplus, surprise

from dtsa_coref import DtsaCorefConfig
from dtsa_coref.entity_head_dtsa_coref import EntityHead
from dtsa_coref.spans_dtsa_coref import IGNORE, Gold

SENTIMENTS, ROLES, TOPICS, IMPLIED = [0, 1, 2, 3], [1, 0, -1], [0.5, 0], [0, 2]
OPINION_SENTIMENTS = [1, 0.5, 0]


def band(width):
    """Words 1 to 5 of seven tokens."""
    first, widths = torch.arange(7)[:, None], torch.arange(width)
    return torch.where((first >= 1) & (first + widths <= 5), 0, IGNORE)[None]


@pytest.fixture
def case():
    """Tokens: <s> boots they zip pull stick </s>. "zip pull" is a negative child of the boots.

    "stick" is a complaint about both, and "boots they" stands for praise of an unmentioned item.
    With no weights, every logit is its bias, plus -4 for a span and -3 for a relation.
    """
    encoder = {"model_type": "bert", "hidden_size": 4, "num_attention_heads": 1}
    head = EntityHead(DtsaCorefConfig(encoder_config=encoder, topic_labels=["a", "b"])).eval()
    opinions = head.opinions
    biases = {
        head.classifier: [0.5, *SENTIMENTS],
        head.cluster_scorer.output: [1],
        head.pair_scorer.output: [2, 3.5],
        head.roles: ROLES,
        opinions.classifier: [1, *OPINION_SENTIMENTS],
        opinions.topics: TOPICS,
        opinions.mention_topics: IMPLIED,
        opinions.link_scorer.output: [3.3],
    }
    with torch.no_grad():
        for weight in head.parameters():
            weight.zero_()
        for layer, bias in biases.items():
            layer.bias[:] = torch.tensor(bias)
        # So the candidate mentions have one word, and the candidate opinions two.
        head.span_scorer.width_bias.weight[0] = 3
        opinions.span_scorer.width_bias.weight[1] = 2
    spans, opinion_labels = band(12), band(16)
    spans[0, 1, 0] = spans[0, 2, 0] = opinion_labels[0, 5, 0] = opinion_labels[0, 1, 1] = 1
    spans[0, 3, 1] = 2
    rows = {
        "entity_sentiments": [IGNORE, 1, 2],
        "entity_parents": [IGNORE, 0, 1],
        "entity_roles": [IGNORE, 0, 1],
        "naming_spans": [IGNORE, 12, 37],
        "has_coreference": True,
        "opinion_spans": [[5, 5], [5, 5], [1, 2]],
        "opinion_sentiments": [1, 1, 0],
        "opinion_topics": [0, 1, 1],
        "opinion_entities": [1, 2, 0],
    }
    tensors = {name: torch.tensor([row]) for name, row in rows.items()}
    return head, Gold(labels=spans, opinion_labels=opinion_labels, **tensors)


def losses(head, gold):
    terms, weigh = {}, head.weigh
    head.weigh = lambda found: terms.update(found) or weigh(found)
    words = torch.tensor([0, 1, 2, 3, 4, 5, 0])[None, :, None].expand(-1, -1, 2)
    loss = head([torch.randn(1, 7, 8)], torch.ones(1, 7, dtype=torch.bool), words, gold).loss
    return loss.item(), {name: term.item() for name, term in terms.items()}


LINK, WITH_ENTITY = exp(0.3), [0.5, 2]
EXPECTED = {
    # Of 15 spans, five have one word, and two of those are mentions; one longer span is.
    "span": 2 * softplus(1) + 3 * softplus(-1) + softplus(4) + 9 * softplus(-4),
    # The second look leaves out "zip pull", which is a candidate only for its label.
    "mention": 2 * softplus(0.5) + 3 * softplus(-0.5),
    # Three mentions, each with five other candidates; two ordered pairs corefer.
    "cluster": 2 * softplus(2) + 13 * softplus(-2),
    "sentiment": 2 * surprise(SENTIMENTS, 1) + surprise(SENTIMENTS, 2),
    "antecedent": surprise([0, -1], 1) + surprise([0, -1, -1], 0),
    # Either mention of the boots is a right parent for "zip pull".
    "parent": 2 * surprise([0, 0.5, 0.5], 0) + surprise([0, 0.5, 0.5], 1) - log(2),
    "role": 2 * surprise(ROLES, 0) + surprise(ROLES, 1),
    "opinion_span": softplus(2) + 3 * softplus(-2) + softplus(4) + 10 * softplus(-4),
    "opinion": softplus(1) + 3 * softplus(-1),
    # Each opinion has its own span and one near miss, which weighs a half.
    "opinion_sentiment": 1.5
    * (2 * surprise(OPINION_SENTIMENTS, 1) + surprise(OPINION_SENTIMENTS, 0)),
    "topic": 1.5 * (surprise(WITH_ENTITY, 0) + surprise(WITH_ENTITY, 1) + surprise(TOPICS, 1)),
    # The two entities that share "stick" compete only with "no entity", not with each other.
    "link": 1.5 * (log(1 + 1 / (2 * LINK)) + log(1 + 1 / LINK) + log(1 + 3 * LINK)),
    "shared_link": 1.5 * log((1 + 1 / (2 * LINK)) * (1 + 1 / LINK) * (1 + 2 * LINK) * (1 + LINK)),
}
OF_OPINIONS = ("opinion_span", "opinion", "opinion_sentiment", "topic", "link", "shared_link")


def test_each_loss_term_and_their_sum(case):
    total, terms = losses(*case)
    assert terms == pytest.approx(EXPECTED, rel=1e-5)
    halved = sum(EXPECTED[name] for name in ("mention", "cluster", "role", "opinion"))
    assert total == pytest.approx(sum(EXPECTED.values()) - halved / 2)


@pytest.mark.parametrize(
    ("unlabelled", "free"),
    [
        (["entity_parents"], ["parent"]),
        (["entity_roles"], ["role"]),
        (["has_coreference"], ["cluster", "antecedent"]),
        (["opinion_topics"], ["topic"]),
        ([name for name in Gold._fields if name.startswith("opinion")], OF_OPINIONS),
    ],
)
def test_a_layer_that_is_not_labelled_costs_nothing(case, unlabelled, free):
    head, gold = case
    for name in unlabelled:
        getattr(gold, name).fill_(False if name == "has_coreference" else IGNORE)
    assert losses(head, gold)[1] == pytest.approx({**EXPECTED, **dict.fromkeys(free, 0)}, rel=1e-5)
