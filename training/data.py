"""Gathers the records of a run, and says beforehand what the model cannot learn from them."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..dataset_scripts.dtsa_coref import has_validation
from ..formats.records import read_records
from ..formats.splits import load_split
from ..prediction.languages import detect_language
from ..processing_dtsa_coref import DtsaCorefProcessor
from ..records_dtsa_coref import Record
from ..validation import validate_record
from .settings import TrainingSettings

logger = logging.getLogger(__name__)

# A tenth of fewer records is too small to choose a model by, and too dear to spare.
FEWEST_TO_HOLD_OUT = 200


def validation_configs(settings: TrainingSettings) -> list[str]:
    """The datasets whose validation splits the run uses: those asked for, or the first with one."""
    if settings.validation_dataset or settings.validation_file:
        return settings.validation_dataset
    return list(filter(has_validation, settings.dataset))[:1]


def gather_records(settings: TrainingSettings) -> tuple[list[Record], list[Record]]:
    """The training and the validation records.

    Validation is `validation_file`, or else the validation splits of `validation_configs`, or else
    a tenth of the training records.
    """
    train = [record for path in settings.train_file for record in read_records(path)]
    validation = [record for path in settings.validation_file for record in read_records(path)]
    for config in settings.dataset:
        train += load_split(config, "train", settings.data_dir)
    for chosen in validation_configs(settings):
        validation += load_split(chosen, "validation", settings.data_dir)
    usable = [
        [record for record in split if not (record.get("error") or record.get("skipped"))]
        for split in (train, validation)
    ]
    if failed := len(train) + len(validation) - sum(map(len, usable)):
        logger.warning("Left out %d records that were never analysed or labelled.", failed)
    train, validation = usable
    if not any(record["entities"] or record.get("opinions") for record in train):
        raise ValueError(
            "The training records hold no entity or opinion, so there is nothing to learn."
        )
    if not validation and settings.hold_out and len(train) >= FEWEST_TO_HOLD_OUT:
        random.Random(0).shuffle(train)
        count = min(len(train) // 10, 1000)
        train, validation = train[count:], train[:count]
        logger.info("Held out %d records for validation.", count)
    elif not validation:
        logger.info("There are no validation records, so the last model will be kept.")
    return train, validation


def choose_labels(
    records: Sequence[Record], asked: Sequence[str] | None, known: Sequence[str]
) -> list[str]:
    """The sentiments to learn: those asked for, the known ones, or a scheme of the records' own."""
    used = {x["sentiment"] for r in records for x in (*r["entities"], *(r.get("opinions") or ()))}
    return _choose(records, used - {None}, asked, known, "labels")


def choose_topics(
    records: Sequence[Record], asked: Sequence[str] | None, known: Sequence[str]
) -> list[str]:
    """The topics to learn, chosen as the sentiments are."""
    return _choose(records, topics_in(records), asked, known, "topics")


def topics_in(records: Sequence[Record]) -> set[str]:
    return {o.get("topic") for record in records for o in record.get("opinions") or ()} - {None}


def _choose(
    records: Sequence[Record],
    used: set[str],
    asked: Sequence[str] | None,
    known: Sequence[str],
    kind: str,
) -> list[str]:
    """Records that mix known labels with others are refused, as the others may be slips."""
    is_own_scheme = used and {label.casefold() for label in used}.isdisjoint(known)
    labels = list(asked or (sorted(used) if is_own_scheme and not used <= set(known) else known))
    allowed: dict[str, Any] = {kind: labels}
    for index, record in enumerate(records if used - set(labels) else ()):
        try:
            validate_record(record, f"record {index + 1}", **allowed)
        except ValueError as fault:
            raise ValueError(
                f"{fault} Correct it, or list all your {kind} with --{kind}."
            ) from None
    return labels


def languages_taught(records: Iterable[Record]) -> set[str]:
    """The languages of the records that judge something, but for those that are mere strays."""
    counts = Counter(
        record.get("language") or detect_language(record["text"])
        for record in records
        if record["entities"] or record.get("opinions")
    )
    fewest = min(50, counts.total() / 20)
    return {language for language, count in counts.items() if language and count >= fewest}


def report_unreachable(
    records: Sequence[Record], processor: DtsaCorefProcessor
) -> Counter[tuple[str, str]]:
    """Count and log the labelled mentions and opinions that the model can never find, by cause."""
    lost: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    encodings = processor.encode([record["text"] for record in records])
    for index, (record, encoding) in enumerate(zip(records, encodings, strict=True)):
        for cause, count in processor.align(record, encoding).lost.items():
            lost[cause] += count
            examples.setdefault(cause, record.get("id") or str(index + 1))
    totals = {
        "mentions": sum(len(e["mentions"]) for record in records for e in record["entities"]),
        "opinions": sum(len(record.get("opinions") or ()) for record in records),
    }
    for (kind, reason), count in lost.items():
        logger.warning(
            "%d of %d %s cannot be learnt: %s (the first is in record %s).",
            *(count, totals[kind], kind, reason, examples[kind, reason]),
        )
    return lost
