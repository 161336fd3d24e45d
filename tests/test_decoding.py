import random

import pytest
import torch
from helpers import random_record

from dtsa_coref import DtsaCorefModel, DtsaCorefProcessor, validate_record
from dtsa_coref.decoding_dtsa_coref import choose_parents, choose_spans
from dtsa_coref.pipeline_dtsa_coref import find_entities


def test_the_weaker_edge_of_a_cycle_gives_way():
    assert choose_parents([{1: 0.6, None: 0.4}, {0: 0.9, None: 0.1}]) == [None, 0]


def test_the_better_of_two_overlapping_spans_is_kept():
    assert choose_spans([(0, 1), (1, 2), (3, 3)], [0.6, 0.9, 0.7]) == [1, 2]


@pytest.mark.parametrize("head", ["entity", "dual_path"])
def test_any_weights_decode_to_valid_records(head, encoders):
    rng, mentions = random.Random(0), 0
    for seed in range(4):
        torch.manual_seed(seed)
        model = DtsaCorefModel.from_encoder(encoders["roberta"], head=head).eval()
        for weight in model.head.parameters():
            torch.nn.init.normal_(weight)
        texts = [random_record(rng)["text"] * rng.choice([1, 1, 30]) for _ in range(12)]
        found = find_entities(model, DtsaCorefProcessor(model.tokenizer, model.config), texts)
        for text, entities in zip(texts, found, strict=True):
            validate_record({"text": text, "entities": entities})
            covered = [
                i for e in entities for m in e["mentions"] for i in range(m["start"], m["end"])
            ]
            assert len(covered) == len(set(covered))
            mentions += sum(len(entity["mentions"]) for entity in entities)
    assert mentions > 100
