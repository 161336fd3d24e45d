import json
from urllib.parse import unquote

import pytest
from datasets import load_dataset
from helpers import REAL_FILES, ROOT, needs_shared, python, serve

from dtsa_coref.dataset_scripts.sources import SOURCES


def sizes(splits):
    return {name: len(rows) for name, rows in splits.items()}


def test_bundled_configs():
    assert sizes(load_dataset("dtsa_coref", "all")) == {
        "train": 1680,
        "validation": 240,
        "test": 480,
    }
    hotel = load_dataset("dtsa_coref", "hotel")
    assert set(hotel["test"]["domain"]) == {"hotel"}
    assert hotel["train"][0]["targets"][1] == {
        "path": ["cabin", "hot tub"],
        "sentiment": "positive",
    }
    assert hotel["train"][0]["entities"][0]["role"] == "item" and hotel["train"][0]["opinions"]
    hard, languages = (load_dataset("dtsa_coref", name) for name in ("hard", "languages"))
    assert (len(hard["test"]), len(set(languages["test"]["language"]))) == (385, 10)
    assert hard["test"].features == languages["test"].features == hotel["test"].features
    streamed = load_dataset("dtsa_coref", "hotel", split="train", streaming=True)
    assert next(iter(streamed)) == hotel["train"][0]


def test_the_data_folder_loads_without_the_builder(tmp_path):
    data = str(ROOT / "dataset_scripts" / "data")
    folder = load_dataset(data, "hotel", split="test", cache_dir=tmp_path)
    assert list(folder["entities"]) == list(load_dataset("dtsa_coref", "hotel")["test"]["entities"])


@pytest.mark.parametrize(
    "imports", ["dtsa_coref, datasets, evaluate", "evaluate, datasets, dtsa_coref"]
)
def test_names_resolve_offline_in_either_import_order(imports, tmp_path):
    code = (
        f"import {imports}\n"
        "gold = datasets.load_dataset('dtsa_coref', 'other')['validation']['entities']\n"
        "print(evaluate.load('cluster_f1').compute(predictions=gold, references=gold)['f1'])"
    )
    offline = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert python("-c", code, cwd=tmp_path, env=offline).stdout.strip() == "1.0"


@needs_shared
def test_real_configs_from_a_folder():
    real = load_dataset("dtsa_coref", "real_all", data_dir=str(REAL_FILES))
    assert sizes(real) == {"train": 2377, "validation": 340, "test": 680}
    extra, unlabelled = (
        load_dataset("dtsa_coref", name, data_dir=str(REAL_FILES))
        for name in ("real_extra", "real_unlabelled")
    )
    assert (sizes(extra), sizes(unlabelled)) == ({"train": 5314}, {"train": 85650})
    assert set(real["test"]["id"]).isdisjoint([*extra["train"]["id"], *unlabelled["train"]["id"]])

    more, long, course = (
        load_dataset("dtsa_coref", f"real_{name}", data_dir=str(REAL_FILES))
        for name in ("more", "long", "course")
    )
    assert [*map(sizes, (more, long, course))] == [
        {"train": 6490},
        {"train": 127, "test": 60},
        {"test": 150},
    ]
    seen = {
        text for splits in (real, extra, more, long, unlabelled) for text in splits["train"]["text"]
    }
    assert seen.isdisjoint([*long["test"]["text"], *course["test"]["text"]])
    assert all(400 <= len(text.split()) <= 900 for text in long["test"]["text"])


@needs_shared
def test_real_configs_with_opinions():
    feedback, multilingual, extra, unlabelled = (
        load_dataset("dtsa_coref", f"real_{name}", data_dir=str(REAL_FILES))
        for name in ("feedback", "multilingual", "extra", "unlabelled_multilingual")
    )
    assert sizes(feedback) == {"train": 3342, "validation": 329, "test": 540}
    assert sizes(multilingual) == {"train": 1539, "validation": 146, "test": 259}
    assert sizes(unlabelled) == {"train": 23684}
    assert sum(opinions is not None for opinions in extra["train"]["opinions"]) == 2251
    assert {"zh", "fr", "de", "nl", "pt"} < set(multilingual["test"]["language"])


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("hard", 5408),
        ("languages", 1360),
        pytest.param("real_long", 426, marks=needs_shared),
        pytest.param("real_feedback", 3693, marks=needs_shared),
        pytest.param("real_multilingual", 3515, marks=needs_shared),
    ],
)
def test_more_training_reviews_repeat_none_of_the_first(name, size):
    first, more = (
        load_dataset("dtsa_coref", config, data_dir=str(REAL_FILES) if "real" in name else None)
        for config in (name, f"{name}_more")
    )
    assert sizes(more) == {"train": size} and None not in more["train"]["opinions"]
    assert {text for split in first.values() for text in split["text"]}.isdisjoint(
        more["train"]["text"]
    )


@needs_shared
def test_only_the_needed_sources_are_downloaded(tmp_path, monkeypatch):
    fetched = set()

    def answer(method, path, *_):
        [name] = [
            n for n, s in SOURCES.items() if unquote(path).endswith(f"{s['commit']}/{s['path']}")
        ]
        fetched.add(name)
        return 200, {}, (REAL_FILES / SOURCES[name]["file"]).read_bytes()

    with serve(answer) as url:
        monkeypatch.setenv("DTSA_COREF_SOURCE_URL", url)
        assert len(load_dataset("dtsa_coref", "real_clothing", cache_dir=tmp_path)["test"]) == 165
    labels = (ROOT / "dataset_scripts" / "real" / "labels" / "clothing").iterdir()
    assert fetched == {
        json.loads(x)["source"] for file in labels for x in file.read_text().splitlines()
    }


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [(200, ValueError, "SHA-256"), (404, ConnectionError, "data_dir=")],
)
def test_a_wrong_or_missing_download_is_refused(status, error, message, tmp_path, monkeypatch):
    with serve(lambda *_: (status, {}, b"something else")) as url:
        monkeypatch.setenv("DTSA_COREF_SOURCE_URL", url)
        with pytest.raises(error, match=message):
            load_dataset("dtsa_coref", "real_book", cache_dir=tmp_path)
