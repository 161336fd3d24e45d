"""Opinions and roles, from records through training to records again."""

import json

import pytest
import tiny
import torch
from helpers import (
    FIXTURES,
    lesson,
    opinion_lesson,
    read_lines,
    record,
    structure,
    with_opinions,
    write_lines,
)
from transformers import AutoConfig, AutoModel, pipeline

from dtsa_coref import DtsaCorefProcessor
from dtsa_coref.modeling_dtsa_coref import plan_windows


def assert_known_by_heart(model, rows):
    results = pipeline("target-sentiment", model=model, dtype="float32")(rows)
    for field in ("entities", "opinions"):
        assert [structure(result, field) for result in results] == [row[field] for row in rows]


def test_shared_overlapping_and_emoji_opinions_are_learnt(opinion_model):
    assert_known_by_heart(opinion_model, opinion_lesson())


@pytest.mark.parametrize("segment", [None, 40])
def test_a_mention_a_parent_and_an_opinion_link_across_a_windows_edge(
    segment, encoders, monkeypatch
):
    if segment:
        for module in ("entity_head", "opinion_head"):
            monkeypatch.setattr(f"dtsa_coref.{module}_dtsa_coref.SEGMENT", segment)
        monkeypatch.setattr("dtsa_coref.opinion_head_dtsa_coref.MARGIN", 4)
    text = f"The hotel and boots. {'We arrived on Tuesday. ' * 24}They zipper warm."
    entities = ("hotel", "mixed", None), ("boots|They", "positive", None), ("zipper", "negative", 1)
    row = with_opinions(
        record(text, *entities), ("other", "item", None), ("warm", 0, "mixed", "temperature")
    )
    model = tiny.overfit(encoders["roberta"], [row], steps=60)
    [encoding] = DtsaCorefProcessor(model.tokenizer, model.config).encode([text])
    assert (
        len(plan_windows([len(encoding)], model.config.window_size, model.config.window_overlap))
        > 2
    )
    assert_known_by_heart(model, [row])


def test_an_entitys_sentiment_depends_on_its_opinions(opinion_model):
    model = AutoModel.from_pretrained(opinion_model)
    inputs = DtsaCorefProcessor(model.tokenizer, model.config)([{"text": "Awful\nno shower"}])
    before = model(**inputs)
    model.head.opinions.classifier.bias.data[0] = -100
    after = model(**inputs)
    torch.testing.assert_close(after.mention_logits, before.mention_logits)
    assert (after.sentiment_logits - before.sentiment_logits).abs().max() > 0.01


def test_records_without_opinions_teach_nothing_of_them(opinion_model):
    model = AutoModel.from_pretrained(opinion_model)
    model(**DtsaCorefProcessor(model.tokenizer, model.config)(lesson())).loss.backward()
    head = model.head
    for layer in (
        head.roles,
        head.opinions.span_scorer,
        head.opinions.classifier,
        head.opinions.topics,
    ):
        assert not any(weight.grad.any() for weight in layer.parameters())


def test_min_score_holds_for_opinions(opinion_model):
    analyze = pipeline("target-sentiment", model=opinion_model, dtype="float32")
    analyze.runner.config.opinion_calibration = [0.0, 0.0]
    found = [analyze(opinion_lesson()[0], min_score=limit)["opinions"] for limit in (0.5, 0.6)]
    assert [[opinion["score"] for opinion in opinions] for opinions in found] == [[0.5] * 3, []]


def train(cli, tmp_path, rows, *flags, status=0):
    file = write_lines(tmp_path / "train.jsonl", rows)
    command = ["train", "--train-file", file, "--output-dir", tmp_path / "run", "--overwrite"]
    printed = cli(*command, *flags, status=status)
    return printed if status else AutoConfig.from_pretrained(tmp_path / "run")


def test_training_adds_just_the_layers_that_the_records_label(cli, tmp_path, encoders):
    old = ["--model", FIXTURES / "format_1" / "checkpoint", "--max-steps", 1]
    config = train(cli, tmp_path, lesson(), *old)
    assert not (config.finds_opinions or config.finds_roles or config.text_rules["line_break"])
    config = train(cli, tmp_path, opinion_lesson(), *old)
    assert config.finds_opinions and config.finds_roles and config.text_rules["line_break"]
    assert len(config.topic_labels) == 28

    triplets = [with_opinions(record("Awful"), (), ("Awful", None, "negative", None))]
    config = train(cli, tmp_path, triplets, "--encoder", encoders["bert"], "--max-steps", 1)
    assert (config.finds_opinions, config.finds_roles, config.topic_labels) == (True, False, [])
    config = train(cli, tmp_path, opinion_lesson(), *old, "--head", "dual_path")
    assert not (config.finds_opinions or config.finds_roles)


def test_triplets_with_unnamed_targets_turn_roles_off(cli, opinion_model, tmp_path):
    flags = ["--model", opinion_model, "--max-steps", 1]
    for entity, has_roles in ((0, True), (None, False)):
        row = record("Awful soup", ("soup", "negative", None), unlabelled=["hierarchy"])
        rows = [with_opinions(row, [None], ("Awful", entity, "negative", None))]
        assert train(cli, tmp_path, rows, *flags).finds_roles == has_roles


def test_custom_topics_come_back(cli, opinion_model, tmp_path):
    rows = opinion_lesson()
    for opinion in (opinion for row in rows for opinion in row["opinions"]):
        opinion["topic"] = "FOOD" if opinion["topic"] == "taste" else "OTHER"
    flags = ["--model", opinion_model, "--max-steps", 40, "--save-strategy", "no"]
    flags += ["--head-learning-rate", 3e-3, "--encoder-dropout", 0]
    assert train(cli, tmp_path, rows, *flags).topic_labels == ["FOOD", "OTHER"]
    assert_known_by_heart(tmp_path / "run", rows)

    rows[0]["opinions"][0]["topic"] = "price"
    assert "--topics" in train(cli, tmp_path, rows, *flags, status=2).err


def test_evaluate_scores_opinions_where_references_have_them(cli, opinion_model, tmp_path):
    with_them, without = (
        [
            "evaluate",
            write_lines(tmp_path / f"{rows.__name__}.jsonl", rows()),
            "--model",
            opinion_model,
        ]
        for rows in (opinion_lesson, lesson)
    )
    assert json.loads(cli(*with_them, "--json").out)["overall"]["full_f1"] == 1
    assert "linked F1" in cli(*with_them).out and "linked F1" not in cli(*without).out


def test_what_format_2_stored_still_opens():
    stored = read_lines(FIXTURES / "format_2" / "records.jsonl")
    folder = FIXTURES / "format_2" / "checkpoint"
    results = pipeline("target-sentiment", model=folder, dtype="float32")(stored)
    for field in ("entities", "opinions"):
        assert [structure(r, field) for r in results] == [structure(r, field) for r in stored]
        ours, theirs = ([x["score"] for r in side for x in r[field]] for side in (results, stored))
        assert ours == pytest.approx(theirs, abs=1e-3) and len(ours) > 5
