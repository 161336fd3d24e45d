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
