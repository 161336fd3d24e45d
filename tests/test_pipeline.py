import itertools

import pytest
import torch
from datasets import Dataset, load_dataset
from helpers import BOOTS, boots, structure, verdicts
from transformers import AutoModel, pipeline

import dtsa_coref
from dtsa_coref import validate_record


def leaves(result):
    return [(target["path"][-1], target["sentiment"]) for target in result["targets"]]


def test_the_documented_record(small):
    result = small(BOOTS)
    assert list(result) == ["text", "entities", "opinions", "targets"]
    assert result["entities"][0]["mentions"] == boots()["entities"][0]["mentions"]
    assert verdicts(result) == {"boots": "positive", "boots > zipper": "negative"}
    assert all(0 <= item["score"] <= 1 for item in result["entities"] + result["targets"])


def test_complaints_come_with_their_words_and_topics(small):
    result = validate_record(small("Overpriced, and the room was not very clean."))
    assert [(o["text"], o["entity"], o["sentiment"], o["topic"]) for o in result["opinions"]] == [
        ("Overpriced", None, "negative", "price"),
        ("not very clean", 0, "negative", "cleanliness"),
    ]
    assert [(entity["name"], entity["role"]) for entity in result["entities"]] == [("room", "part")]


def test_the_shape_of_the_result_follows_the_type_of_the_input(small):
    texts = ["Meh", "Lovely fabric."]
    expected = [structure(small(text)) for text in texts]
    table = Dataset.from_dict({"text": texts, "id": [7, 8]})
    for inputs in (texts, tuple(texts), table, table["text"], table.to_pandas()["text"]):
        assert [structure(result) for result in small(inputs)] == expected
    assert [result["id"] for result in small(table)] == ["7", "8"]
    assert small([]) == []
    assert small(["Meh"]) == [small("Meh")]


def test_an_endless_generator_is_read_lazily(small):
    assert next(small(itertools.repeat("Meh")))["text"] == "Meh"


def test_empty_inputs_keep_their_places(small):
    results = small(["", " \n\t", "\u200b", "Sturdy handle."])
    assert [leaves(result) for result in results] == [[], [], [], [("handle", "positive")]]


def test_copies_each_get_a_result(small):
    assert [leaves(r) for r in small(["The soup was cold."] * 5)] == [[("soup", "negative")]] * 5


def test_bad_inputs_are_named_by_index(small):
    with pytest.raises(TypeError, match="input 1 is missing"):
        small(["Fine.", None])
    with pytest.raises(ValueError, match="input 2 has 100,001 characters.*100,000"):
        small(["", "", "x" * 100_001])
    with pytest.raises(TypeError, match="truncation"):
        small("Fine.", truncation=True)


def test_results_do_not_depend_on_the_batch(small):
    texts = list(load_dataset("dtsa_coref", "all")["validation"]["text"])
    texts = [*sorted(texts, key=len)[:131], " ".join(texts[:14])]
    runs = [small(texts, batch_size=size) for size in (1, 7, 128)]
    assert [result["text"] for result in runs[0]] == texts
    assert all(list(map(structure, run)) == list(map(structure, runs[0])) for run in runs)


def test_the_end_of_a_long_review_is_read(small):
    text = "We arrived on Tuesday. " * 300 + "The shower was filthy."
    assert leaves(small(text)) == [("shower", "negative")]


def test_a_target_is_found_once_at_every_window_edge(small):
    filler = "We arrived on Tuesday. "
    texts = [f"{filler * n}The zipper broke. {filler * (130 - n)}" for n in range(50, 82)]
    assert [leaves(result) for result in small(texts)] == [[("zipper", "negative")]] * len(texts)


def test_one_enormous_word(small):
    assert leaves(small("The zipper broke, s" + "o" * 6000)) == [("zipper", "negative")]


@pytest.mark.parametrize(
    "text",
    [
        "  ** 5/5 **\r\n\r\nThe café’s  crêpes rock.",
        "❤️❤️ İzmir hotel: the cafe\u0301 was lovely",
        "The\tbed was\xa0great \ud83d",
    ],
)
def test_offsets_hold_in_the_untouched_text(small, text):
    # With a verdict after it, there is always a mention whose offsets could have drifted.
    for review in (text, f"{text}\r\nThe staff were rude."):
        result = validate_record(small(review))
        assert result["text"] == review
    assert ("staff", "negative") in leaves(result)


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("The lens is razor sharp but the strap is flimsy.", "lens", "strap"),
        ("The strap is razor sharp but the lens is flimsy.", "strap", "lens"),
        ("The lens is flimsy but the strap is razor sharp.", "strap", "lens"),
        ("The lens is blurry but the strap is sturdy.", "strap", "lens"),
        ("The strap is flimsy but the lens is razor sharp.", "lens", "strap"),
    ],
)
def test_each_target_follows_its_own_clause(small, text, good, bad):
    assert dict(leaves(small(text))) == {good: "positive", bad: "negative"}


def test_spans_have_clean_edges(small):
    found = leaves(small("Rude staff, stale bread, and a lovely terrace."))
    assert found == [("staff", "negative"), ("bread", "negative"), ("terrace", "positive")]


def test_min_score_filters_targets(small):
    everything = small(BOOTS, min_score=0)["targets"]
    limit = max(target["score"] for target in everything)
    assert small(BOOTS, min_score=limit)["targets"] == [
        t for t in everything if t["score"] == limit
    ]


def test_the_users_model_keeps_its_precision(tmp_path):
    model = AutoModel.from_pretrained(dtsa_coref.checkpoint("small"))
    analyze = pipeline("target-sentiment", model=model)
    assert analyze(BOOTS)["targets"] and model.dtype == torch.float32
    analyze.save_pretrained(tmp_path)
    assert pipeline("target-sentiment", model=tmp_path)(BOOTS) == analyze(BOOTS)


def test_small_is_the_default_model(small):
    assert structure(pipeline("target-sentiment")(BOOTS)) == structure(small(BOOTS))
