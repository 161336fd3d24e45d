"""The models that come with the package."""

import hashlib
import logging
import shutil
from pathlib import Path

logger = logging.getLogger(__name__)

NAMES = ("small", "base", "large")
FOLDER = Path(__file__).parent
# How a model was trained and what it scored; its card is written from this.
SUMMARY = "training_summary.json"


def checkpoint(name: str = "small") -> str:
    """The folder of a bundled model, as an ordinary checkpoint.

    ```python
    model = AutoModel.from_pretrained(dtsa_coref.checkpoint("small"))
    ```

    `"small"` needs no network. `"base"` and `"large"` download their encoder on
    first use, and are then kept under `HF_HOME`.
    """
    if name not in NAMES:
        raise ValueError(f"There is no bundled model {name!r}; choose one of {', '.join(NAMES)}.")
    return _whole(FOLDER / name)


def resolve_model(model: str) -> str:
    """What `from_pretrained` takes for `--model`: a bundled name, a folder or a Hub id."""
    if model in NAMES:
        return checkpoint(model)
    path = Path(model).expanduser()
    if (path / "config.json").is_file():
        return _whole(path)
    if path.exists() or model.count("/") != 1 or model[0] in "./~" or path.parent.is_dir():
        raise FileNotFoundError(
            f"{model} is not a checkpoint's folder (it has no config.json). "
            f"--model takes {', '.join(NAMES)}, a folder or a Hub id such as NAME/MODEL."
        )
    return model


def check_files(folder: Path) -> None:
    """Name a file of weights that is cut short, or that Git LFS has not fetched."""
    from safetensors import SafetensorError, safe_open

    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            if file.read(23) == b"version https://git-lfs":
                raise ValueError(f"{path} is a Git LFS pointer, not weights. Run git lfs pull.")
        try:
            safe_open(path, "numpy")
        except SafetensorError as fault:
            raise ValueError(f"{path} is cut short or damaged ({fault}). Fetch it again.") from None


def _whole(folder: Path) -> str:
    """The folder itself or, if it holds only an adapter, its merged copy in the user's cache."""
    check_files(folder)
    if not (folder / "encoder.json").is_file():
        return str(folder)
    from ..formats.files import replacing
    from .cache import cached

    def merge(merged: Path) -> None:
        from .adapter import merge_adapter

        logger.info("Merging %s with its encoder into %s, once.", folder.name, merged)
        with replacing(merged) as scratch:
            merge_adapter(folder).save_pretrained(scratch)
            if (folder / SUMMARY).is_file():
                shutil.copyfile(folder / SUMMARY, scratch / SUMMARY)

    # The merged folder carries our code, so a change to either makes a new one.
    digest = hashlib.sha256()
    for file in (*sorted(folder.iterdir()), *sorted(FOLDER.parent.glob("*_dtsa_coref.py"))):
        if file.suffix in (".json", ".safetensors", ".py"):
            digest.update(file.read_bytes())
    return str(cached(folder.resolve().name, folder, digest.hexdigest(), merge))
