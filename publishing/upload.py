"""Stages repositories and uploads them."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from huggingface_hub.utils import validate_repo_id

from . import staging

REPO_TYPES = {"model": "model", "dataset": "dataset", "metric": "space", "demo": "space"}


def publish(
    what: str,
    repo: str,
    *,
    model: str = "small",
    model_repo: str | None = None,
    public: bool = False,
    dry_run: Path | None = None,
) -> list[str]:
    """Publish a "model", "dataset", "metric", "demo" or "all". Returns where each went.

    `repo` is an account, or an account and a repository. `dry_run` gets a folder for each
    repository, with exactly what would be uploaded.
    """
    validate_repo_id(repo)
    account, _, name = repo.partition("/")
    if name and what == "all":
        raise ValueError(f"all makes four repositories, so give only the account: {account}.")
    if what == "metric" and name not in ("", "cluster_f1"):
        raise ValueError("evaluate finds a metric by its script's name, so it must be cluster_f1.")
    names = {
        "model": f"dtsa-coref-{Path(model).resolve().name}",
        "dataset": "dtsa_coref",
        "metric": "cluster_f1",
        "demo": "dtsa-coref-demo",
    }
    shown = model_repo or f"{account}/{names['model']}"
    validate_repo_id(shown)
    stagers: dict[str, Callable[[Path, str], None]] = {
        "model": lambda folder, repo_id: staging.stage_model(folder, repo_id, model),
        "dataset": staging.stage_dataset,
        "metric": lambda folder, _: staging.stage_metric(folder),
        "demo": lambda folder, _: staging.stage_demo(folder, shown),
    }
    repos = {kind: f"{account}/{name or names[kind]}" for kind in stagers if what in (kind, "all")}
    with tempfile.TemporaryDirectory() as scratch:
        folders = {kind: Path(dry_run or scratch, kind) for kind in repos}
        for folder in folders.values():
            if folder.exists() and any(folder.iterdir()):
                raise FileExistsError(f"{folder} is not empty. Choose another --dry-run folder.")
        for kind, folder in folders.items():
            folder.mkdir(parents=True, exist_ok=True)
            stagers[kind](folder, repos[kind])
        if dry_run:
            return [str(folder) for folder in folders.values()]
        return [upload(folders[kind], repos[kind], REPO_TYPES[kind], public) for kind in repos]


def upload(
    folder: Path,
    repo_id: str,
    repo_type: str,
    public: bool,
    token: str | None = None,
    **commit: Any,
) -> str:
    """Upload a staged folder. An existing repository must already be as visible as was asked."""
    api = HfApi(token=token)
    sdk = "gradio" if repo_type == "space" else None
    url = api.create_repo(
        repo_id, repo_type=repo_type, private=not public, exist_ok=True, space_sdk=sdk
    )
    if not public and not api.repo_info(url.repo_id, repo_type=repo_type).private:
        raise ValueError(
            f"{repo_id} exists and is public, so nothing was uploaded to it. "
            "Ask for a public upload (--public; in training, --hub-private-repo false)."
        )
    api.upload_folder(repo_id=url.repo_id, repo_type=repo_type, folder_path=folder, **commit)
    return str(url)
