import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from helpers import BOOTS, ROOT, boots, launcher, lesson, python, record, verdicts, write_lines
from safetensors.torch import load_file, save_file
from transformers import AutoModel, pipeline

from dtsa_coref.checkpoints import adapter, resolve_model
from dtsa_coref.training.sampler import TokenBatchSampler


@pytest.fixture
def data(tmp_path):
    return write_lines(tmp_path / "train.jsonl", lesson())


def summary(folder):
    return json.loads((folder / "training_summary.json").read_text())


def has_trained(start, folder):
    """Whether both the encoder and the head have moved, by more than 16 bits would round."""
    before, after = (load_file(Path(f, "model.safetensors")) for f in (start, folder))
    moved = [k for k, w in before.items() if (w.float() - after[k]).abs().max() > 1e-5]
    return {name.split(".")[0] for name in moved} == {"encoder", "head"}


def test_a_run_leaves_a_clean_checkpoint_and_is_not_overwritten(cli, data, tiny_model, tmp_path):
    out = tmp_path / "run"
    command = ["train", "--train-file", data, "--validation-file", data, "--model", tiny_model]
    command += ["--output-dir", out, "--max-steps", 2, "--bf16"]
    cli(*command)
    assert {file.suffix for file in out.iterdir()} == {".json", ".safetensors", ".py"}
    assert summary(out)["validation"]["strict_f1"] == 1 and has_trained(tiny_model, out)
    assert "--overwrite" in cli(*command, status=2).err
    cli(*command, "--overwrite")


def test_small_is_fine_tuned_by_default(cli, tmp_path):
    cli("train", "--dataset", "other", "--output-dir", tmp_path, "--max-steps", 2)
    assert has_trained(resolve_model("small"), tmp_path)
    assert summary(tmp_path)["started_from"] == "small"
    assert summary(tmp_path)["validation"]["strict_f1"] > 0.4


def test_custom_labels_come_back(cli, tiny_model, tmp_path):
    labels = ["awful", "bad", "fine", "good", "superb"]
    rows = [
        record(f"{w} soup", ("soup", label, None)) for w, label in zip("abcde", labels, strict=True)
    ]
    flags = ["--train-file", write_lines(tmp_path / "own.jsonl", rows), "--model", tiny_model]
    flags += ["--learning-rate", 5e-3, "--head-learning-rate", 5e-3, "--encoder-dropout", 0]
    cli(
        "train",
        *flags,
        "--output-dir",
        tmp_path / "run",
        "--max-steps",
        150,
        "--save-strategy",
        "no",
    )
    results = pipeline("target-sentiment", model=tmp_path / "run")(rows)
    assert [verdicts(result)["soup"] for result in results] == labels


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"mentions": [{"start": 13, "end": 999, "text": "boots"}]},
            "line 2 (id r2): entities[0].mentions[0]",
        ),
        ({"sentiment": "postive"}, "(id r2): entities[0].sentiment is 'postive'"),
    ],
)
def test_a_bad_record_stops_training_before_it_starts(change, message, cli, tiny_model, tmp_path):
    bad = boots(id="r2")
    bad["entities"][0].update(change)
    flags = [
        "--train-file",
        write_lines(tmp_path / "bad.jsonl", [boots(), bad]),
        "--model",
        tiny_model,
    ]
    assert message in cli("train", *flags, "--output-dir", tmp_path / "run", status=2).err
    assert not (tmp_path / "run").exists()


def test_a_killed_run_resumes_to_the_same_weights(cli, data, encoders, tmp_path):
    flags = ["train", "--train-file", data, "--encoder", encoders["bert"], "--batch-tokens", "24"]
    flags += ["--max-steps", "40", "--save-steps", "7", "--output-dir"]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    with subprocess.Popen(
        [sys.executable, "-m", "dtsa_coref", *flags, killed], cwd=tmp_path
    ) as run:
        while run.poll() is None and not (killed / "checkpoint-14").exists():
            time.sleep(0.005)
        run.kill()
    assert "Resuming from" in cli(*flags, killed).err
    cli(*flags, whole)
    torch.testing.assert_close(*(load_file(f / "model.safetensors") for f in (killed, whole)))


def test_a_lora_adapter_merges_into_the_trained_model(cli, data, encoders, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path / "home"))
    flags = ["--train-file", data, "--encoder", encoders["roberta"], "--lora-rank", 4]
    cli(
        "train", *flags, "--output-dir", tmp_path / "run", "--max-steps", 4, "--learning-rate", 0.02
    )
    folder = tmp_path / "run" / "adapter"
    merged = resolve_model(str(folder))
    trained, rebuilt = (
        AutoModel.from_pretrained(f).state_dict() for f in (tmp_path / "run", merged)
    )
    torch.testing.assert_close(trained, rebuilt, atol=2e-3, rtol=0)

    encoder = json.loads((folder / "encoder.json").read_text())
    for name, message in (
        (encoders["bert"], "is not the encoder"),
        ("/no/such/dir", "--model small"),
    ):
        (folder / "encoder.json").write_text(json.dumps({**encoder, "name": name}))
        assert message in cli("predict", "--model", folder, "--text", BOOTS, status=2).err
    assert (
        len([path for path in (tmp_path / "home" / "dtsa_coref").iterdir() if path.is_dir()]) == 1
    )


def test_an_adapter_trains_on_from_where_it_was(cli, data, encoders, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path / "home"))
    flags = ["train", "--train-file", data, "--lora-rank", 4, "--max-steps", 4]

    def run(name, rate, *start):
        cli(*flags, *start, "--learning-rate", rate, "--output-dir", tmp_path / name)
        whole, merged = (
            AutoModel.from_pretrained(resolve_model(str(folder))).encoder.state_dict()
            for folder in (tmp_path / name, tmp_path / name / "adapter")
        )
        torch.testing.assert_close(whole, merged, atol=2e-3, rtol=0)
        return merged

    first = run("first", 0.02, "--encoder", encoders["roberta"])
    start = ["--model", tmp_path / "first" / "adapter"]
    torch.testing.assert_close(run("still", 0, *start), first)
    refused = [*flags, *start, "--lora-from-layer", 1, "--output-dir", tmp_path / "refused"]
    assert "keeps its layers" in cli(*refused, status=2).err
    moved = run("moved", 0.02, *start)
    assert max((moved[name] - first[name]).abs().max() for name in first) > 0.01


def test_a_packed_adapter_is_half_the_size_and_nearly_the_same(cli, data, encoders, tmp_path):
    flags = ["--train-file", data, "--encoder", encoders["roberta"], "--lora-rank", 160]
    cli("train", *flags, "--head-size", 256, "--output-dir", tmp_path / "run", "--max-steps", 3)
    folder = tmp_path / "run" / "adapter"
    exact, size = adapter.merge_adapter(folder), sum(f.stat().st_size for f in folder.iterdir())
    adapter.pack(folder)
    assert sum(file.stat().st_size for file in folder.iterdir()) < 0.55 * size
    merged = adapter.merge_adapter(folder)
    torch.testing.assert_close(merged.state_dict(), exact.state_dict(), atol=5e-4, rtol=0)

    weights = load_file(folder / adapter.PACKED)
    save_file({k: w for k, w in weights.items() if "key.lora_B" not in k}, folder / adapter.PACKED)
    with pytest.raises(OSError, match="lacks .*key.lora_B"):
        adapter.merge_adapter(folder)


def test_a_record_that_was_skipped_is_not_learnt_as_empty(cli, tiny_model, tmp_path):
    rows = [*lesson(), record("La cama estaba sucia.", skipped="language", language="es")]
    flags = ["--train-file", write_lines(tmp_path / "own.jsonl", rows), "--model", tiny_model]
    said = cli("train", *flags, "--output-dir", tmp_path / "run", "--max-steps", 1).err
    assert "Left out 1 " in said and summary(tmp_path / "run")["train_records"] == len(lesson())


def test_a_model_that_learns_other_languages_learns_their_pronouns(cli, tiny_model, tmp_path):
    rows = [record("Elle est belle, la robe", ("Elle|robe", "positive", None), language="fr")]
    flags = ["--train-file", write_lines(tmp_path / "own.jsonl", rows), "--model", tiny_model]
    cli("train", *flags, "--output-dir", tmp_path / "run", "--max-steps", 1)
    pronouns = AutoModel.from_pretrained(tmp_path / "run").config.rules.pronouns
    assert {"elle", "it", "它"} <= set(pronouns) and "hem" not in pronouns


def test_the_lowest_layers_can_be_left_alone(cli, data, encoders, tmp_path):
    encoder, out = shutil.copytree(encoders["roberta"], tmp_path / "encoder"), tmp_path / "run"
    AutoModel.from_pretrained(encoder, num_hidden_layers=2).save_pretrained(encoder)
    flags = ["train", "--train-file", data, "--encoder", encoder, "--head-size", 8]
    flags += ["--lora-rank", 4, "--max-steps", 3, "--bf16", "--output-dir", out]
    assert "has 2 layers" in cli(*flags, "--lora-from-layer", 2, status=2).err
    cli(*flags, "--lora-from-layer", 1)
    model, plain = (AutoModel.from_pretrained(f) for f in (out, encoder))
    before = plain.state_dict()
    moved = [k for k, w in model.encoder.state_dict().items() if not torch.equal(w, before[k])]
    assert len(moved) == 6 and all(".layer.1." in name for name in moved)
    assert model.config.head_size == 8


def test_each_epoch_holds_each_review_once_in_as_many_batches_for_each_rank():
    sampler = TokenBatchSampler(list(range(3, 60)), 200, 32, seed=0)
    sampler.even_out(4)
    first = list(sampler)
    sampler.set_epoch(1)
    assert list(sampler) != first
    assert len(first) % 4 == 0 and sorted(sum(first, [])) == list(range(57))


def test_two_processes_train_and_evaluate_seven_uneven_reviews(cli, tiny_model, tmp_path):
    # Every second review, which is the second rank's share in evaluation, has no target.
    judged = [row for row in lesson() if row["entities"]]
    rows = [judged[i // 2] if i % 2 == 0 else record("We came. " * i) for i in range(7)]
    data, out = write_lines(tmp_path / "seven.jsonl", rows), tmp_path / "run"
    flags = [
        "--train-file",
        data,
        "--validation-file",
        data,
        "--model",
        tiny_model,
        "--output-dir",
        out,
    ]
    # An epoch is one step here, which warming up would take at a rate of zero.
    flags += ["--num-train-epochs", 2, "--warmup-steps", 0]
    python(*launcher(), "-m", "dtsa_coref", "train", *flags, cwd=tmp_path)
    alone = json.loads(cli("evaluate", data, "--model", out, "--json").out)["overall"]
    assert (summary(out)["processes"], summary(out)["validation"]["samples"]) == (2, 7)
    assert summary(out)["validation"]["strict_f1"] == alone["strict_f1"] > 0
    assert has_trained(tiny_model, out)


def test_two_processes_give_the_gradients_of_one(encoders, tmp_path):
    script = ROOT / "tests" / "one_step.py"
    python(script, encoders["roberta"], tmp_path, cwd=tmp_path)
    python(*launcher(), script, encoders["roberta"], tmp_path, cwd=tmp_path)
    steps = {file.stem: load_file(file) for file in tmp_path.glob("*.safetensors")}
    assert set(steps) == {"1x1", "1x4", "2x1", "2x2"}
    assert max(change.abs().max() for change in steps["1x1"].values()) > 0.01
    for step in steps.values():
        torch.testing.assert_close(step, steps["1x1"], atol=1e-4, rtol=1e-3)
