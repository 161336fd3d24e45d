"""Converted triplets, as the metric and the model see them."""

import random

import pytest
from helpers import read_lines
from transformers import pipeline

from dtsa_coref.metrics.opinion_f1.scoring import score

WORDS = "the soup and the bed were not great , but okay ."


@pytest.fixture
def as_records(cli, tmp_path):
    def run(name, lines):
        content = "".join(f"{words}####{triplets}\n" for words, triplets in lines)
        (tmp_path / f"{name}.txt").write_text(content)
        cli("convert", tmp_path / f"{name}.txt", "-o", tmp_path / f"{name}.jsonl")
        return read_lines(tmp_path / f"{name}.jsonl")

    return run


def test_exact_f1_is_the_triplet_score(as_records):
    rng = random.Random(0)
    choices = ([[-1], [1], [0, 1], [4]], [[7], [6, 7], [10]], ["POS", "NEG", "NEU"])
    ours, theirs = (
        [[tuple(map(rng.choice, choices)) for _ in range(rng.randrange(9))] for _ in range(100)]
        for _ in range(2)
    )
    found, true = (
        {(line, str(triplet)) for line, triplets in enumerate(side) for triplet in triplets}
        for side in (ours, theirs)
    )
    scores = score(
        as_records("ours", [(WORDS, triplets) for triplets in ours]),
        as_records("theirs", [(WORDS, triplets) for triplets in theirs]),
    )
    assert found & true
    assert scores["exact_f1"] == pytest.approx(2 * len(found & true) / (len(found) + len(true)))


def test_a_model_learns_exact_triplets(as_records, cli, encoders, tmp_path):
    lines = [
        (WORDS, [([1], [6, 7], "NEG"), ([4], [6, 7], "NEG"), ([-1], [10], "NEU")]),
        ("The hotel bed was warm but awful .", [([1, 2], [4], "POS"), ([1, 2], [6], "NEG")]),
        ("Great soup , filthy soup .", [([1], [0], "POS"), ([4], [3], "NEG")]),
    ]
    records = as_records("train", lines)
    flags = ["--train-file", tmp_path / "train.jsonl", "--encoder", encoders["roberta"]]
    flags += ["--learning-rate", 5e-3, "--head-learning-rate", 5e-3, "--encoder-dropout", 0]
    flags += ["--train-embeddings", "--no-hold-out", "--save-strategy", "no", "--max-steps", 150]
    cli("train", *flags, "--output-dir", tmp_path / "model")
    analyze = pipeline("target-sentiment", model=str(tmp_path / "model"), dtype="float32")
    assert score(analyze([row["text"] for row in records]), records)["exact_f1"] == 1
