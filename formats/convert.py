"""Conversion between records and other tools' labels."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from ..records_dtsa_coref import Record, derive_targets
from ..validation import validate_record
from .files import replacing
from .outputs import write_records
from .paper_labels import read_paper, write_paper
from .records import iter_records
from .rows import read_rows
from .semeval import read_semeval, write_semeval


def convert(
    path: Path, output: Path, source: str | None = None, target: str | None = None
) -> tuple[int, Counter[str]]:
    """Convert a file. Returns the number of records, and counts of what was changed or dropped."""
    notes: Counter[str] = Counter()
    records = []
    for number, record in enumerate(_read(path, source or _kind_of(path), notes), start=1):
        validate_record(record, f"{path}, record {number}", need_mentions=False)
        records.append({**record, "targets": derive_targets(record["entities"])})

    by_name = {".xml": "semeval2016", ".zip": "uima"}.get(output.suffix.lower(), "records")
    target = target or by_name
    if target == "records":
        write_records(lambda: records, output)
        return len(records), +notes
    if target == "uima" and by_name != "uima":
        raise ValueError(f"UIMA documents are written as one zip, so {output} must end in .zip.")
    if target != "uima":
        notes["error messages dropped"] += sum(bool(record.get("error")) for record in records)
    with replacing(output) as scratch:
        if target == "paper":
            write_paper(records, scratch, notes)
        elif target == "uima":
            from .uima import write_uima

            write_uima(records, scratch, notes)
        else:
            write_semeval(records, scratch, notes, 2014 if target == "semeval2014" else 2016)
    return len(records), +notes


def _kind_of(path: Path) -> str:
    if path.is_dir() or path.suffix.lower() in (".xmi", ".zip"):
        return "uima"
    if ".xml" in (suffix.lower() for suffix in path.suffixes):
        return "semeval"
    rows = islice(read_rows(str(path)), 1)
    is_records = all(isinstance(row.values, dict) and "entities" in row.values for row in rows)
    return "records" if is_records else "paper"


def _read(path: Path, kind: str, notes: Counter[str]) -> Iterable[Record]:
    if kind == "records":
        return iter_records(path, need_mentions=False)
    if kind == "paper":
        return read_paper(path, notes)
    if kind == "uima":
        from .uima import read_uima

        return read_uima(path, notes)
    return read_semeval(path, notes)
