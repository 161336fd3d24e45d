"""Analyses a whole file in fixed chunks, on one process or on many."""

import dataclasses
import hashlib
import logging
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from .. import __version__
from ..formats.files import claiming
from ..formats.json_lines import to_line
from ..formats.outputs import output_format
from ..formats.reviews import HUB_PREFIX, ReviewSource
from ..records_dtsa_coref import Record, in_chunks
from .journal import Journal
from .languages import analyse_reviews, describe_left_out
from .loading import ModelOptions, checkpoint_digest, load_pipeline, local_folder

logger = logging.getLogger(__name__)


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
            state = PartialState(cpu=not has_accelerator)
            if state.num_processes != self.count:
                raise ValueError(
                    f"{self.count} processes were started, but they have no way to share the work "
                    f"on {state.device}. Run the command without accelerate launch."
                )
            self.device = str(state.device)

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
    path = Path(output) if output is not None and ranks.index == 0 else None
    if path:
        output_format(path)  # A wrong name is refused before its folder is made.
    with claiming(path) if path else nullcontext():
        journal = Journal(path, source.path, resume, overwrite) if path else None
        return _predict(source, journal, options, ranks)


def _predict(
    source: ReviewSource, journal: Journal | None, options: ModelOptions, ranks: Ranks
) -> Outcome:
    read = count()
    reviews = (review for review, _ in zip(source, read, strict=False))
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
    done = ranks.gather(journal.state if journal else {"chunks": 0, "counts": {}})[0]
    total = Counter(done["counts"])

    chunks = islice(in_chunks(chain(first, reviews)), done["chunks"], None)
    with tqdm(initial=total["rows"], unit=" reviews", disable=bool(ranks.index) or None) as bar:
        for lines, counts in _analyse(chunks, analyze, ranks):
            if journal:
                journal.append(lines, counts)
            else:
                sys.stdout.buffer.write(lines)
                sys.stdout.buffer.flush()
            total += counts
            bar.update(counts["rows"])
    if ranks.index:
        return Outcome(0, 0)
    rows, bad = total.pop("rows", 0), total.pop("bad", 0)
    if rows != (expected := next(read)):
        raise ValueError(
            f"{source.path} has {expected:,} rows, but {rows:,} were written. "
            "Start again with --overwrite, on one process."
        )
    if journal:
        journal.finish()
    if total:
        logger.warning("%s", describe_left_out(total, rows, analyze))
    return Outcome(rows, bad)


def _analyse(
    chunks: Iterator[list[Record]], analyze: Any, ranks: Ranks
) -> Iterator[tuple[bytes, Counter[str]]]:
    """Each chunk's lines, on the first rank. Ranks take a chunk each in turn.

    With the lines come counts: of "rows", of "bad" rows, and of those left out in each language.
    """
    while turn := list(islice(chunks, ranks.count)):
        result = None
        if ranks.index < len(turn):
            records = analyse_reviews(analyze, turn[ranks.index])
            counts = Counter(record["language"] for record in records if record.get("skipped"))
            counts.update(rows=len(records), bad=sum("error" in record for record in records))
            result = b"".join(map(to_line, records)), counts
        results = ranks.gather(result)
        if ranks.index == 0:
            yield from results[: len(turn)]


def _describe_run(source: ReviewSource, options: ModelOptions, analyze: Any) -> dict[str, Any]:
    """All that the output depends on."""
    content = None
    if source.path.startswith(HUB_PREFIX):
        content = source.dataset()._fingerprint
    elif Path(source.path).is_file():
        with Path(source.path).open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    in_int8 = options.dtype == "int8"
    return {
        "input": [content, repr(source.wanted), source.format, source.encoding, source.sheet],
        "model": checkpoint_digest(local_folder(options.model)),
        "precision": [str(analyze.runner.dtype), analyze.device.type, options.backend, in_int8],
        "options": [options.min_score, options.batch_size, list(options.about or ())],
        "version of dtsa-coref": __version__,
    }
