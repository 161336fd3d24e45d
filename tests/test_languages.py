import json
import shutil

import pytest
from helpers import BOOTS, ROOT, read_lines, write_lines

from dtsa_coref.formats.records import read_records
from dtsa_coref.prediction.languages import detect_language, with_language

SPANISH = "La habitación estaba sucia y el anfitrión fue muy grosero."
MIXED = f"{SPANISH} No volveremos nunca a este sitio. The shower was filthy."


def model_reading(languages, tiny_model, tmp_path):
    config = shutil.copytree(tiny_model, tmp_path / "model") / "config.json"
    config.write_text(json.dumps({**json.loads(config.read_text()), "languages": languages}))
    return config.parent


@pytest.mark.parametrize("text", ["", "👍", "5/5", "Wifi", "Way too salty", "\ud83d"])
def test_too_little_has_no_language(text):
    assert detect_language(text) is None


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_another_language_gets_no_verdict(name, cli, tiny_model, tmp_path):
    texts = [BOOTS, SPANISH, "房间很脏，服务也很差。", MIXED, "👍"]
    source = write_lines(tmp_path / "in.jsonl", [{"text": t, "language": "own"} for t in texts])
    model = model_reading(["en"], tiny_model, tmp_path)
    said = cli("predict", source, "--model", model, "-o", tmp_path / name).err
    assert "Left out 2 of 5 reviews" in said and "(es 1, zh 1); it reads en." in said
    records = read_records(tmp_path / name)
    assert [r.get("language") for r in records] == ["en", "es", "zh", None, None]
    assert [r.get("skipped") for r in records] == [None, "language", "language", None, None]
    assert records[1]["entities"] == records[1]["targets"] == records[1]["opinions"] == []
    assert records[0]["targets"] and all(r["meta"] == {"language": "own"} for r in records)
    assert "Not analysed" in cli("predict", "--text", SPANISH, "--model", model).out


@pytest.mark.parametrize("languages", [None, ["en", "es"]])
def test_a_model_that_may_read_it_is_asked(languages, cli, tiny_model, tmp_path):
    model = model_reading(languages, tiny_model, tmp_path)
    record = json.loads(cli("predict", "--text", SPANISH, "--model", model, "--json").out)
    assert record["language"] == "es" and "skipped" not in record


@pytest.mark.parametrize(("config", "least", "most"), [("hard", 0, 0.005), ("languages", 0.9, 1)])
def test_the_share_that_an_english_model_is_not_given(config, least, most):
    rows = read_lines(ROOT / "dataset_scripts" / "data" / config / "test.jsonl")
    left = ["skipped" in with_language({"text": row["text"]}, ["en"]) for row in rows]
    assert least <= sum(left) / len(left) <= most
