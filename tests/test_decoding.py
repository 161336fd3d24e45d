import random

import pytest
import torch
from helpers import random_record

from dtsa_coref import DtsaCorefModel, DtsaCorefProcessor, validate_record
from dtsa_coref.batching_dtsa_coref import find_labels
from dtsa_coref.decoding_dtsa_coref import choose_parents, choose_spans
from dtsa_coref.opinion_decoding_dtsa_coref import choose_links, pool_spans


def test_the_weaker_edge_of_a_cycle_gives_way():
    assert choose_parents([{1: 0.6, None: 0.4}, {0: 0.9, None: 0.1}]) == [None, 0]


def test_the_better_of_two_overlapping_spans_is_kept():
    assert choose_spans([(0, 1), (1, 2), (3, 3)], [0.6, 0.9, 0.7]) == [1, 2]


@pytest.mark.parametrize("head", ["entity", "dual_path"])
def test_any_weights_decode_to_valid_records(head, encoders):
    rng, mentions, opinions = random.Random(0), 0, 0
    for seed in range(4):
        torch.manual_seed(seed)
        model = DtsaCorefModel.from_encoder(encoders["roberta"], head=head).eval()
        for weight in model.head.parameters():
            torch.nn.init.normal_(weight)
        texts = [random_record(rng)["text"] * rng.choice([1, 1, 30]) for _ in range(12)]
        found = find_labels(model, DtsaCorefProcessor(model.tokenizer, model.config), texts)
        for text, labels in zip(texts, found, strict=True):
            entities = validate_record({"text": text, **labels})["entities"]
            assert [entity.get("role") for entity in entities].count("item") <= 1
            opinions += len(labels.get("opinions", ()))
            covered = [
                i for e in entities for m in e["mentions"] for i in range(m["start"], m["end"])
            ]
            assert len(covered) == len(set(covered))
            mentions += sum(len(entity["mentions"]) for entity in entities)
    assert mentions > 100
    assert opinions > 100 if head == "entity" else opinions == 0


def test_the_edges_of_one_opinion_pool_their_chances():
    spans = [(0, 1), (1, 1), (1, 3), (3, 3)]
    assert pool_spans(spans, [0.3, 0.4, 0.1, 0.2]) == pytest.approx({1: 0.8, 3: 0.2})


@pytest.mark.parametrize(
    ("odds", "item", "links"),
    [
        ({}, None, {None: 1}),
        ({0: 0.5, 1: 1}, 0, {0: 0.6}),
        ({0: 9, 1: 3, 2: 0.5}, None, {0: 9 / 10.5, 1: 0.75}),
    ],
)
def test_an_opinion_goes_to_its_likeliest_entity_and_to_each_likely_one(odds, item, links):
    assert dict(choose_links(odds, item)) == pytest.approx(links)
