import json
import shutil
from pathlib import Path

import pytest
import tiny
from helpers import lesson, structure, write_lines

from dtsa_coref.prediction.loading import ModelOptions, load_pipeline

pytest.importorskip("openvino")


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_users_own_checkpoint_exports(family, cli, encoders, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))
    tiny.overfit(encoders[family], lesson()).save_pretrained(tmp_path / "model")
    path = cli("export", "--model", tmp_path / "model").out.strip()
    analyze = load_pipeline(ModelOptions(str(tmp_path / "model"), backend="openvino"))
    assert str(analyze.runner.encoder.folder) == path
    assert [structure(result) for result in analyze(lesson())] == [r["entities"] for r in lesson()]


def test_int8_finds_the_same_and_prints_only_records(cli, encoders, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))
    tiny.overfit(encoders["roberta"], lesson()).save_pretrained(tmp_path / "model")
    source = write_lines(tmp_path / "in.jsonl", [{"text": r["text"]} for r in lesson()])
    flags = ["--model", tmp_path / "model", "--dtype", "int8"]
    printed = cli("predict", source, *flags, "--backend", "openvino").out
    found = [structure(json.loads(line)) for line in printed.splitlines()]
    assert found == [record["entities"] for record in lesson()]
    exports = [Path(cli("export", *given).out.strip()) for given in (flags, flags[:2])]
    graphs = [(folder / "encoder.xml").read_text() for folder in exports]
    assert ['element_type="i8"' in graph for graph in graphs] == [True, False]


def test_int8_needs_openvino():
    with pytest.raises(ValueError, match="needs --backend openvino"):
        load_pipeline(ModelOptions(dtype="int8"))


def test_a_new_export_replaces_that_of_the_same_model_alone(
    cli, tiny_model, opinion_model, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))

    def export(name, weights):
        shutil.copytree(weights, tmp_path / name, dirs_exist_ok=True)
        return Path(cli("export", "--model", tmp_path / name).out.strip())

    exports = [export("a", tiny_model), export("b", tiny_model), export("a", opinion_model)]
    assert [folder.is_dir() for folder in exports] == [False, True, True]
