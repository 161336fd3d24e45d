import random

import pytest
from helpers import boots, opinion_lesson, random_record, record, structure

from dtsa_coref import RecordError, derive_targets, validate_record
from dtsa_coref.records_dtsa_coref import keep_sure


def test_targets_are_paths_to_judged_entities():
    row = record(
        "It has a room with a bed", ("It", None, None), ("room", None, 0), ("bed", "mixed", 1)
    )
    assert derive_targets(row["entities"]) == [
        {"path": ["It", "room", "bed"], "sentiment": "mixed"}
    ]


def test_the_name_is_the_first_mention_that_is_no_pronoun():
    assert record("This is a hotel", ("This|hotel", None, None))["entities"][0]["name"] == "hotel"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parent": 5}, r"entities\[0\].parent is 5"),
        ({"parent": True}, r"entities\[0\].parent is True"),
        ({"parent": 1}, "its own ancestor"),
        ({"sentiment": "good"}, r"entities\[0\].sentiment is 'good'"),
        ({"name": "shoes"}, r"entities\[0\].name"),
        ({"score": 7}, r"entities\[0\].score"),
        ({"mentions": []}, r"entities\[0\].mentions must"),
        (
            {"mentions": [{"start": 50, "end": 99, "text": "x"}]},
            r"mentions\[0\] has offsets 50 to 99",
        ),
        ({"mentions": [{"start": 0, "end": 1, "text": "x"}]}, r"mentions\[0\].text is 'x'"),
    ],
)
def test_a_fault_names_its_record_and_field(change, message):
    row = boots(id="r7")
    row["entities"][0].update(change)
    with pytest.raises(RecordError, match=rf"id r7.*{message}"):
        validate_record(row, labels=["positive", "negative"])


@pytest.mark.parametrize(
    ("field", "index", "change", "message"),
    [
        ("opinions", 0, {"entity": 2}, "entity is 2"),
        ("opinions", 0, {"text": "like"}, "text is 'like'"),
        ("opinions", 0, {"sentiment": None}, "sentiment is missing"),
        ("opinions", 1, {"topic": 3}, "topic is 3"),
        ("opinions", 1, {"score": -1}, "score is -1"),
        ("entities", 0, {"role": "rival"}, "role is 'rival'"),
        ("entities", 1, {"role": "part"}, "has a parent"),
    ],
)
def test_a_faulty_opinion_or_role_is_named(field, index, change, message):
    row = validate_record(opinion_lesson()[0])
    row[field][index].update(change)
    with pytest.raises(RecordError, match=rf"{field}\[{index}\].{message}"):
        validate_record(row)


def test_an_entity_that_is_kept_for_an_opinion_loses_its_sentiment():
    row = opinion_lesson()[1]
    for item, score in zip(row["entities"] + row["opinions"], (0.1, 0.1, 0.2, 0.9), strict=True):
        item["score"] = score
    kept = keep_sure(row, 0.5)
    assert structure(kept) == [{**structure(row)[1], "sentiment": None}]
    assert kept["opinions"] == [{**row["opinions"][1], "entity": 0}]


def test_filtering_keeps_exactly_the_sure_targets_with_their_paths():
    rng = random.Random(0)
    for _ in range(200):
        row = random_record(rng)
        entities = [{**entity, "score": rng.random()} for entity in row["entities"]]
        kept = keep_sure({"entities": entities}, 0.5)["entities"]
        validate_record({**row, "entities": kept})
        assert derive_targets(kept) == [t for t in derive_targets(entities) if t["score"] >= 0.5]
