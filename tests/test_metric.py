import random

import evaluate
import pytest
from helpers import ROOT, SHARED, boots, needs_shared, random_record, read_lines, record

from dtsa_coref.evaluation.analysis import analyse, paired_bootstrap
from dtsa_coref.evaluation.calibration import calibration_error, fit_scores, mark_targets
from dtsa_coref.metrics.cluster_f1.scoring import count_document, precision_recall_f1, score

TEXT = "Paddy Os is great. The bar has good music."
REFERENCE = record(TEXT, ("Paddy Os|bar", "positive", None), ("music", "positive", 0))["entities"]
PREDICTION = record(TEXT, ("bar", "positive", None), ("music", "positive", 0))["entities"]


@pytest.mark.parametrize("name", ["cluster_f1", str(ROOT / "metrics" / "cluster_f1")])
def test_the_papers_example(name):
    scored = [{**entity, "score": 0.5} for entity in PREDICTION]
    result = evaluate.load(name).compute(predictions=[scored, []], references=[REFERENCE, []])
    expected = {"strict_f1": 0, "f1": 1, "predicted_cluster_f1": 2 / 3, "flat_f1": 0.5}
    assert {key: result[key] for key in expected} == pytest.approx(expected)


def test_documents_can_be_added_one_by_one():
    metric = evaluate.load("cluster_f1")
    metric.add(prediction=[], reference=REFERENCE)
    metric.add(prediction=REFERENCE, reference=REFERENCE)
    assert metric.compute()["strict_recall"] == 0.5
    assert metric.compute(predictions=[[]], references=[[]])["f1"] == 0


def test_the_first_entity_may_be_unjudged_and_have_no_mentions():
    entities = [{**REFERENCE[0], "sentiment": None, "mentions": []}, REFERENCE[1]]
    scores = evaluate.load("cluster_f1").compute(predictions=[entities], references=[REFERENCE])
    assert (scores["strict_precision"], scores["strict_recall"]) == (1, 0.5)


def test_bad_documents_are_explained():
    metric = evaluate.load("cluster_f1")
    with pytest.raises(ValueError, match="list of entities"):
        metric.compute(predictions=[boots()], references=[REFERENCE])
    with pytest.raises(ValueError, match="Document 1.*own ancestor"):
        metric.compute(predictions=[[], [{**PREDICTION[0], "parent": 0}]], references=[[], []])


def test_a_prediction_without_mentions_matches_by_text():
    bare = [{**entity, "name": entity["name"].upper(), "mentions": []} for entity in PREDICTION]
    assert score([bare], [REFERENCE])["f1"] == 1


def test_one_reference_is_credited_once():
    both = record(TEXT, ("Paddy Os", "positive", None), ("bar", "positive", None))["entities"]
    result = score([both], [REFERENCE[:1]])
    assert (result["precision"], result["recall"]) == (0.5, 1)


def test_properties():
    rng = random.Random(0)
    for _ in range(300):
        ours, theirs = (random_record(rng)["entities"] for _ in range(2))
        result = score([ours], [theirs])
        assert all(0 <= value <= 1 for value in result.values())
        assert result["f1"] >= result["strict_f1"] == score([theirs], [ours])["strict_f1"]
        if any(entity["sentiment"] for entity in ours):
            same = score([ours], [ours])
            assert (
                same["strict_f1"]
                == same["f1"]
                == same["predicted_cluster_f1"]
                == same["b3_f1"]
                == 1
            )


@needs_shared
def test_the_conll_reference_scorers_cases():
    cases = read_lines(SHARED / "benchmarks" / "coreference-scorer-cases.jsonl")
    assert len(cases) == 25
    for case in cases:
        sides = [
            [
                {"name": "x", "mentions": [{"start": a, "end": b, "text": "x"} for a, b in cluster]}
                for cluster in case[side]
            ]
            for side in ("predicted", "reference")
        ]
        counts = count_document(*sides)
        for name, expected in case["expected"].items():
            found = precision_recall_f1(counts[{"bcub": "b3"}.get(name, name)])
            wanted = [expected[key] for key in ("precision", "recall", "f1")]
            assert found == pytest.approx(wanted, abs=1e-4), (case["id"], name)


@pytest.mark.parametrize(
    ("entities", "causes"),
    [
        ([("Paddy Os", "positive", None)], {"mention missed"}),
        ([("bar", "positive", None), ("music", "positive", 0)], {"own name", "ancestor's name"}),
        ([("Paddy Os", "mixed", None), ("music", "positive", None)], {"sentiment", "depth"}),
    ],
)
def test_lost_targets_get_their_cause(entities, causes):
    result = analyse([record(TEXT, *entities)], [{"text": TEXT, "entities": REFERENCE}])
    assert {cause for cause, share in result["lost_by_cause"].items() if share == 0.5} == causes
    assert len(result["worst"][0]["missed"]) == len(causes)


def test_calibration_corrects_overconfidence():
    rng = random.Random(0)
    predictions = [[{**REFERENCE[0], "score": rng.choice([0.9, 0.99])}] for _ in range(2000)]
    references = [
        REFERENCE[:1] * (rng.random() < (0.5 if p[0]["score"] == 0.9 else 0.8)) for p in predictions
    ]
    predictions, references = (
        [{"entities": e} for e in side] for side in (predictions, references)
    )
    assert calibration_error(*mark_targets(predictions, references)) == pytest.approx(
        0.295, abs=0.03
    )
    slope, intercept = fit_scores(predictions, references)["calibration"]
    assert (slope, intercept) == pytest.approx((0.578, -1.27), abs=0.25)


def test_the_bootstrap_interval_holds_the_difference():
    gold = [REFERENCE] * 100
    difference, low, high = paired_bootstrap(gold, gold[:80] + [PREDICTION] * 20, gold)
    assert (difference, low, high) == pytest.approx((0.2, 0.12, 0.28), abs=0.011)
