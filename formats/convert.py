"""Conversion between records and other tools' labels."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..records_dtsa_coref import (
    EntityFields,
    OpinionFields,
    Record,
    RecordFields,
    SpanFields,
    derive_targets,
)
from ..validation import validate_record
from . import label_studio
from .files import check_output, replacing
from .outputs import output_format, write_records
from .paper_labels import read_paper, write_paper
from .reviews import ReviewSource
from .semeval import read_semeval, write_semeval
from .triplets import kind_of_line, read_triplets

_OWN_WITHIN = "fields of your own on entities, mentions and opinions"
_IN_MARKUP = ("scores", "answers to --about", _OWN_WITHIN)
_IN_PAPER = (
    *_IN_MARKUP,
    "fields of your own",
    "notes on reviews not analysed",
    "languages",
    "roles",
    "opinions",
)
_IN_SEMEVAL = (*_IN_PAPER, "records' other columns")
# What each format has no place for. Its writer counts what depends on the record.
_LOST = {
    "uima": _IN_MARKUP,
    "label-studio": _IN_MARKUP,
    "paper": _IN_PAPER,
    "semeval2014": _IN_SEMEVAL,
    "semeval2016": _IN_SEMEVAL,
    "table": (_OWN_WITHIN, "fields of your own", "offsets of mentions and opinions"),
}


def convert(
    source: ReviewSource,
    output: Path,
    source_kind: str | None = None,
    target_kind: str | None = None,
    overwrite: bool = False,
) -> tuple[int, Counter[str]]:
    """Convert a file. Returns the number of records, and counts of what was changed or dropped."""
    target = _kind_to_write(output, target_kind)
    for written in [output, config_beside(output)] if target == "label-studio" else [output]:
        check_output(written, [source.path], overwrite)
    notes: Counter[str] = Counter()
    records = []
    read = _read(source, source_kind or _kind_of(source), notes)
    for number, record in enumerate(read, start=1):
        validate_record(record, f"{source.path}, record {number}", need_mentions=False)
        records.append({**record, "targets": derive_targets(record["entities"])})
    for record in records if target in _LOST else ():
        held = _count_parts(record)
        notes.update({f"{part} dropped": held[part] for part in _LOST[target]})
    _write(records, output, target, notes)
    return len(records), +notes


def config_beside(tasks: Path) -> Path:
    """Where the labelling config for a file of Label Studio tasks is written."""
    return tasks.with_suffix(".config.xml")


def _kind_to_write(output: Path, kind: str | None) -> str:
    suffix = output.suffix.lower()
    kind = kind or {".xml": "semeval", ".zip": "uima"}.get(suffix, "records")
    if (needed := {"uima": ".zip", "label-studio": ".json"}.get(kind, suffix)) != suffix:
        raise ValueError(f"With --to {kind}, {output} must end in {needed}.")
    if kind == "records" and output_format(output) in ("csv", "xlsx"):
        return "table"
    return "semeval2016" if kind == "semeval" else kind


def _kind_of(source: ReviewSource) -> str:
    path = Path(source.path)
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if source.path == "-":
        raise ValueError("Standard input can be read only once, so name its labels with --from.")
    if path.is_dir() or (path.suffix.lower() in (".xmi", ".zip") and not source.format):
        return "uima"
    if ".xml" in suffixes:
        return "semeval"
    if suffixes & {".txt", ".tsv"} and not source.text_column:
        for line in islice(replace(source, format="txt").rows(), 20):
            if kind := kind_of_line(str(line.values)):
                return kind
    for row in islice(source.rows(), 1):
        values = row.values if isinstance(row.values, dict) else {}
        if "entities" not in values:
            return "label-studio" if label_studio.is_task(values) else "paper"
    return "records"


def _read(source: ReviewSource, kind: str, notes: Counter[str]) -> Iterable[Record]:
    if kind == "records":
        return _read_records(source)
    if kind == "paper":
        return read_paper(source, notes)
    if kind in ("aste", "dmaste", "acos"):
        lines = replace(source, format="txt").rows()
        return read_triplets(lines, "acos" if kind == "acos" else "aste", source.path, notes)
    if kind == "label-studio":
        return label_studio.read_tasks(source.rows(), source.path, notes)
    if kind == "uima":
        from .uima import read_uima

        return read_uima(Path(source.path), notes)
    return read_semeval(Path(source.path), notes)


def _read_records(source: ReviewSource) -> Iterator[Record]:
    for row in source.rows():
        if row.error:
            raise ValueError(f"{source.path}, {row.place.lower()} {row.error}.")
        yield row.values


def _write(records: list[Record], output: Path, kind: str, notes: Counter[str]) -> None:
    if kind in ("records", "table"):
        write_records(lambda: records, output)
        return
    with replacing(output) as scratch:
        if kind == "paper":
            write_paper(records, scratch, notes)
        elif kind == "uima":
            from .uima import write_uima

            write_uima(records, scratch, notes)
        elif kind == "label-studio":
            label_studio.write_tasks(records, scratch, notes)
            with replacing(config_beside(output)) as config:
                config.write_text(label_studio.labelling_config(records), "utf-8")
        else:
            write_semeval(records, scratch, notes, int(kind.removeprefix("semeval")))


def _count_parts(record: Record) -> dict[str, int]:
    entities, opinions = record["entities"], record.get("opinions") or []
    mentions = [mention for entity in entities for mention in entity["mentions"]]

    def own(holders: list[Record], fields: type) -> int:
        known = fields.__annotations__
        return sum(k not in known and v is not None for h in holders for k, v in h.items())

    return {
        "scores": sum(judged.get("score") is not None for judged in entities + opinions),
        "roles": sum(entity.get("role") is not None for entity in entities),
        "opinions": len(opinions),
        "offsets of mentions and opinions": len(mentions) + len(opinions),
        "answers to --about": bool(record.get("about")),
        "languages": bool(record.get("language")),
        "notes on reviews not analysed": bool(record.get("error") or record.get("skipped")),
        "records' other columns": bool(record.get("meta") or record.get("domain")),
        "fields of your own": own([record], RecordFields),
        _OWN_WITHIN: (
            own(entities, EntityFields) + own(mentions, SpanFields) + own(opinions, OpinionFields)
        ),
    }
