"""The paper's losses, each pinned to a value worked out by hand."""

import pytest
import torch
from helpers import boots, softplus, surprise

from dtsa_coref import DtsaCorefConfig, DtsaCorefModel, DtsaCorefProcessor
from dtsa_coref.decoding_dtsa_coref import Mention
from dtsa_coref.dual_path_decoding_dtsa_coref import cluster_around_names
from dtsa_coref.dual_path_head_dtsa_coref import DualPathHead
from dtsa_coref.spans_dtsa_coref import MASKED, Gold


def make_head(**settings):
    encoder = {"model_type": "bert", "hidden_size": 4, "num_attention_heads": 1}
    return DualPathHead(
        DtsaCorefConfig(encoder_config=encoder, head="dual_path", **settings)
    ).eval()


@pytest.fixture
def case():
    """Tokens: <s> boots they zip pull </s>. "zip pull" is a negative child of the positive boots.

    With no weights, every logit is its bias.
    """
    head = make_head(coref_weight=0.25)
    with torch.no_grad():
        for weight in head.parameters():
            weight.zero_()
        head.left_edges.bias[:] = torch.tensor([-1.0, -2.0])
        head.right_edges.bias[:] = torch.tensor([-0.5, -3.0])
        head.sentiment[2].bias[:] = torch.tensor([0.0, 1.0, 2.0, 3.0])
        head.pair_classes.bias[:] = torch.tensor([0.5, 1.5, -1.0])
        head.token_bias.weight[:] = -2.0
    spans = torch.zeros(1, 6, 9, dtype=torch.long)
    spans[0, 1, 0] = spans[0, 2, 0] = 1
    spans[0, 3, 1] = 2
    gold = Gold(*[None] * len(Gold._fields))._replace(
        labels=spans,
        entity_sentiments=torch.tensor([[-100, 1, 2]]),
        entity_parents=torch.tensor([[-100, 0, 1]]),
        naming_spans=torch.tensor([[-100, 1 * 9, 3 * 9 + 1]]),
        has_coreference=torch.tensor([True]),
    )
    words = torch.tensor([0, 1, 2, 3, 4, 0])[None, :, None].expand(-1, -1, 2)
    inputs = (torch.ones(1, 6, dtype=torch.bool), words, gold)
    return head, torch.randn(1, 6, 4), inputs


PAIR = [0.5, 1.5, -1.0]
EXPECTED = {
    # Of four words, two start a naming mention and two end one.
    "extraction": 2 * (softplus(1) + softplus(-1) + softplus(2) + softplus(-2)),
    "sentiment": surprise([0, 1, 2, 3], 1) + surprise([0, 1, 2, 3], 2),
    "hierarchy": surprise(PAIR, 0) + surprise(PAIR, 1),
    # Three starts and three ends; of six ordered pairs, two corefer and one is left out.
    "coreference": 3 * softplus(0.5) + softplus(-0.5) + 3 * softplus(3) + softplus(-3)
    + 2 * surprise(PAIR, 2) + 3 * surprise(PAIR, 0),
    # Three tokens name entities and four mention them; "boots" has 2 partners, "zip pull" 4.
    "token": (6 * softplus(2) + 6 * softplus(-2)) / 3,
}  # fmt: skip


@pytest.mark.parametrize("term", EXPECTED)
def test_loss_term(case, term):
    head, states, inputs = case
    assert head.loss_terms(states, states, *inputs)[term].item() == pytest.approx(EXPECTED[term])


def test_alpha_weighs_the_two_auxiliary_terms(case):
    head, states, inputs = case
    auxiliary = EXPECTED["coreference"] + EXPECTED["token"]
    total = sum(EXPECTED.values()) - 0.75 * auxiliary
    assert head([states, states], *inputs).loss.item() == pytest.approx(total)


def test_priors_are_set_on_a_new_head_and_never_on_a_loaded_one(encoders, tmp_path):
    model = DtsaCorefModel.from_encoder(encoders["bert"], head="dual_path")
    assert model.head.right_edges.bias.tolist() == [-3, -3]
    assert model.head.pair_classes.bias.tolist() == [3, 0, 0]
    for weight in model.head.parameters():
        weight.data += 1
    model.save_pretrained(tmp_path)
    loaded = DtsaCorefModel.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.head.state_dict(), model.head.state_dict())


def test_spans_follow_t_theta_and_k():
    edges = torch.tensor([[[2.0, -9], [0.2, 0.1], [-9, 1.0], [-9, 3.0]]])

    def spans(**settings):
        scores = make_head(**settings).span_scores(edges, torch.ones(1, 4, 2))
        return {(start, start + width) for start, width in (scores[0] > MASKED).nonzero().tolist()}

    assert spans() == {(0, 1), (0, 2), (0, 3), (1, 1), (1, 2), (1, 3)}
    assert spans(max_span_distance=1) == {(0, 1), (1, 1), (1, 2)}
    assert spans(span_threshold=3.1) == {(0, 3), (1, 3)}
    assert spans(max_candidates=1) == {(0, 3)}


@pytest.mark.parametrize(("alpha", "passes"), [(0.0, 1), (0.5, 2)])
def test_training_passes_the_encoder_once_for_each_path(alpha, passes, encoders):
    model = DtsaCorefModel.from_encoder(encoders["bert"], head="dual_path", coref_weight=alpha)
    calls = []
    model.encoder.register_forward_hook(lambda *_: calls.append(1))
    model.train()(**DtsaCorefProcessor(model.tokenizer, model.config)([boots()]))
    assert len(calls) == passes
    assert hasattr(model.head, "right_edges") == (alpha > 0)


def test_without_dropout_one_pass_gives_the_gradients_of_two(encoders, monkeypatch):
    model = DtsaCorefModel.from_encoder(encoders["bert"], head="dual_path").train()
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    batch = DtsaCorefProcessor(model.tokenizer, model.config)([boots()])
    calls = []
    model.encoder.register_forward_hook(lambda *_: calls.append(1))
    once = torch.autograd.grad(model(**batch).loss, list(model.parameters()))
    assert len(calls) == 1
    monkeypatch.setattr(DtsaCorefModel, "_has_dropout", True)
    twice = torch.autograd.grad(model(**batch).loss, list(model.parameters()))
    assert len(calls) == 3
    torch.testing.assert_close(once, twice)


def test_a_chain_of_links_reaches_its_name_and_joins_no_two_names():
    links = {0: {}, 1: {0: 0.8, 3: 0.6}, 2: {1: 0.9}, 3: {}, 4: {5: 0.9}, 5: {}, 6: {3: 0.7}}
    mentions = {i: Mention(i, i + 1, 1.0, [], antecedents) for i, antecedents in links.items()}
    clusters = cluster_around_names(mentions, [i in (0, 3) for i in links])
    assert [(c.naming, sorted(c.members)) for c in clusters] == [(0, [0, 1, 2]), (3, [3, 6])]


def test_the_token_constraint_grows_with_the_text_and_not_with_its_square(monkeypatch):
    head, pairs = make_head(window_size=8, window_overlap=0), []
    monkeypatch.setattr(
        "dtsa_coref.dual_path_head_dtsa_coref.binary_loss",
        lambda scores, *_: pairs.append(scores.numel()) or scores.sum(),
    )
    states, entities = torch.randn(1, 800, 4), torch.arange(1, 801)[None]
    head._token_loss(states, states, entities, entities)
    assert 800 * 64 < sum(pairs) <= 800 * (64 + 3 * 8)
