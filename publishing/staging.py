"""Writes what each repository holds. Only what is written here can be uploaded."""

import json
import shutil
from importlib.metadata import requires
from pathlib import Path
from typing import Any

from huggingface_hub import DatasetCard, SpaceCard, SpaceCardData
from markdown_it import MarkdownIt

from ..checkpoints import SUMMARY
from ..prediction.loading import local_folder
from ..registration import ROOT
from .model_card import model_card

# Inference Endpoints' image pins torch together with torchvision, so it must not be upgraded.
ENDPOINT_REQUIREMENTS = "transformers>=5.27,<6\n"
# A Space runs Python 3.10 unless it is told otherwise.
SPACE_PYTHON, SPACE_GRADIO = "3.11", "6.34.0"
# The demo's Space carries these parts of the package, which is on no index.
DEMO_SOURCES = (
    "__init__.py",
    "*_dtsa_coref.py",
    "registration.py",
    "validation.py",
    "checkpoints/*.py",
    "formats/*.py",
    "prediction/*.py",
    "publishing/*.py",
    "reporting/*.py",
    "reporting/assets/*.*",
)
_PAGE_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
  body { font: 1rem/1.6 system-ui, sans-serif; max-width: 50rem; margin: auto; padding: 1rem }
  pre, table { display: block; overflow-x: auto }
  th, td { padding: .3rem .6rem; text-align: left; vertical-align: top }
</style>
"""


def stage_model(folder: Path, repo_id: str, model: str) -> None:
    """The model saved anew, so that nothing else in its folder comes along."""
    from ..modeling_dtsa_coref import DtsaCorefModel

    source = local_folder(model)
    stage_loaded_model(folder, repo_id, DtsaCorefModel.from_pretrained(source), source)
    # The stored weights may be in 16 bits, and half the size of the loaded ones.
    if all((place / "model.safetensors").is_file() for place in (source, folder)):
        shutil.copyfile(source / "model.safetensors", folder / "model.safetensors")


def stage_loaded_model(folder: Path, repo_id: str, model: Any, run_folder: Path) -> None:
    """Weights, tokenizer, code, a handler, and a card from the summary in `run_folder`."""
    model.save_pretrained(folder)
    shutil.copyfile(ROOT / "serving" / "handler.py", folder / "handler.py")
    (folder / "requirements.txt").write_text(ENDPOINT_REQUIREMENTS)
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


def stage_metric(folder: Path, repo_id: str) -> None:
    """A static Space, which is free. `evaluate` fetches only the code; the page is the card."""
    name = repo_id.rpartition("/")[2]
    for script in (f"{name}.py", "scoring.py"):
        shutil.copyfile(ROOT / "metrics" / name / script, folder / script)
    card = SpaceCard.load(ROOT / "metrics" / name / "README.md")
    card.data.sdk, card.data.app_file = "static", "index.html"
    text = f'{card.text}\n## From the Hub\n\n```python\nevaluate.load("{repo_id}")\n```\n'
    SpaceCard(f"---\n{card.data.to_yaml()}\n---\n{text}").save(folder / "README.md")
    body = MarkdownIt("js-default").render(text)
    (folder / "index.html").write_text(f"{_PAGE_HEAD}<title>{name}</title>\n{body}", "utf-8")


def stage_demo(folder: Path, model_repo: str) -> None:
    for file in (file for pattern in DEMO_SOURCES for file in ROOT.glob(pattern)):
        copy = folder / "dtsa_coref" / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    app = f"from dtsa_coref.publishing.demo import launch\n\nlaunch({json.dumps(model_repo)})\n"
    (folder / "app.py").write_text(app, encoding="utf-8")
    needed = [line for line in requires("dtsa-coref") or () if "extra ==" not in line]
    (folder / "requirements.txt").write_text("\n".join(needed) + "\n")
    data = SpaceCardData(
        title="dtsa-coref",
        sdk="gradio",
        sdk_version=SPACE_GRADIO,
        python_version=SPACE_PYTHON,
        app_file="app.py",
        license="apache-2.0",
        models=[model_repo],
    )
    text = (
        f"Finds what a review judges, with `{model_repo}`. If that model is private, add a token "
        "that can read it as this Space's secret `HF_TOKEN`."
    )
    SpaceCard(f"---\n{data.to_yaml()}\n---\n{text}\n").save(folder / "README.md")
