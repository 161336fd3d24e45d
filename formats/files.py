"""Guards for the files that commands write."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


def check_output(output: Path, inputs: list[str], overwrite: bool, advice: str = "") -> None:
    """Refuse to write over an input ever, or over anything else unasked."""
    if not output.exists():
        return
    for source in inputs:
        if source == "-":
            is_input = os.path.samestat(os.fstat(0), output.stat())
        else:
            is_input = Path(source).exists() and output.samefile(source)
        if is_input:
            raise ValueError(f"{output} is also the input, and is never overwritten.")
    if not output.is_file():
        raise ValueError(f"{output} is not a file. Give a file's name, or leave out -o.")
    if not overwrite:
        raise FileExistsError(f"{output} exists. Choose another name, or add --overwrite{advice}.")


def note_of(output: Path) -> Path:
    """The file that lies beside an output for as long as its run is unfinished."""
    return Path(f"{os.path.realpath(output)}.resume")


def check_finished(path: Path) -> None:
    if (note := note_of(path)).is_file():
        raise ValueError(
            f"{path} is from a run that has not finished. Wait for it, or continue it with "
            f"predict --resume. To use only what it holds so far, delete {note.name}."
        )


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """A lock that ends with its process, however that ends. Raises `Timeout` if it is held."""
    with FileLock(path, blocking=False):
        try:
            yield
        finally:
            # Windows refuses this, and there the library removes the file itself.
            with suppress(OSError):
                path.unlink()


@contextmanager
def claiming(output: Path) -> Iterator[None]:
    """Be the only run that writes `output`."""
    real = Path(os.path.realpath(output))
    if real.exists() and not real.is_file():
        yield  # `check_output` refuses it.
        return
    lock = real.with_name(f".{real.name}.lock")
    try:
        with naming_faults(output, lock):
            real.parent.mkdir(parents=True, exist_ok=True)
            with _locked(lock):
                yield
    except Timeout as fault:
        if Path(fault.lock_file) != lock:
            raise
        raise FileExistsError(
            f"{output} is being written by another run. Wait for it, or choose another name."
        ) from None


@contextmanager
def naming_faults(output: object, *scratch: Path) -> Iterator[None]:
    """Name the user's file in the error for a full disk, and in errors about scratch files."""
    try:
        yield
    except Exception as fault:
        # XlsxWriter wraps the system's error in one of its own.
        cause = fault if isinstance(fault, OSError) else fault.__context__
        if isinstance(cause, OSError) and cause.errno:
            is_full = cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            if is_full or str(cause.filename).startswith(tuple(map(str, scratch))):
                raise OSError(f"Cannot write {output}: {os.strerror(cause.errno)}.") from fault
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it has been written whole.

    It may become a file, or a folder where there is none yet. An old file's permissions are kept.
    """
    real = Path(os.path.realpath(path))
    real.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(real.parent)
    folder = real.with_name(f".writing-{uuid.uuid4().hex}")
    with naming_faults(path, folder), _locked(folder.with_suffix(".lock")):
        try:
            # On Windows, a folder that is made private hands that on to its files for good,
            # whereas `chmod` leaves its rights alone.
            folder.mkdir()
            folder.chmod(0o700)
            scratch = folder / path.name
            yield scratch
            if real.is_file():
                shutil.copymode(real, scratch)
            scratch.replace(real)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders of processes that were killed: nobody holds their locks."""
    for folder in parent.glob(".writing-" + "[0-9a-f]" * 32):
        with suppress(OSError), _locked(folder.with_suffix(".lock")):
            shutil.rmtree(folder)
