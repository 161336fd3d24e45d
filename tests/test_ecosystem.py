"""The pipeline beside the rest of the Hugging Face libraries."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from datasets import Dataset, DatasetDict
from helpers import BOOTS, boots, opinion_lesson, python, record, with_opinions
from transformers import AutoProcessor, pipeline

import dtsa_coref
from dtsa_coref import validate_record
from dtsa_coref.about_dtsa_coref import find_about
from dtsa_coref.batching_dtsa_coref import two_at_a_time
from dtsa_coref.records_dtsa_coref import SENTIMENTS


@pytest.fixture(scope="module")
def analyze(opinion_model):
    return pipeline("target-sentiment", model=opinion_model, dtype="float32")


@pytest.mark.parametrize("kind", ["plain", "splits", "streamed"])
def test_map_dataset_whatever_its_first_batch_holds(analyze, kind):
    texts = [row["text"] for row in reversed(opinion_lesson())]
    table = Dataset.from_dict({"body": [*texts, None], "stars": range(6), "spare": range(6)})
    given = {
        "plain": table,
        "splits": DatasetDict(a=table),
        "streamed": table.to_iterable_dataset(),
    }
    options = {"batch_size": 1, "remove_columns": "spare"}
    options["fn_kwargs"] = {"about": ["zipper"], "on_error": "keep"}
    mapped = dtsa_coref.map_dataset(analyze, given[kind], "body", **options)
    first, *_, last, bad = mapped["a"] if kind == "splits" else mapped
    assert set(first) == {"body", "stars", "entities", "targets", "opinions", "about", "error"}
    assert (first["entities"], last["entities"][1]["parent"], last["stars"]) == ([], 0, 4)
    assert last["opinions"] == analyze(BOOTS)["opinions"]
    assert last["about"][0]["sentiment"] == "negative" and "is missing" in bad["error"]
    with pytest.raises(ValueError, match="body, stars, spare"):
        dtsa_coref.map_dataset(analyze, given[kind])


def test_about_answers_for_each_name_in_order(analyze):
    result = analyze(BOOTS, about=["Zippers", "laces", "boot"])
    zipper, laces, boot = result["about"]
    assert laces == {
        "name": "laces",
        "sentiment": None,
        "score": None,
        "mentions": [],
        "opinions": [],
    }
    assert (zipper["sentiment"], zipper["opinions"]) == ("negative", result["opinions"][2:])
    assert (boot["score"], boot["mentions"]) == (
        result["entities"][0]["score"],
        boots()["entities"][0]["mentions"],
    )
    with pytest.raises(TypeError, match="list of names"):
        analyze(BOOTS, about=[1])


@pytest.mark.parametrize(
    ("name", "sentiment"),
    [
        ("wifi", "negative"),
        ("batteries", "positive"),
        ("glass", "mixed"),
        ("screen", "positive"),
        ("price", "negative"),
        ("data", "negative"),
        ("房间", "positive"),
        ("scree", None),
        ("cable", None),
        ("(", None),
    ],
)
def test_about_finds_spellings_parts_of_names_topics_and_words_of_opinions(name, sentiment):
    text = (
        "Wi-Fi, battery life, glasses, glass, screen, screen door, 的房间很, cable. Dear, eats data"
    )
    things = ["Wi-Fi", "battery life", "glasses", "screen", "screen door", "房间"]
    verdicts = ["negative", "positive", "positive", "positive", "negative", "positive"]
    row = record(text, *((thing, s, None) for thing, s in zip(things, verdicts, strict=True)))
    row["entities"] += record(text, ("glasses|glass", "negative", None))["entities"]
    opinions = ("Dear", None, "negative", "price"), ("eats data", None, "negative", "function")
    assert (
        find_about(with_opinions(row, [None] * 7, *opinions), name, SENTIMENTS)["sentiment"]
        == sentiment
    )


def test_a_caller_can_keep_going_past_a_nan(analyze):
    inputs = [{"id": 4, "text": float("nan")}, BOOTS]
    with pytest.raises(TypeError, match='input 0 .* on_error="keep"'):
        analyze(inputs)
    bad, good = map(validate_record, analyze(inputs, on_error="keep"))
    assert (bad["id"], bad["entities"], good) == ("4", [], analyze(BOOTS))
    assert "input 0 is of type float" in bad["error"]


def test_the_usual_arguments_of_a_pipeline(analyze, opinion_model, monkeypatch):
    monkeypatch.setattr("dtsa_coref.pipeline_dtsa_coref.fastest_dtype", lambda _: torch.bfloat16)
    assert pipeline("target-sentiment", opinion_model).runner.dtype == torch.bfloat16
    usual = {"tokenizer": opinion_model, "num_workers": 2, "model_kwargs": {"dtype": torch.float32}}
    other = pipeline("target-sentiment", opinion_model, **usual)
    assert other.runner.dtype == torch.float32 and other(BOOTS, num_workers=2) == analyze(BOOTS)


def test_overlapping_calls_leave_torchs_threads_as_they_were():
    before, all_working = torch.get_num_threads(), threading.Barrier(8, timeout=60)
    seen = []

    def work(_):
        seen.append(torch.get_num_threads())
        all_working.wait()

    torch.set_num_threads(16)
    try:
        with ThreadPoolExecutor(4) as server:
            list(server.map(lambda _: two_at_a_time(work, range(2)), range(4)))
        with ThreadPoolExecutor(1) as later:
            assert (seen, later.submit(torch.get_num_threads).result()) == ([8] * 8, 16)
    finally:
        torch.set_num_threads(before)


def test_auto_processor_gives_ours(opinion_model):
    for path in (opinion_model, dtsa_coref.checkpoint("small")):
        assert "opinion_spans" in AutoProcessor.from_pretrained(path)(opinion_lesson())


def test_small_as_remote_code_and_config_names_imported_first(tmp_path):
    code = (
        "from datasets import get_dataset_config_names\n"
        "from transformers import AutoModel, pipeline\n"
        f"path = {dtsa_coref.checkpoint('small')!r}\n"
        "analyze = pipeline('target-sentiment', path, trust_remote_code=True)\n"
        f"print(analyze({BOOTS!r})['targets'][1]['path'])\n"
        "AutoModel.from_pretrained(path, trust_remote_code=True).save_pretrained('saved')\n"
        "print('hard' in get_dataset_config_names('dtsa_coref'))"
    )
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert python("-c", code, cwd=tmp_path, env=offline).stdout == "['boots', 'zipper']\nTrue\n"
    assert "installed" not in (tmp_path / "saved" / "config.json").read_text()
