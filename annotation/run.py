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
from ..prediction.languages import detect_language
from ..records_dtsa_coref import Record, derive_targets
from .client import Chat, Endpoint, RequestFailed
from .tasks import TASKS

SHOTS = 5
# After this many failed requests in a row, the endpoint is taken to be down.
FAILURES_IN_A_ROW = 8
_DOMAINS = ("book", "clothing", "hotel", "other", "restaurant")
_BUNDLED = Path(__file__).parent.parent / "dataset_scripts" / "data"


def _short_reviews(domain: str) -> Iterator[Record]:
    records = iter_records(_BUNDLED / domain / "train.jsonl")
    return (record for record in records if len(record["text"]) < 260)


@cache
def bundled_examples(domain: str | None, with_unnamed_item: bool = False) -> list[Record]:
    """Five short training reviews with a hierarchy and a cluster, of one domain or of all.

    `with_unnamed_item` gives the last place to a review that judges its item without naming it.
    """
    suitable = [
        [
            record
            for record in _short_reviews(name)
            if any(entity["parent"] is not None for entity in record["entities"])
            and any(len(entity["mentions"]) > 1 for entity in record["entities"])
        ]
        for name in ([domain] if domain else _DOMAINS)
    ]
    examples = [record for turn in zip(*suitable, strict=False) for record in turn][:SHOTS]
    if with_unnamed_item:
        examples[-1] = next(
            record
            for name in (domain or "restaurant", *_DOMAINS)
            for record in _short_reviews(name)
            if record["entities"] and any(o["entity"] is None for o in record["opinions"])
        )
    return examples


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
        domain = record.get("domain") if record.get("domain") in _DOMAINS else None
        shots = examples or bundled_examples(domain, task == "full")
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
                # One review may be refused for its own sake, but not every one from the first.
                is_stuck = failures >= FAILURES_IN_A_ROW and (fault.may_pass or not has_answered)
                if fault.dooms_all or is_down or is_stuck:
                    raise ConnectionError(_explain(fault, chat.endpoint)) from None
                yield _failed(record, f"Row {number} got no whole reply ({fault}).")
                continue
            if reply is not None:
                failures, has_answered = 0, True
            yield _label(record, number, reply, task, chat.endpoint.model, notes)
    finally:
        chat.stopped.set()
        pool.shutdown(cancel_futures=True)


def _explain(fault: RequestFailed, endpoint: Endpoint) -> str:
    advice = "Put that right" if fault.status else "Check its address"
    if fault.status in (401, 403):
        advice = "Give a key that it accepts with --api-key-env"
        advice += ", or log in with `hf auth login`" if endpoint.provider else ""
    elif fault.status == 404:
        advice = "Check the model's name, and that a --base-url ends as the service says (/v1)"
    return (
        f"The endpoint does not answer as it should ({fault}). {advice}, then run this again: "
        "replies are kept."
    )


def _needs_asking(record: Record, task: str) -> bool:
    return bool(record["entities"] if task == "coreference" else record["text"].strip())


def _failed(record: Record, error: str) -> Record:
    """A row with an error has no labels, so any that it came with move to `meta`."""
    if labels := {key: record[key] for key in ("entities", "opinions") if record.get(key)}:
        record = {**record, "meta": {**(record.get("meta") or {}), **labels}}
    record = {key: value for key, value in record.items() if key != "opinions"}
    return {**record, "entities": [], "targets": [], "error": error}


def _label(
    record: Record, number: int, reply: str | None, task: str, model: str, notes: Counter[str]
) -> Record:
    if reply is None:
        is_blank = task == "full" and not record.get("error")
        return {**record, "entities": [], "targets": [], **({"opinions": []} if is_blank else {})}
    record = {**record, "labelled_by": f"{model} ({task})"}
    if language := record.get("language") or detect_language(record["text"]):
        record["language"] = language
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
