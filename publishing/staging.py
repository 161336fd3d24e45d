"""Writes what each repository holds. Only what is written here can be uploaded."""

import json
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import DatasetCard, SpaceCard, SpaceCardData

from ..checkpoints import SUMMARY
from ..prediction.loading import local_folder
from ..registration import METRIC, ROOT
from .model_card import model_card


def stage_model(folder: Path, repo_id: str, model: str) -> None:
    """The model saved anew, so that nothing else in its folder comes along."""
    from ..modeling_dtsa_coref import DtsaCorefModel

    source = local_folder(model)
    stage_loaded_model(folder, repo_id, DtsaCorefModel.from_pretrained(source), source)
    # The stored weights may be in 16 bits, and half the size of the loaded ones.
    if all((place / "model.safetensors").is_file() for place in (source, folder)):
        shutil.copyfile(source / "model.safetensors", folder / "model.safetensors")


def stage_loaded_model(folder: Path, repo_id: str, model: Any, run_folder: Path) -> None:
    """Weights, tokenizer, code, and a card from the summary that training left in `run_folder`."""
    model.save_pretrained(folder)
    summary = {}
    if (run_folder / SUMMARY).is_file():
        summary = json.loads((run_folder / SUMMARY).read_bytes())
        shutil.copyfile(run_folder / SUMMARY, folder / SUMMARY)
    model_card(repo_id, model.config, summary).save(folder / "README.md")


def stage_dataset(folder: Path, repo_id: str) -> None:
    """The bundled configs as Parquet. The real ones are other people's reviews, and stay out."""
    from datasets import load_dataset

    from ..dataset_scripts.dtsa_coref import BUNDLED, DATA

    for config, domains in BUNDLED.items():
        if len(domains) == 1:
            for split, rows in load_dataset("dtsa_coref", config).items():
                (folder / config).mkdir(exist_ok=True)
                rows.to_parquet(folder / config / f"{split}.parquet")
    card = DatasetCard(
        (DATA / "README.md").read_text(encoding="utf-8").replace(".jsonl", ".parquet")
    )
    card.text += f'\n## From the Hub\n\n```python\nload_dataset("{repo_id}", "hotel")\n```\n'
    DatasetCard(f"---\n{card.data.to_yaml()}\n---\n{card.text}").save(folder / "README.md")
    shutil.copyfile(ROOT / "annotation" / "guidelines.md", folder / "GUIDELINES.md")


def stage_metric(folder: Path) -> None:
    for name in (f"{METRIC}.py", "README.md"):
        shutil.copyfile(ROOT / "metrics" / METRIC / name, folder / name)
    shutil.copyfile(Path(__file__).with_name("metric_app.py"), folder / "app.py")
    (folder / "requirements.txt").write_text("evaluate\ndatasets\nscipy\n")


def stage_demo(folder: Path, model_repo: str) -> None:
    app = (Path(__file__).parent / "demo.py").read_text(encoding="utf-8")
    app = app.replace("MODEL: str | None = None", f"MODEL: str | None = {json.dumps(model_repo)}")
    (folder / "app.py").write_text(app, encoding="utf-8")
    (folder / "requirements.txt").write_text("torch\ntransformers>=5.27,<6\n")
    data = SpaceCardData(title="dtsa-coref", sdk="gradio", app_file="app.py", models=[model_repo])
    text = (
        f"Finds what a review judges, with `{model_repo}`. If that model is private, add a token "
        "that can read it as this Space's secret `HF_TOKEN`."
    )
    SpaceCard(f"---\n{data.to_yaml()}\n---\n{text}\n").save(folder / "README.md")
