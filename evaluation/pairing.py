"""Another system's predictions, set beside the references."""

import os

from ..formats.records import read_records
from ..records_dtsa_coref import Record


def pair_predictions(path: str | os.PathLike[str], references: list[Record]) -> list[Record]:
    """A file's records, checked to be of the same reviews as `references`, in the same order."""
    predictions = read_records(path, need_mentions=False)
    if len(predictions) != len(references):
        raise ValueError(f"{path} has {len(predictions)} records, not {len(references)}.")
    for number, (ours, theirs) in enumerate(zip(predictions, references, strict=True), start=1):
        if ours["text"] != theirs["text"] and not ours.get("error"):
            raise ValueError(f"Record {number} of {path} has another text than its reference.")
    return predictions
