"""Analyses a whole file in fixed chunks, on one process or on many."""

import dataclasses
import hashlib
import os
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from .. import __version__
from ..formats.records import to_line
from ..formats.reviews import ReviewSource
from ..formats.rows import HUB_PREFIX, open_dataset
from ..records_dtsa_coref import Record, in_chunks
from .journal import Journal
from .loading import ModelOptions, checkpoint_digest, load_pipeline, local_folder


class Outcome(NamedTuple):
    """Rows written, and how many of them hold an `error`."""

    rows: int
    bad: int


class Ranks:
    """The processes that `accelerate launch` started, or this one alone."""

    def __init__(self) -> None:
        self.count = int(os.environ.get("WORLD_SIZE", "1"))
        self.index = int(os.environ.get("RANK", "0")) if self.count > 1 else 0
        self.device: str | None = None

    def connect(self) -> None:
        if self.count > 1:
            import torch
            from accelerate import PartialState

            has_accelerator = torch.accelerator.is_available()
            self.device = str(PartialState(cpu=not has_accelerator).device)

    def gather(self, value: Any) -> list[Any]:
        if self.count == 1:
            return [value]
        from accelerate.utils import gather_object

        return gather_object([value])


def predict_file(
    source: ReviewSource,
    output: str | os.PathLike[str] | None,
    options: ModelOptions | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
) -> Outcome:
    """Write a record for each row of `source`, in order; to standard output if `output` is None.

    ```python
    predict_file(ReviewSource("reviews.csv"), "out.jsonl")
    ```

    Chunks do not depend on where a run stopped or on how many processes share it, so neither
    does the result. Only the first process writes, and its outcome alone counts the rows.
    """
    options, ranks = options or ModelOptions(), Ranks()
    if ranks.count > 1 and source.path == "-":
        raise ValueError("Several processes cannot share standard input. Give a file.")
    if resume and output is None:
        raise ValueError("--resume needs the -o of the run that it continues.")
    journal = None
    if output is not None and ranks.index == 0:
        journal = Journal(Path(output), source.path, resume, overwrite)
    reviews = iter(source)
    # Reading the first row finds most faults of the input before the model is loaded.
    first = list(islice(reviews, 1))
    if not first:
        raise ValueError(f"{source.path} holds no reviews.")

    ranks.connect()
    analyze = load_pipeline(dataclasses.replace(options, device=options.device or ranks.device))
    if journal or ranks.count > 1:
        run, *others = ranks.gather(_describe_run(source, options, analyze))
        if any(other != run for other in others):
            raise ValueError("The processes differ in their input, model or precision.")
        if journal:
            journal.start(run)
    done = ranks.gather(journal.state if journal else {"chunks": 0, "rows": 0, "bad": 0})[0]
    rows, bad = done["rows"], done["bad"]

    chunks = islice(in_chunks(chain(first, reviews)), done["chunks"], None)
    with tqdm(initial=rows, unit=" reviews", disable=True if ranks.index else None) as progress:
        for lines, count, failed in _analyse(chunks, analyze, ranks):
            if journal:
                journal.append(lines, count, failed)
            else:
                sys.stdout.buffer.write(lines)
                sys.stdout.buffer.flush()
            rows, bad = rows + count, bad + failed
            progress.update(count)
    if journal:
        journal.finish()
    return Outcome(rows, bad) if ranks.index == 0 else Outcome(0, 0)


def _analyse(
    chunks: Iterator[list[Record]], analyze: Any, ranks: Ranks
) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's lines, rows and bad rows, on the first rank. Ranks take a chunk each in turn."""
    while turn := list(islice(chunks, ranks.count)):
        result = None
        if ranks.index < len(turn):
            chunk = turn[ranks.index]
            good = [review for review in chunk if "error" not in review]
            analysed = iter(analyze(good))
            records = (review if "error" in review else next(analysed) for review in chunk)
            result = b"".join(map(to_line, records)), len(chunk), len(chunk) - len(good)
        results = ranks.gather(result)
        if ranks.index == 0:
            yield from results[: len(turn)]


def _describe_run(source: ReviewSource, options: ModelOptions, analyze: Any) -> dict[str, Any]:
    """All that the output depends on."""
    content = None
    if source.path.startswith(HUB_PREFIX):
        content = open_dataset(source.path, source.split, source.data_dir)._fingerprint
    elif Path(source.path).is_file():
        with Path(source.path).open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    return {
        "input": [content, source.text_column, source.format, source.encoding, source.sheet],
        "model": checkpoint_digest(local_folder(options.model)),
        "precision": [str(analyze.runner.dtype), analyze.device.type, options.backend],
        "options": [options.min_score, options.batch_size],
        "version of dtsa-coref": __version__,
    }
