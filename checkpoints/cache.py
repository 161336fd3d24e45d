"""Folders that are made from a model once, and kept under `HF_HOME`."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants


def cached(kind: str, model: str | Path, digest: str, make: Callable[[Path], None]) -> Path:
    """The folder for this `digest` of a model's files. It replaces those for earlier digests.

    `make` must write the folder whole, or not at all.
    """
    source = Path(model).expanduser()
    place = hashlib.sha256(os.fsencode(source.resolve() if source.exists() else model)).hexdigest()
    prefix = f"{kind}-{place[:8]}-"
    folder = Path(constants.HF_HOME, "dtsa_coref", f"{prefix}{digest[:16]}")
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "making.lock"):
        if not folder.is_dir():
            make(folder)
            for earlier in folder.parent.iterdir():
                if earlier.name.startswith(prefix) and earlier != folder:
                    shutil.rmtree(earlier, ignore_errors=True)
    return folder
