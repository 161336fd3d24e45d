import random

import pytest
import tiny
from helpers import record, with_opinions

from dtsa_coref import DtsaCorefModel, DtsaCorefProcessor
from dtsa_coref.processing_dtsa_coref import IGNORE, token_batches
from dtsa_coref.spelling_dtsa_coref import FORMAT_1_RULES, Speller, TextRules
from dtsa_coref.training.data import report_unreachable


@pytest.fixture(scope="module", params=tiny.FAMILIES)
def processor(request, encoders):
    model = DtsaCorefModel.from_encoder(encoders[request.param])
    return DtsaCorefProcessor(model.tokenizer, model.config)


def test_offsets_are_those_of_whole_words_in_the_untouched_text(processor):
    rng = random.Random(0)
    words = [
        "boots",
        "cafe\u0301",
        "İzmir",
        "crêpes",
        "5",
        "WOW",
        "zipper",
        "❤️❤️",
        "👎🏽",
        "🤷\u200d♀️",
        "अच्छा",
    ]
    gaps = [" ", "  ", "\t", "\r\n\r\n", "\xa0", "<br/>", "’", "**", ". ", " \ud83d ", "\u200b"]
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


@pytest.mark.parametrize("rules", [TextRules(), FORMAT_1_RULES])
def test_the_final_full_stop_makes_no_difference(rules):
    assert len({Speller(rules)(f"Good soup{end}").text for end in ("", ".", "...", ". \n")}) == 1


def test_line_breaks_reach_the_encoder_however_they_are_written(processor):
    texts = [f"Pros{gap}soup" for gap in (" ", "\n", "\r\n\r\n", "\r", "<br/>", " <BR /> ")]
    spaced, *broken = (tuple(e.input_ids) for e in processor.encode(texts))
    assert len(set(broken)) == 1 and spaced not in broken


@pytest.mark.parametrize(
    ("text", "words", "spelt"),
    [
        ("Food⭐⭐☆ :(", ["Food", "⭐⭐", "☆", ":("], "Food 2 white medium star white star :(."),
        ("Wi-Fi很慢。", ["Wi", "Fi", "很", "慢"], "Wi-Fi很慢."),
        ("कमरा अच्छा था।", ["कमरा", "अच्छा", "था"], "कमरा अच्छा था."),
    ],
)
def test_words_in_any_script(text, words, spelt):
    spelling = Speller(TextRules())(text)
    assert [text[a:b] for a, b in spelling.offsets] == spelling.words == words
    assert spelling.text.split() == spelt.split()


def test_no_token_can_join_a_particle_to_the_next_word(processor):
    text = "😍他们的服务是好的。"
    spelling = processor.spell(text)
    assert spelling.text.endswith("他们的 服务是好的.")
    assert [text[a:b] for a, b in spelling.offsets] == list(text[:-1])
    assert [spelling.text[a:b].strip() for a, b in spelling.places[1:]] == list(text[1:-1])


def test_format_1_keeps_its_spelling():
    spelling = Speller(FORMAT_1_RULES)("Soup’s\t😍\r\n\n很慢<br/>")
    assert (spelling.text, spelling.words) == (
        "Soup's 😍 \n\n很慢<br/>.",
        ["Soup", "s", "很慢", "br"],
    )


def test_an_opinion_is_learnt_as_the_whole_words_that_it_touches(processor):
    text = "soup... notwarm, 100% awful"
    spans = ["warm", " 100% ", "...", ", 10"]
    row = with_opinions(record(text), (), *((words, None, "mixed", None) for words in spans))
    [encoding] = processor.encode([text])
    aligned = processor.align(row, encoding)
    reached = [span for span in aligned.arrays["opinion_spans"] if span[0] != IGNORE]
    words = [text[encoding.offsets[a, 0] : encoding.offsets[b, 1]] for a, b in reached]
    assert words == ["notwarm", "100", "100"]
    assert aligned.lost == {("opinions", "without a word"): 1}


def test_unreachable_mentions_are_counted_and_reported(processor, caplog):
    long = " ".join(["soup"] * 13)
    row = record(f"The bedroom and {long}", ("bed", "mixed", None), (long, "mixed", None), id="r1")
    lost = report_unreachable([row], processor)
    assert lost == {
        ("mentions", "not on word boundaries"): 1,
        ("mentions", "longer than 12 tokens"): 1,
    }
    assert "1 of 2 mentions" in caplog.text and "r1" in caplog.text


def test_missing_layers_are_not_taught_as_absent(processor):
    row = record("The soup is warm and they love soup", ("soup", "positive", None))
    whole = processor([row])
    partial = processor([{**row, "unlabelled": ["hierarchy", "coreference"]}])
    assert (partial["labels"] == IGNORE).sum() == (whole["labels"] == IGNORE).sum() + 2
    assert (whole["entity_parents"][0, 1], partial["entity_parents"][0, 1]) == (0, IGNORE)
    assert not partial["has_coreference"][0]


def test_batches_hold_each_row_once_and_keep_to_the_budget():
    lengths = random.Random(0).choices(range(2, 300), k=500)
    batches = list(token_batches(lengths, 256, 9))
    assert sorted(sum(batches, [])) == list(range(500))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= 256
        assert len(batch) <= 9
    assert list(token_batches([50, 48, 20, 19], 256, 9, max_padding=10)) == [[0, 1], [2, 3]]
