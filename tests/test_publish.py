import json
import runpy
import shutil
from pathlib import Path

import pytest
from helpers import BOOTS, lesson, python, serve, write_lines
from hub import Hub
from huggingface_hub import ModelCard
from transformers import pipeline

WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["dtsa_coref"] = None
import datasets, evaluate, transformers
repo = "me/dtsa-coref-mine"
model = transformers.AutoModel.from_pretrained(repo, trust_remote_code=True)
assert type(model).__module__.startswith("transformers_modules")
model.save_pretrained("again")
records = [
    transformers.pipeline("target-sentiment", model=place, trust_remote_code=True)(sys.argv[1])
    for place in (repo, "again")
]
gold = datasets.load_dataset("me/dtsa_coref", "hotel")["test"]["entities"]
scores = evaluate.load("me/cluster_f1").compute(predictions=gold, references=gold)
print(json.dumps([records, len(gold), scores["f1"]]))
"""
WITH_THE_PACKAGE = """
import sys, dtsa_coref, transformers
from dtsa_coref.cli import main
assert transformers.pipeline("target-sentiment", model="me/dtsa-coref-mine")(sys.argv[1])["targets"]
sys.exit(main(["predict", "--model", "me/dtsa-coref-mine", "--text", sys.argv[1]]))
"""


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub()
    with serve(hub) as url:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", "hf_stand_in")
        hub.env = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "home"), "HF_HUB_DISABLE_XET": "1"}
        yield hub


def test_all_three_load_by_id_without_the_package(hub, cli, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "mine")
    for stray in ("optimizer.pt", "training_args.bin", "my_reviews.json"):
        (model / stray).write_text("{}")
    cli("publish", "all", "me", "--model", model)
    assert len(hub.private) == 4 and all(hub.private.values())

    cli("publish", "all", "me", "--model", model, "--dry-run", tmp_path / "dry")
    staged = {file.read_bytes() for file in (tmp_path / "dry").rglob("*") if file.is_file()}
    assert staged == {content for files in hub.files.values() for content in files.values()}
    files = hub.files["models", "me/dtsa-coref-mine"]
    assert {Path(name).suffix for name in files} == {".py", ".json", ".safetensors", ".md"}
    assert not [
        name for repo in hub.files.values() for name in repo if "real" in name or "my_" in name
    ]

    done = python("-c", WITHOUT_THE_PACKAGE, BOOTS, cwd=tmp_path, env=hub.env)
    expected = pipeline("target-sentiment", model=tiny_model)(BOOTS)
    assert json.loads(done.stdout.splitlines()[-1]) == [[expected, expected], 100, 1]

    files.update(
        {name: b"raise SystemExit('remote code ran')" for name in files if name.endswith(".py")}
    )
    fresh = {**hub.env, "HF_HOME": str(tmp_path / "other")}
    assert "zipper" in python("-c", WITH_THE_PACKAGE, BOOTS, cwd=tmp_path, env=fresh).stdout


def test_a_public_repository_is_written_to_only_on_request(hub, cli):
    cli("publish", "metric", "me", "--public")
    assert hub.private == {("spaces", "me/cluster_f1"): False}
    assert "is public" in cli("publish", "metric", "me", status=2).err


def test_the_trainer_pushes_a_working_repository_with_a_card(hub, tiny_model, tmp_path):
    data = write_lines(tmp_path / "own.jsonl", lesson())
    flags = [
        "--train-file",
        data,
        "--validation-file",
        data,
        "--model",
        tiny_model,
        "--max-steps",
        2,
    ]
    # In this process, transformers may already hold a client for the real Hub.
    flags += ["--output-dir", "run", "--push-to-hub", "--hub-model-id", "me/m"]
    python("-m", "dtsa_coref", "train", *flags, cwd=tmp_path, env=hub.env)
    files = hub.files["models", "me/m"]
    assert hub.private["models", "me/m"]
    assert not [
        name
        for name, x in files.items()
        if "/" in name or name.endswith(".bin") or bytes(tmp_path.parent) in x
    ]
    result = ModelCard(files["README.md"].decode()).data.eval_results[0]
    assert (result.metric_type, result.metric_value) == ("strict_f1", 100)
    (tmp_path / "copy").mkdir()
    for name, content in files.items():
        (tmp_path / "copy" / name).write_bytes(content)
    assert pipeline("target-sentiment", model=tmp_path / "copy")(BOOTS)["targets"]


def test_the_metrics_page_computes(cli, tmp_path):
    pytest.importorskip("gradio")
    cli("publish", "metric", "me", "--dry-run", tmp_path)
    app = runpy.run_path(str(tmp_path / "metric" / "app.py"))
    assert app["compute"](app["EXAMPLE"], app["EXAMPLE"])["strict_f1"] == 1


def test_the_demo_answers_on_loopback(tiny_model):
    client = pytest.importorskip("gradio_client")
    from dtsa_coref.publishing.demo import build

    demo = build(tiny_model)
    _, url, _ = demo.launch(prevent_thread_lock=True, quiet=True)
    try:
        assert url.startswith("http://127.0.0.1:")
        _, table = client.Client(url, analytics_enabled=False).predict(BOOTS, api_name="/analyze")
        assert table["data"][1][:2] == ["boots > zipper", "negative"]
    finally:
        demo.close()
