"""Stages repositories and uploads them."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import HfApi, SpaceCard
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import httpx, validate_repo_id

from . import staging

# The folder in which each metric is staged.
METRIC_FOLDERS = {"cluster_f1": "metric", "opinion_f1": "opinion_metric"}
_ADVICE = {
    401: "Log in with `hf auth login`.",
    402: "A Gradio Space needs a paid plan. `python -m dtsa_coref.publishing.demo` runs the demo "
    "on your own machine.",
    403: "Check the account's name, and that your token may write to it.",
}


class Repository(NamedTuple):
    """`stage` fills a folder; `folder` is that folder's name."""

    id: str
    type: str
    folder: str
    stage: Callable[[Path], None]


class PublishError(OSError):
    """`published` has the addresses of what went up; `failed`, why each of the rest did not."""

    def __init__(self, published: list[str], failed: dict[str, str]) -> None:
        super().__init__("\n".join(f"Not published: {id}. {why}" for id, why in failed.items()))
        self.published, self.failed = published, failed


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
    repository, with exactly what would be uploaded. If the Hub refuses one repository, the others
    are still tried, and then `PublishError` is raised.
    """
    repositories = _plan(what, repo, model, model_repo)
    with tempfile.TemporaryDirectory() as scratch:
        folders = {each: Path(dry_run or scratch, each.folder) for each in repositories}
        for folder in folders.values():
            if folder.exists() and any(folder.iterdir()):
                raise FileExistsError(f"{folder} is not empty. Choose another --dry-run folder.")
        for repository, folder in folders.items():
            folder.mkdir(parents=True, exist_ok=True)
            repository.stage(folder)
        if dry_run:
            return [str(folder) for folder in folders.values()]
        published, failed = [], {}
        for repository, folder in folders.items():
            try:
                published.append(upload(folder, repository.id, repository.type, public))
            except (ValueError, OSError, httpx.HTTPError) as fault:
                failed[f"the {repository.type} {repository.id}"] = _explain(fault)
    if failed:
        raise PublishError(published, failed)
    return published


def _plan(what: str, repo: str, model: str, model_repo: str | None) -> list[Repository]:
    validate_repo_id(repo)
    account, _, name = repo.partition("/")
    if name and what == "all":
        raise ValueError(f"all makes several repositories, so give only the account: {account}.")
    if what == "metric" and name and name not in METRIC_FOLDERS:
        raise ValueError(
            "evaluate finds a metric by its script's name, so the repository must be "
            f"{' or '.join(METRIC_FOLDERS)}."
        )
    usual_model = f"dtsa-coref-{Path(model).resolve().name}"
    shown = model_repo or f"{account}/{usual_model}"
    validate_repo_id(shown)

    def own(kind: str, folder: str, usual: str, stage: Callable[[Path, str], None]) -> Repository:
        repo_id = f"{account}/{name or usual}"
        return Repository(repo_id, kind, folder, lambda folder: stage(folder, repo_id))

    plans = {
        "model": [own("model", "model", usual_model, partial(staging.stage_model, model=model))],
        "dataset": [own("dataset", "dataset", "dtsa_coref", staging.stage_dataset)],
        "metric": [
            own("space", folder, metric, staging.stage_metric)
            for metric, folder in METRIC_FOLDERS.items()
            if name in ("", metric)
        ],
        "demo": [
            own("space", "demo", "dtsa-coref-demo", lambda to, _: staging.stage_demo(to, shown))
        ],
    }
    if what not in (*plans, "all"):
        raise ValueError(f"Cannot publish {what!r}; choose {', '.join(plans)} or all.")
    return [each for kind, plan in plans.items() if what in (kind, "all") for each in plan]


def _explain(fault: Exception) -> str:
    if not isinstance(fault, HfHubHTTPError):
        return str(fault)
    status = fault.response.status_code
    said = (fault.server_message or fault.response.reason_phrase).rstrip(".")
    return f'The Hub answered {status}: "{said}". {_ADVICE.get(status, "")}'.rstrip()


def upload_trained(model: Any, run_folder: Path, repo_id: str, **options: Any) -> str:
    """Upload a model that is in memory. `options` are those of `upload`."""
    with tempfile.TemporaryDirectory() as folder:
        staging.stage_loaded_model(Path(folder), repo_id, model, run_folder)
        return upload(Path(folder), repo_id, "model", **options)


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
    sdk = SpaceCard.load(folder / "README.md").data.sdk if repo_type == "space" else None
    url = api.create_repo(
        repo_id, repo_type=repo_type, private=not public, exist_ok=True, space_sdk=sdk
    )
    is_private = api.repo_info(url.repo_id, repo_type=repo_type).private
    if not public and not is_private:
        raise ValueError(
            f"{repo_id} exists and is public, so nothing was uploaded to it. "
            "Ask for a public upload (--public; in training, --hub-private-repo false)."
        )
    if public and is_private:
        raise ValueError(
            f"{repo_id} exists and is private, so nothing was uploaded to it. Making it public "
            "also shows its other files and its history; to do so, first run "
            f"`hf repos settings {url.repo_id} --repo-type {repo_type} --public`."
        )
    api.upload_folder(repo_id=url.repo_id, repo_type=repo_type, folder_path=folder, **commit)
    return str(url)
