import shutil
from pathlib import Path

import pytest
import tiny
from helpers import lesson, structure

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


def test_a_new_export_replaces_that_of_the_same_model_alone(
    cli, tiny_model, opinion_model, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))

    def export(name, weights):
        shutil.copytree(weights, tmp_path / name, dirs_exist_ok=True)
        return Path(cli("export", "--model", tmp_path / name).out.strip())

    exports = [export("a", tiny_model), export("b", tiny_model), export("a", opinion_model)]
    assert [folder.is_dir() for folder in exports] == [False, True, True]
