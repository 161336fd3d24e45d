import random

import pytest
import tiny
from helpers import record

from dtsa_coref import DtsaCorefModel, DtsaCorefProcessor
from dtsa_coref.processing_dtsa_coref import IGNORE, canonical_text, token_batches
from dtsa_coref.training.data import report_unreachable


@pytest.fixture(scope="module", params=tiny.FAMILIES)
def processor(request, encoders):
    model = DtsaCorefModel.from_encoder(encoders[request.param])
    return DtsaCorefProcessor(model.tokenizer, model.config)


def test_offsets_are_those_of_whole_words_in_the_untouched_text(processor):
    rng = random.Random(0)
    words = ["boots", "cafe\u0301", "İzmir", "crêpes", "5", "WOW", "zipper"]
    gaps = [" ", "  ", "\t", "\r\n\r\n", "\xa0", " ❤️ ", "’", "**", ". ", " \ud83d ", "\u200b"]
    for _ in range(200):
        text, starts, ends = rng.choice(["", *gaps]), [], []
        for word in rng.choices(words, k=rng.randint(1, 30)):
            starts.append(len(text))
            ends.append(len(text) + len(word))
            text += word + rng.choice(gaps)
        [encoding] = processor.encode([text])
        assert encoding.offsets[encoding.word_ids[:, 0] > 0, 0].tolist() == starts
        assert encoding.offsets[encoding.word_ids[:, 1] > 0, 1].tolist() == ends


def test_special_tokens_in_a_review_stay_text(processor):
    [encoding] = processor.encode(["soup </s> <pad> soup"])
    assert not {processor.last_id, processor.pad_id} & set(encoding.input_ids[1:-1].tolist())


def test_the_final_full_stop_makes_no_difference():
    assert len({canonical_text(f"Good soup{end}") for end in ("", ".", "...", ". \n")}) == 1


def test_unreachable_mentions_are_counted_and_reported(processor, caplog):
    long = " ".join(["soup"] * 13)
    row = record(f"The bedroom and {long}", ("bed", "mixed", None), (long, "mixed", None), id="r1")
    lost = report_unreachable([row], processor)
    assert lost == {"not on word boundaries": 1, "longer than 12 tokens": 1}
    assert "1 of 2 mentions" in caplog.text and "r1" in caplog.text


def test_missing_layers_are_not_taught_as_absent(processor):
    row = record("The soup is warm and they love soup", ("soup", "positive", None))
    whole = processor([row])
    partial = processor([{**row, "unlabelled": ["hierarchy", "coreference"]}])
    assert (partial["labels"] == IGNORE).sum() == (whole["labels"] == IGNORE).sum() + 2
    assert (whole["entity_labels"][0, 1, 1], partial["entity_labels"][0, 1, 1]) == (0, IGNORE)
    assert not partial["has_coreference"][0]


def test_batches_hold_each_row_once_and_keep_to_the_budget():
    lengths = random.Random(0).choices(range(2, 300), k=500)
    batches = list(token_batches(lengths, 256, 9))
    assert sorted(sum(batches, [])) == list(range(500))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= 256
        assert len(batch) <= 9
