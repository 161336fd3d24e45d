"""Guards for the files that commands write."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only once it has been written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)
