import json
import random
import shutil
from pathlib import Path

import pytest
import tiny
import torch
from helpers import BOOTS, FIXTURES, lesson, read_lines, record, structure
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, pipeline

from dtsa_coref import DtsaCorefConfig, DtsaCorefModel, DtsaCorefProcessor
from dtsa_coref.formats.records import read_records
from dtsa_coref.layers_dtsa_coref import PAIR_FEATURES, PairScorer
from dtsa_coref.modeling_dtsa_coref import plan_windows
from dtsa_coref.spans_dtsa_coref import partner_blocks


@pytest.mark.parametrize(
    ("family", "head"),
    [*((family, "entity") for family in tiny.FAMILIES), ("roberta", "dual_path")],
)
def test_a_tiny_model_overfits_saves_and_reloads(family, head, encoders, tmp_path):
    tiny.overfit(encoders[family], lesson(), head=head).save_pretrained(tmp_path / "saved")
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    assert {file.suffix for file in moved.iterdir()} == {".json", ".safetensors", ".py"}
    assert str(Path(encoders[family]).parent) not in (moved / "config.json").read_text()
    assert isinstance(AutoConfig.from_pretrained(moved), DtsaCorefConfig)
    analyze = pipeline("target-sentiment", model=moved, dtype="float32")
    assert [structure(r) for r in analyze(lesson())] == [row["entities"] for row in lesson()]


def test_nested_mentions_are_learnt_and_kept_on_request(encoders):
    row = record("Great hotel soup", ("hotel", "mixed", None), ("hotel soup", "positive", None))
    model = tiny.overfit(encoders["bert"], [row], steps=60, allow_overlaps=True)
    assert structure(pipeline("target-sentiment", model=model)(row)) == row["entities"]
    model.config.allow_overlaps = False
    assert len(pipeline("target-sentiment", model=model)(row)["entities"]) == 1


@pytest.mark.parametrize("head", ["entity", "dual_path"])
def test_every_weight_has_a_gradient_on_a_target_free_batch(head, encoders):
    model = DtsaCorefModel.from_encoder(encoders["bert"], head=head).train()
    loss = model(
        **DtsaCorefProcessor(model.tokenizer, model.config)([record(""), record("We")])
    ).loss
    loss.backward()
    assert loss.isfinite()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


def test_forward_takes_a_tokenizers_output(small):
    output = small.model(**small.tokenizer([BOOTS, "Meh"], padding=True, return_tensors="pt"))
    assert output.sentiment_logits.shape == (2, output.spans.shape[1], 4)


def test_windows_tile_each_row():
    rng = random.Random(0)
    for _ in range(500):
        size, length = rng.randint(8, 80), rng.randint(2, 500)
        plan = plan_windows([length], size, rng.randint(0, size - 3))
        assert [t for *_, a, b in plan for t in range(a, b)] == list(range(length))
        for _, start, stop, keep_from, keep_to in plan:
            assert stop - start + 2 <= size
            assert start <= max(keep_from, 1) and min(keep_to, length - 1) <= stop


def test_pairs_grow_linearly_and_do_not_depend_on_padding():
    def pairs(count):
        blocks = partner_blocks(count, torch.device("cpu"))
        return {(i, j) for rows, others in blocks for i in rows.tolist() for j in others.tolist()}

    assert len(pairs(128)) == 128**2
    assert len(pairs(1000)) <= 256 * 1000
    assert pairs(300) == {pair for pair in pairs(500) if max(pair) < 300}


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_texts_around_the_window_size_never_fail(family, encoders):
    model = DtsaCorefModel.from_encoder(encoders[family]).eval()
    for length in range(model.config.window_size - 1, model.config.window_size + 2):
        ids = torch.full((2, length), 9)
        mask = torch.ones_like(ids)
        mask[1, 5:] = 0
        states = model.encode(ids, mask)
        assert states.shape[:2] == (2, length)
        torch.testing.assert_close(states[1:, :5], model.encode(ids[1:, :5], mask[1:, :5]))


def test_pairs_are_scored_in_pieces_with_the_same_result(monkeypatch):
    scorer, vectors = PairScorer(8, 2), torch.randn(2, 50, 8)
    features, sizes = torch.rand(2, 50, 50, sum(PAIR_FEATURES)), []
    whole = scorer(vectors, vectors, features)
    monkeypatch.setattr(PairScorer, "HIDDEN_AT_ONCE", 3000)
    scorer.output.register_forward_pre_hook(lambda _, hidden: sizes.append(hidden[0].numel()))
    torch.testing.assert_close(scorer(vectors, vectors, features), whole)
    assert max(sizes) <= 3000


def test_a_missing_tensor_is_refused_by_name(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "broken")
    weights = load_file(folder / "model.safetensors")
    del weights["head.classifier.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(OSError, match="head.classifier.weight"):
        AutoModel.from_pretrained(folder)
    with pytest.raises(ValueError, match="head.classifier.weight"):
        pipeline("target-sentiment", model=folder)


def test_a_newer_format_is_refused(tiny_model, tmp_path):
    config = json.loads(Path(tiny_model, "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps({**config, "format_version": 3, "head": [1]}))
    with pytest.raises(ValueError, match="format version 3.*Upgrade"):
        AutoModel.from_pretrained(tmp_path)


def test_what_format_1_stored_still_opens():
    stored = read_records(FIXTURES / "format_1" / "records.jsonl")
    assert stored == read_lines(FIXTURES / "format_1" / "records.jsonl")
    predicted = [row for row in stored if "error" not in row and "unlabelled" not in row]
    analyze = pipeline(
        "target-sentiment", model=FIXTURES / "format_1" / "checkpoint", dtype="float32"
    )
    for ours, theirs in zip(analyze(predicted), predicted, strict=True):
        assert structure(ours) == structure(theirs) and "opinions" not in ours
        scores = [entity["score"] for entity in theirs["entities"]]
        assert [entity["score"] for entity in ours["entities"]] == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("bad", [{"head": "x"}, {"sentiment_labels": []}, {"window_overlap": 600}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        DtsaCorefConfig(**bad)
