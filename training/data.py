"""Gathers the records of a run, and says beforehand what the model cannot learn from them."""

import logging
import random
from collections import Counter
from collections.abc import Sequence

from ..dataset_scripts.dtsa_coref import ONE_SPLIT
from ..formats.records import load_split, read_records
from ..processing_dtsa_coref import DtsaCorefProcessor
from ..records_dtsa_coref import Record
from ..validation import validate_record
from .settings import TrainingSettings

logger = logging.getLogger(__name__)

# A tenth of fewer records is too small to choose a model by, and too dear to spare.
FEWEST_TO_HOLD_OUT = 200


def validation_config(settings: TrainingSettings) -> str | None:
    """The dataset whose validation split the run uses, if it uses one."""
    configs = () if settings.validation_file else settings.dataset
    return next((config for config in configs if config not in ONE_SPLIT), None)


def gather_records(settings: TrainingSettings) -> tuple[list[Record], list[Record]]:
    """The training and the validation records.

    Validation is `validation_file`, or else the first dataset that has such a split, or else a
    tenth of the training records.
    """
    train = [record for path in settings.train_file for record in read_records(path)]
    validation = [record for path in settings.validation_file for record in read_records(path)]
    for config in settings.dataset:
        train += load_split(config, "train", settings.data_dir)
    if chosen := validation_config(settings):
        validation = load_split(chosen, "validation", settings.data_dir)
    usable = [
        [record for record in split if not record.get("error")] for split in (train, validation)
    ]
    if failed := len(train) + len(validation) - sum(map(len, usable)):
        logger.warning("Left out %d records that hold an error in place of labels.", failed)
    train, validation = usable
    if not any(record["entities"] for record in train):
        raise ValueError("The training records hold no entity, so there is nothing to learn.")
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
    """The sentiments to learn: those asked for, the known ones, or a scheme of the records' own.

    Records that mix known labels with others are refused, as the others may be slips.
    """
    used = {entity["sentiment"] for record in records for entity in record["entities"]} - {None}
    is_own_scheme = used and {label.casefold() for label in used}.isdisjoint(known)
    labels = list(asked or (sorted(used) if is_own_scheme and not used <= set(known) else known))
    for index, record in enumerate(records if used - set(labels) else ()):
        try:
            validate_record(record, f"record {index + 1}", labels)
        except ValueError as fault:
            raise ValueError(
                f"{fault} Correct it, or list all your labels with --labels."
            ) from None
    return labels


def report_unreachable(records: Sequence[Record], processor: DtsaCorefProcessor) -> Counter[str]:
    """Count and log the labelled mentions that the model can never find, by cause."""
    lost: Counter[str] = Counter()
    examples: dict[str, str] = {}
    encodings = processor.encode([record["text"] for record in records])
    for index, (record, encoding) in enumerate(zip(records, encodings, strict=True)):
        for cause, count in processor.align(record, encoding)[2].items():
            lost[cause] += count
            examples.setdefault(cause, record.get("id") or str(index + 1))
    total = sum(len(entity["mentions"]) for record in records for entity in record["entities"])
    for cause, count in lost.items():
        logger.warning(
            "%d of %d mentions cannot be learnt: %s (the first is in record %s).",
            *(count, total, cause, examples[cause]),
        )
    return lost
