"""A run's output folder: never overwritten unasked, and resumed by the same command."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from transformers.trainer import TRAINER_STATE_NAME

# Present only while a run is unfinished; holds a digest of its settings and data.
MARKER = "_unfinished_run"
ADAPTER = "adapter"


def _checkpoints(folder: Path) -> list[Path]:
    numbered = [path for path in folder.glob("checkpoint-*") if path.name[11:].isdigit()]
    return sorted(numbered, key=lambda path: int(path.name[11:]))


def _is_whole(checkpoint: Path) -> bool:
    """The Trainer writes its state last, so a checkpoint that has one was not cut short."""
    try:
        return bool(json.loads((checkpoint / TRAINER_STATE_NAME).read_bytes()))
    except (OSError, ValueError):
        return False


def find_start(folder: Path, digest: str, resume: str | bool | None, overwrite: bool) -> str | None:
    """The checkpoint to resume from, or None to begin. Refuses a folder that holds other work."""
    if isinstance(resume, str):
        if not _is_whole(Path(resume)):
            raise FileNotFoundError(f"{resume} is not a whole checkpoint of a run.")
        if overwrite or Path(resume).resolve().parent == folder.resolve():
            return resume
    marker = folder / MARKER
    whole = [str(path) for path in _checkpoints(folder) if _is_whole(path)]
    if resume is True and whole:
        return whole[-1]
    if overwrite:
        return None
    if marker.is_file() and (marker.read_text() == digest or not whole):
        return resume if isinstance(resume, str) else whole[-1] if whole else None
    if folder.exists() and any(folder.iterdir()):
        held = "an unfinished run with other settings or data" if marker.exists() else "files"
        raise FileExistsError(
            f"{folder} already holds {held}. Choose another --output-dir, or add --overwrite."
        )
    return resume if isinstance(resume, str) else None


def begin(folder: Path, digest: str, resuming: bool) -> None:
    """Mark the run as unfinished. An earlier model stays until the new one replaces it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not resuming:
        remove_checkpoints(folder)
    (folder / MARKER).write_text(digest)


@contextmanager
def replacing_model(folder: Path) -> Iterator[Path]:
    """A scratch folder, whose files replace the earlier model's once they are all written."""
    scratch = folder / "_new_model"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        yield scratch
        shutil.rmtree(folder / ADAPTER, ignore_errors=True)
        for path in scratch.iterdir():
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(scratch)


def remove_checkpoints(folder: Path) -> None:
    for checkpoint in _checkpoints(folder):
        shutil.rmtree(checkpoint)
