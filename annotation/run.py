"""Labels a file of reviews, a few at a time and in order."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path

from tqdm import tqdm

from ..formats.files import check_output
from ..formats.outputs import output_format, write_records
from ..formats.records import iter_records, read_records
from ..formats.reviews import ReviewSource
from ..records_dtsa_coref import Record, derive_targets
from .client import Chat, Endpoint, RequestFailed
from .tasks import TASKS

SHOTS = 5
# After this many failed requests in a row, the endpoint is taken to be down.
FAILURES_IN_A_ROW = 8
_BUNDLED = Path(__file__).parent.parent / "dataset_scripts" / "data"


@cache
def bundled_examples(domain: str | None) -> list[Record]:
    """Five short training reviews with a hierarchy and a cluster, of the domain if we have it."""
    folders = sorted(folder for folder in _BUNDLED.iterdir() if folder.is_dir())
    folders = [folder for folder in folders if folder.name == domain] or folders
    suitable = [
        [
            record
            for record in iter_records(folder / "train.jsonl")
            if len(record["text"]) < 260
            and any(entity["parent"] is not None for entity in record["entities"])
            and any(len(entity["mentions"]) > 1 for entity in record["entities"])
        ]
        for folder in folders
    ]
    return [record for turn in zip(*suitable, strict=False) for record in turn][:SHOTS]


def annotate(
    records: Iterable[Record],
    chat: Chat,
    task: str,
    examples: Sequence[Record] | None,
    notes: Counter[str],
) -> Iterator[Record]:
    """Each record with its labels, or with an `error`. Raises if the endpoint itself fails."""

    def ask(record: Record) -> str | None:
        if record.get("error") or not _needs_asking(record, task):
            return None
        shots = examples or bundled_examples(record.get("domain"))
        return chat.ask(TASKS[task].messages(shots, record))

    def submitted() -> Iterator[tuple[Record, Future[str | None]]]:
        pending: deque[tuple[Record, Future[str | None]]] = deque()
        for record in records:
            pending.append((record, pool.submit(ask, record)))
            if len(pending) > 2 * chat.endpoint.concurrency:
                yield pending.popleft()
        yield from pending

    pool, failures, has_answered = ThreadPoolExecutor(chat.endpoint.concurrency), 0, False
    try:
        for number, (record, future) in enumerate(submitted(), start=1):
            try:
                reply = future.result()
            except RequestFailed as fault:
                failures += 1
                is_down = fault.status is None and not has_answered
                if fault.dooms_all or is_down or (fault.may_pass and failures >= FAILURES_IN_A_ROW):
                    raise ConnectionError(
                        f"The endpoint does not answer as it should ({fault}). Check its address, "
                        "the model's name and the key, then run this again: replies are kept."
                    ) from None
                yield _failed(record, f"Row {number} got no reply ({fault}).")
                continue
            failures, has_answered = 0, has_answered or reply is not None
            yield _label(record, number, reply, task, chat.endpoint.model, notes)
    finally:
        chat.stopped.set()
        pool.shutdown(cancel_futures=True)


def _needs_asking(record: Record, task: str) -> bool:
    return bool(record["entities"] if task == "coreference" else record["text"].strip())


def _failed(record: Record, error: str) -> Record:
    """A row with an error has no entities, so any that it came with move to `meta`."""
    if record.get("entities"):
        record = {**record, "meta": {**(record.get("meta") or {}), "entities": record["entities"]}}
    return {**record, "entities": [], "targets": [], "error": error}


def _label(
    record: Record, number: int, reply: str | None, task: str, model: str, notes: Counter[str]
) -> Record:
    if reply is None:
        return {**record, "entities": [], "targets": []}
    record = {**record, "labelled_by": f"{model} ({task})"}
    try:
        labels = TASKS[task].read(reply, record, notes)
    except ValueError as fault:
        return _failed(record, f"Row {number} got an unusable reply: {str(fault).rstrip('.')}.")
    return {**record, **labels, "targets": derive_targets(labels["entities"])}


def annotate_file(
    source: ReviewSource,
    output: Path,
    endpoint: Endpoint,
    *,
    task: str = "full",
    examples: str | None = None,
    overwrite: bool = False,
) -> tuple[int, int, Counter[str]]:
    """Write model-labelled records. Returns the rows, the bad rows, and counts of what was dropped.

    Replies are kept beside the output, in a file whose name ends in `.replies`.
    """
    output_format(output)
    check_output(output, [source.path, *([examples] if examples else [])], overwrite)
    shots = read_records(examples)[:SHOTS] if examples else None
    reviews = read_records(source.path) if task == "coreference" else list(source)
    notes: Counter[str] = Counter()
    with closing(Chat(endpoint, output.with_name(f"{output.name}.replies"))) as chat:
        labelled = annotate(reviews, chat, task, shots, notes)
        records = list(tqdm(labelled, total=len(reviews), unit=" reviews", disable=None))
    write_records(lambda: records, output)
    return len(records), sum(bool(record.get("error")) for record in records), +notes
