import itertools
import random

import evaluate
import pytest
from helpers import opinion_lesson, record, with_opinions

from dtsa_coref.evaluation.calibration import calibration_error, fit_scores, mark_opinions
from dtsa_coref.metrics.opinion_f1.scoring import score
from dtsa_coref.records_dtsa_coref import make_opinion

TEXT = "The hotel room was not very clean, so it is overpriced for what you get in this old town."
KEYS = ("opinion_f1", "linked_f1", "full_f1", "exact_f1", "topic_f1")
DIRTY = ("not very clean", 0, "negative", "cleanliness")


def review(*opinions, entity="room|it", role="part"):
    return with_opinions(record(TEXT, (entity, "negative", None)), (role,), *opinions)


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        (review(DIRTY), (1, 1, 1, 1, 1)),
        (review(("clean", *DIRTY[1:])), (1, 1, 1, 0, 1)),
        (review((*DIRTY[:3], "looks")), (1, 1, 0, 1, 0)),
        (review((DIRTY[0], None, *DIRTY[2:])), (1, 0, 0, 0, 1)),
        (review((*DIRTY[:2], "mixed", DIRTY[3])), (0, 0, 0, 0, 0)),
        (review(DIRTY, entity="hotel room"), (1, 1, 1, 0, 1)),
        (review(DIRTY, entity="it"), (1, 1, 1, 0, 1)),
        (review(DIRTY, entity="hotel"), (1, 0, 0, 0, 1)),
        (review((", so", *DIRTY[1:])), (0, 0, 0, 0, 1)),
        (review((TEXT, *DIRTY[1:])), (0, 0, 0, 0, 1)),
        (review(DIRTY, DIRTY), (2 / 3, 2 / 3, 2 / 3, 2 / 3, 1)),
        (record(TEXT), (0, 0, 0, 0, 0)),
    ],
)
def test_what_each_score_needs(prediction, expected):
    scores = score([prediction], [review(DIRTY)])
    assert [scores[key] for key in KEYS] == pytest.approx(expected)
    assert [scores[f"complaint_{key}"] for key in KEYS] == pytest.approx(expected)


def test_the_item_is_the_same_whether_or_not_it_is_mentioned():
    named, unnamed = (
        review(("overpriced", e, "negative", "price"), role="item") for e in (0, None)
    )
    scores = score([named, unnamed], [unnamed, named])
    assert (scores["linked_f1"], scores["exact_f1"]) == (1, 0)


def test_what_is_not_labelled_is_left_out():
    no_topic = review((*DIRTY[:3], None))
    references = [review(DIRTY), record(TEXT), {**record(TEXT), "opinions": None}, no_topic]
    assert set(score([review(DIRTY)] * 4, references).values()) == {1}
    scores = score([review(DIRTY)] * 2, [review(DIRTY), review()])
    assert (scores["opinion_precision"], scores["opinion_recall"]) == (0.5, 1)


def test_complaints_are_the_negative_opinions():
    scores = score([review(DIRTY)], [review(DIRTY, ("old", None, "positive", "looks"))])
    assert (scores["linked_recall"], scores["complaint_linked_recall"]) == (0.5, 1)


def test_matching_is_the_largest_of_all_one_to_one_choices():
    rng = random.Random(0)
    for _ in range(150):
        ours, theirs = (
            [(start := rng.randrange(12), start + rng.randint(1, 5)) for _ in range(4)]
            for _ in "ab"
        )
        best = max(
            sum(a[0] < b[1] and b[0] < a[1] for a, b in zip(ours, order, strict=True))
            for order in itertools.permutations(theirs)
        )
        sides = (
            [{"opinions": [make_opinion(TEXT, s, None, "mixed") for s in side]}]
            for side in (ours, theirs)
        )
        assert score(*sides)["opinion_f1"] == best / 4


def test_the_metric_loads_by_name_and_agrees_with_the_function():
    metric = evaluate.load("opinion_f1")
    references = [*opinion_lesson(), review(DIRTY), record(TEXT), review()]
    predictions = [*opinion_lesson(), record(TEXT), review(DIRTY), review(DIRTY)]
    scores = metric.compute(predictions=predictions, references=references)
    assert scores == score(predictions, references) and scores["full_f1"] == 8 / 9
    assert len(scores) == 30
    assert not any(metric.compute(predictions=[], references=[]).values())
    with pytest.raises(ValueError, match="whole record"):
        metric.compute(predictions=[[]], references=[[]])
    with pytest.raises(ValueError, match=r"Review 0: opinions\[0\].entity is 0"):
        score([{**review(DIRTY), "entities": []}], [review()])


def test_opinions_are_calibrated_and_given_a_limit():
    predictions, references = [], []
    for index in range(400):
        predictions.append(review(DIRTY))
        predictions[-1]["entities"][0]["score"] = 1.0
        predictions[-1]["opinions"][0]["score"] = 0.99 if index < 200 else 0.9
        references.append(review(DIRTY) if index % 10 < (8 if index < 200 else 1) else review())
    assert calibration_error(*mark_opinions(predictions, references)) == pytest.approx(0.495)
    fitted = fit_scores(predictions, references)
    # The line through (logit 0.9, logit 0.1) and (logit 0.99, logit 0.8).
    assert fitted["opinion_calibration"] == pytest.approx([1.494, -5], abs=0.15)
    assert 0.1 < fitted["min_opinion_score"] < 0.8
