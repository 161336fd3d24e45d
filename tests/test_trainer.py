"""What users of transformers expect of a Trainer."""

import pytest
import torch
from helpers import lesson, opinion_lesson, record, structure, write_lines
from safetensors.torch import load_file
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    EarlyStoppingCallback,
    TrainingArguments,
)

from dtsa_coref import DtsaCorefModel, DtsaCorefProcessor
from dtsa_coref.training.defaults import training_arguments
from dtsa_coref.training.settings import TrainingSettings
from dtsa_coref.training.starting_model import build_model
from dtsa_coref.training.trainer import DtsaCorefTrainer


@pytest.fixture
def make(opinion_model, tmp_path):
    def make(model=None, args=None, **kwargs):
        args = TrainingArguments(tmp_path, use_cpu=True, report_to="none", **(args or {}))
        if model is None and "model_init" not in kwargs:
            model = AutoModel.from_pretrained(opinion_model)
        return DtsaCorefTrainer(model, args, train_dataset=opinion_lesson(), **kwargs)

    return make


def test_predict_gives_records_and_compute_metrics_sees_them(make):
    def count(output):
        return {"pairs": len(output.predictions) + len(output.label_ids)}

    trainer, rows = make(compute_metrics=count), opinion_lesson()
    output = trainer.predict(rows)
    assert [structure(r, "opinions") for r in output.predictions] == [r["opinions"] for r in rows]
    assert (output.metrics["test_pairs"], output.metrics["test_overall_f1"]) == (10, 1)
    unlabelled = trainer.predict([{"id": 7, "text": rows[0]["text"]}])
    assert unlabelled.predictions[0]["id"] == "7" and unlabelled.label_ids is None


def test_several_evaluation_sets_each_have_the_loss_of_one_batch(make):
    trainer = make(eval_dataset={"known": opinion_lesson(), "new": lesson()}, batch_tokens=30)
    metrics = trainer.evaluate()
    whole = trainer.model.eval()(**trainer.processor(lesson())).loss.item()
    assert metrics["eval_known_loss"] < metrics["eval_new_loss"] == pytest.approx(whole, rel=1e-4)
    assert trainer.evaluate("new")["eval_samples"] == 5


def test_model_init_and_early_stopping_on_the_loss(make, opinion_model):
    args = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    trainer = make(
        args={**args, "num_train_epochs": 9, "learning_rate": 0},
        head_learning_rate=0,
        model_init=lambda: AutoModel.from_pretrained(opinion_model),
        eval_dataset=opinion_lesson(),
        callbacks=[EarlyStoppingCallback(1)],
    )
    trainer.train()
    assert trainer.state.epoch == 2
    assert not trainer.model.get_input_embeddings().weight.requires_grad


def test_a_model_reads_the_languages_that_it_is_taught(make):
    trainer = make(args={"max_steps": 1, "save_strategy": "no"})
    trainer.model.config.languages = ["en"]
    spanish = record("La habitación estaba muy sucia y olía mal.", ("habitación", "negative", None))
    french = record("La chambre était très sale et sentait mauvais.")
    stray = {**lesson()[0], "language": "de"}
    trainer.train_dataset = [*lesson()[:1] * 30, *[spanish, french] * 5, stray]
    trainer.train()
    assert trainer.model.config.languages == ["en", "es"]


def test_one_process_with_two_gpus_trains_on_one(opinion_model, tmp_path, caplog):
    args = TrainingArguments(tmp_path, use_cpu=True, max_steps=1, report_to="none")
    assert args.device.type == "cpu"
    args._n_gpu = 2
    trainer = DtsaCorefTrainer(
        AutoModel.from_pretrained(opinion_model), args, train_dataset=lesson()
    )
    trainer.train()
    assert trainer.model_wrapped is trainer.model and "accelerate launch" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--save-strategy", "best", "--metric-for-best-model", "loss"], None),
        (["--label-smoothing-factor", 0.1], "--label-smoothing-factor cannot be used"),
        (["--metric-for-best-model", "accuracy"], "choose one of loss, overall_f1"),
    ],
)
def test_a_flag_works_or_is_refused_at_the_start(flags, message, cli, opinion_model, tmp_path):
    data, out = write_lines(tmp_path / "train.jsonl", opinion_lesson()), tmp_path / "run"
    command = ["train", "--train-file", data, "--validation-file", data, "--model", opinion_model]
    printed = cli(
        *command, "--output-dir", out, "--max-steps", 2, *flags, status=2 if message else 0
    )
    assert (
        (message in printed.err and not out.exists()) if message else any(out.glob("checkpoint-*"))
    )


def test_a_failed_save_leaves_the_earlier_model(cli, opinion_model, tmp_path, monkeypatch):
    data, out = write_lines(tmp_path / "train.jsonl", opinion_lesson()), tmp_path / "run"
    command = ["train", "--train-file", data, "--model", opinion_model, "--output-dir", out]
    command += ["--max-steps", 2, "--save-strategy", "no", "--overwrite"]
    cli(*command)
    before = {file: file.read_bytes() for file in out.iterdir()}

    def fail(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(DtsaCorefModel, "save_pretrained", fail)
    cli(*command, status=2)
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.parametrize("family", ["nomic_bert", "gte"])
def test_encoders_with_renamed_weights_reload_their_best_epoch(family, make, encoders, tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "head_dim": 16}
    config = AutoConfig.for_model(family, vocab_size=400, num_attention_heads=2, **sizes)
    AutoModel.from_config(config).save_pretrained(tmp_path / "encoder")
    AutoTokenizer.from_pretrained(encoders["bert"]).save_pretrained(tmp_path / "encoder")
    # With the worst loss called the best, the first epoch is the one to come back to.
    args = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    args.update(num_train_epochs=3, learning_rate=1e-3, greater_is_better=True)
    model = DtsaCorefModel.from_encoder(tmp_path / "encoder")
    make(model, args, eval_dataset=opinion_lesson()).train()
    best = AutoModel.from_pretrained(tmp_path / "checkpoint-1")
    torch.testing.assert_close(model.state_dict(), best.state_dict(), atol=0, rtol=0)
    assert (
        load_file(tmp_path / "checkpoint-1" / "model.safetensors").keys()
        == best.state_dict().keys()
    )


@pytest.mark.parametrize("family", ["t5", "vit"])
def test_a_model_that_is_no_text_encoder_is_refused_by_name(family, tmp_path):
    AutoConfig.for_model(family).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=f"is a {family} model, not a plain text encoder"):
        DtsaCorefModel.from_encoder(tmp_path)


def test_the_trainer_has_the_commands_defaults(opinion_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = opinion_lesson() * 600

    def defaults(**flags):
        model = build_model(TrainingSettings("", ["hotel"], model=opinion_model, **flags), rows)
        trainer = DtsaCorefTrainer(model, train_dataset=rows)
        assert trainer.args.learning_rate == training_arguments(model, rows).learning_rate
        assert isinstance(trainer.data_collator, DtsaCorefProcessor)
        return trainer.args.num_train_epochs, trainer.head_learning_rate

    assert defaults() == defaults(head="entity") == (4, 3e-4)
    assert defaults(head="dual_path") == (30, 7e-4)
