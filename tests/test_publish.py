import json
import shutil
from pathlib import Path

import pytest
from datasets import load_dataset
from helpers import BOOTS, lesson, python, serve, write_lines
from hub import Hub
from huggingface_hub import DatasetCard, ModelCard, SpaceCard
from pyarrow import parquet
from transformers import pipeline

from dtsa_coref import DtsaCorefConfig, checkpoint
from dtsa_coref.publishing.model_card import model_card

WITHOUT_THE_PACKAGE = """
import json, runpy, sys
sys.modules["dtsa_coref"] = None
import datasets, evaluate, huggingface_hub, transformers
repo = "me/dtsa-coref-mine"
model = transformers.AutoModel.from_pretrained(repo, trust_remote_code=True)
assert type(model).__module__.startswith("transformers_modules")
model.save_pretrained("again")
records = [
    transformers.pipeline("target-sentiment", model=place, trust_remote_code=True)(sys.argv[1])
    for place in (repo, "again")
]

# As Inference Endpoints does: fetch the repository, and run handler.py as a lone file.
folder = huggingface_hub.snapshot_download(repo, local_dir="repository")
handler = runpy.run_path(f"{folder}/handler.py")["EndpointHandler"](folder)
records.append(handler({"inputs": sys.argv[1]}))
strict = handler({"inputs": [sys.argv[1]], "parameters": {"min_score": "1.0", "about": "sole"}})
assert strict[0]["about"][0]["name"] == "sole"

rows = datasets.load_dataset("me/dtsa_coref", "hotel")["test"].to_list()
gold = [row["entities"] for row in rows]
scores = [
    evaluate.load("me/cluster_f1").compute(predictions=gold, references=gold)["f1"],
    evaluate.load("me/opinion_f1").compute(predictions=rows, references=rows)["full_f1"],
]
print(json.dumps([records, strict[0]["targets"], len(gold), scores]))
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


def test_all_of_it_loads_by_id_without_the_package(hub, cli, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "mine")
    for stray in ("optimizer.pt", "training_args.bin", "my_reviews.json"):
        (model / stray).write_text("{}")
    cli("publish", "all", "me", "--model", model)
    assert len(hub.private) == 5 and all(hub.private.values())

    cli("publish", "all", "me", "--model", model, "--dry-run", tmp_path / "dry")
    staged = {file.read_bytes() for file in (tmp_path / "dry").rglob("*") if file.is_file()}
    assert staged == {content for files in hub.files.values() for content in files.values()}
    files = hub.files["models", "me/dtsa-coref-mine"]
    assert {Path(name).suffix for name in files} == {".py", ".json", ".safetensors", ".md", ".txt"}
    assert b"torch" not in files["requirements.txt"]
    assert not [
        name for repo in hub.files.values() for name in repo if "real" in name or "my_" in name
    ]

    done = python("-c", WITHOUT_THE_PACKAGE, BOOTS, cwd=tmp_path, env=hub.env)
    expected = pipeline("target-sentiment", model=tiny_model)(BOOTS)
    assert json.loads(done.stdout.splitlines()[-1]) == [[expected] * 3, [], 100, [1, 1]]

    for config in DatasetCard.load(tmp_path / "dry" / "dataset" / "README.md").data.configs:
        splits = load_dataset("dtsa_coref", config["config_name"])
        assert {entry["split"] for entry in config["data_files"]} == set(splits)
        for entry in config["data_files"]:
            found = [
                str(file)
                for pattern in (
                    [entry["path"]] if isinstance(entry["path"], str) else entry["path"]
                )
                for file in (tmp_path / "dry" / "dataset").glob(pattern)
            ]
            published = parquet.read_table(found)["id"].to_pylist()
            assert sorted(published) == sorted(splits[entry["split"]]["id"])

    files.update(
        {name: b"raise SystemExit('remote code ran')" for name in files if name.endswith(".py")}
    )
    fresh = {**hub.env, "HF_HOME": str(tmp_path / "other")}
    assert "zipper" in python("-c", WITH_THE_PACKAGE, BOOTS, cwd=tmp_path, env=fresh).stdout


def test_a_public_repository_is_written_to_only_on_request(hub, cli):
    cli("publish", "metric", "me/cluster_f1", "--public")
    assert hub.private == {("spaces", "me/cluster_f1"): False}
    assert "is public" in cli("publish", "metric", "me/cluster_f1", status=2).err


def test_public_on_a_private_repository_is_refused_until_it_is_made_public(hub, cli):
    key = ("spaces", "me/cluster_f1")
    cli("publish", "metric", key[1])
    hub.files[key].clear()
    refusal = cli("publish", "metric", key[1], "--public", status=2).err
    assert "`hf repos settings me/cluster_f1 --repo-type space --public`" in refusal
    assert hub.private[key] and not hub.files[key]
    hub.private[key] = False
    cli("publish", "metric", key[1], "--public")
    assert hub.files[key]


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
    assert hub.private["models", "me/m"] and "handler.py" in files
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


def test_a_free_account_gets_all_but_the_demo_and_is_told(hub, cli, tiny_model, monkeypatch):
    hub.has_paid_plan = False
    monkeypatch.setattr("dtsa_coref.dataset_scripts.dtsa_coref.BUNDLED", {"other": ("other",)})
    printed = cli("publish", "all", "me", "--model", tiny_model, status=1)
    assert [url.rpartition("/me/")[2] for url in printed.out.split()] == [
        f"dtsa-coref-{Path(tiny_model).name}",
        "dtsa_coref",
        "cluster_f1",
        "opinion_f1",
    ]
    assert len(hub.files) == 4 and all(hub.files.values())
    for words in ("Not published: the space me/dtsa-coref-demo", "PRO subscription", "paid plan"):
        assert words in printed.err


def test_without_a_login_nothing_is_published_and_the_way_on_is_given(hub, cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    printed = cli("publish", "metric", "me", status=2)
    assert not printed.out and not hub.files and "hf auth login" in printed.err


@pytest.mark.parametrize("name", ["cluster_f1", "opinion_f1"])
def test_a_metric_is_a_static_space_that_shows_its_card(hub, cli, name):
    cli("publish", "metric", f"me/{name}")
    assert hub.sdks == {("spaces", f"me/{name}"): "static"}
    files = hub.files["spaces", f"me/{name}"]
    data = SpaceCard(files["README.md"].decode()).data
    assert data.sdk == "static"
    assert set(files) == {"README.md", f"{name}.py", "scoring.py", data.app_file}
    assert b"<table>" in files[data.app_file] and f"me/{name}".encode() in files[data.app_file]


def test_the_card_describes_the_layers_that_the_model_has():
    scores = {"strict_f1": 0.5, "complaint_linked_f1": 0.25, "topic_f1": 0.125}
    summary = json.loads(Path(checkpoint("small"), "training_summary.json").read_bytes())
    summary.update(validated_on="real_all, real_feedback", validation=scores, test={"f1": 0.75})

    def card(**settings):
        card = ModelCard(str(model_card("me/m", DtsaCorefConfig(**settings), summary)))
        return card, {r.metric_type: r.metric_value for r in card.data.eval_results}

    whole, figures = card(topic_labels=["grip", "weight"], languages=["en", "nl"])
    assert figures == {"f1": 75, "strict_f1": 50, "complaint_linked_f1": 25, "topic_f1": 12.5}
    assert whole.data.language == ["en", "nl"] and not whole.data.eval_results[0].dataset_config
    for words in ("**opinions**", "grip, weight", "**role**", "en, nl", "`topic_f1`) |  | 12.5"):
        assert words in whole.text

    no_topics, figures = card(topic_labels=[], finds_roles=False)
    assert "topic_f1" not in figures and "**opinions**" in no_topics.text
    assert "**topics**" not in no_topics.text and "**role**" not in no_topics.text

    papers, figures = card(head="dual_path")
    assert set(figures) == {"f1", "strict_f1"} and "gives no opinions" in papers.text
    assert '"opinions"' not in papers.text and papers.data.language is None
