import json
import sys

import pytest
import torch
from helpers import (
    BOOTS,
    FIXTURES,
    REAL_FILES,
    needs_downloads,
    needs_shared,
    python,
    read_lines,
    verdicts,
    write_lines,
)
from transformers import pipeline

import dtsa_coref
from dtsa_coref.checkpoints import FOLDER, SUMMARY
from dtsa_coref.formats.splits import load_split
from dtsa_coref.pipeline_dtsa_coref import fastest_dtype
from dtsa_coref.reporting import roll_up

SPANISH = "La habitación estaba sucia y el anfitrión fue muy grosero."


@pytest.mark.parametrize(("name", "megabytes"), [("small", 50), ("base", 30), ("large", 20)])
def test_size(name, megabytes):
    assert sum(file.stat().st_size for file in (FOLDER / name).iterdir()) <= megabytes * 1e6


@needs_downloads
def test_base_merges_into_an_ordinary_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))
    path = dtsa_coref.checkpoint("base")
    result = pipeline("target-sentiment", model=path)(BOOTS)
    assert verdicts(result) == {"boots": "positive", "boots > zipper": "negative"}
    assert path.startswith(str(tmp_path)) and dtsa_coref.checkpoint("base") == path


@needs_downloads
def test_large_gives_the_whole_record_in_english_alone():
    analyze = pipeline("target-sentiment", model=dtsa_coref.checkpoint("large"))
    english, spanish = analyze([BOOTS, SPANISH])
    assert verdicts(english)["boots > zipper"] == "negative"
    assert english["entities"][0]["role"] == "item"
    complaints = [o for o in english["opinions"] if o["sentiment"] == "negative"]
    assert [(o["text"], o["topic"], o["entity"]) for o in complaints] == [("sticks", "function", 1)]
    assert spanish["targets"] == spanish["opinions"] == []


def test_short_answers_are_reported_each_apart(cli, tmp_path):
    cli("predict", FIXTURES / "misread" / "short_answers.txt", "-o", tmp_path / "out.jsonl")
    summary = roll_up(read_lines(tmp_path / "out.jsonl"))
    complaints = {theme.thing: theme.counts["negative"] for theme in summary.complaints}
    assert complaints == {"wifi": 8, "shower": 8, "parking": 8}
    assert {theme.thing for theme in summary.praise} == {"breakfast", "location", "staff", "bed"}


def test_what_is_disliked_is_a_complaint(cli, tmp_path):
    file, out = FIXTURES / "misread" / "liked_and_disliked_columns.csv", tmp_path / "out.jsonl"
    cli("predict", file, "-o", out)
    complaints = [
        [t["path"][-1].lower() for t in row["targets"] if t["sentiment"] == "negative"]
        for row in read_lines(out)
    ]
    assert complaints == [
        ["breakfast"],
        [],
        ["room size", "wifi"],
        [],
        ["parking"],
        ["shower", "lift"],
    ]


def test_without_a_network_base_points_to_small(tmp_path):
    command = ["-m", "dtsa_coref", "predict", "--model", "base", "--text", BOOTS]
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert "--model small" in python(*command, cwd=tmp_path, env=offline, status=2).stderr


@needs_shared
def test_every_precision_scores_what_the_card_says(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))
    summary = json.loads((FOLDER / "small" / SUMMARY).read_text())
    configs = summary["validated_on"].split(", ")
    rows = [row for config in configs for row in load_split(config, "validation", str(REAL_FILES))]
    command = ["evaluate", write_lines(tmp_path / "validation.jsonl", rows), "--json"]
    is_exact_by_default = fastest_dtype(torch.device("cpu")) == torch.float32
    others = [["--backend", "openvino"]] + ([] if is_exact_by_default else [[]])
    exact = json.loads(cli(*command, "--dtype", "float32").out)["overall"]
    for scores in (
        summary["validation"],
        *(json.loads(cli(*command, *f).out)["overall"] for f in others),
    ):
        for key in ("strict_f1", "linked_f1"):
            assert scores[key] == pytest.approx(exact[key], abs=0.005)


def number_and_peak(code, *arguments, cwd):
    """The number that `code` prints in a process of its own, and that process's peak in kB."""
    if sys.platform != "linux":
        pytest.skip("reads peak memory from /proc")
    code += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return map(int, python("-c", code, *arguments, cwd=cwd).stdout.split())


@needs_downloads
def test_base_reads_a_review_that_is_dense_with_mentions_in_bounded_memory(tmp_path):
    code = (
        "import dtsa_coref, sys, transformers\n"
        "found = transformers.pipeline('target-sentiment', sys.argv[1])('It broke. ' * 600)\n"
        "print(sum(len(entity['mentions']) for entity in found['entities']))\n"
    )
    mentions, kilobytes = number_and_peak(code, dtsa_coref.checkpoint("base"), cwd=tmp_path)
    assert mentions > 100 and kilobytes < 2_000_000


def test_the_longest_review_is_read_whole_in_bounded_memory(tmp_path):
    code = (
        "import dtsa_coref, transformers\n"
        "text = 'It broke. ' * 9000 + 'The shower was filthy.'\n"
        "found = transformers.pipeline('target-sentiment')(text, min_score=0)['entities']\n"
        "print(max(m['end'] for e in found for m in e['mentions']))\n"
    )
    last_mention, kilobytes = number_and_peak(code, cwd=tmp_path)
    assert last_mention == 90_010 and kilobytes < 2_000_000
