"""Any supported input as a stream of rows, each with its place in the file."""

import gzip
import io
import json
import logging
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TextIO

import chardet

from .columns import Row, match_strength
from .tables import read_delimited, read_workbook

logger = logging.getLogger(__name__)

FORMATS = ("csv", "tsv", "xlsx", "json", "jsonl", "parquet", "txt")
_ALIASES = {"ndjson": "jsonl", "text": "txt", "tab": "tsv", "xlsm": "xlsx", "pq": "parquet"}
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_SAMPLE_BYTES = 1 << 24
HUB_PREFIX = "hf:"


def format_of(name: str) -> str | None:
    suffix = Path(name).suffix.lower().lstrip(".")
    return suffix if suffix in FORMATS else _ALIASES.get(suffix)


def read_rows(
    source: str,
    *,
    format: str | None = None,
    text_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[Row]:
    """The rows of a file, or of standard input for "-". A row that cannot be read has an error."""
    with ExitStack() as stack:
        try:
            stream, name = _open(source, stack)
            kind = format or format_of(name)
            if kind is None and Path(name).suffix:
                raise ValueError(
                    f"{name} has an extension that is not read. Save it as one of "
                    f"{', '.join(FORMATS)}, or name its format with --format."
                )
            if kind in ("xlsx", "parquet") and source == "-":
                stream = io.BytesIO(stream.read())
            if kind == "xlsx":
                yield from read_workbook(stream, source, text_column, sheet)
            elif kind == "parquet":
                yield from _read_parquet(stream, source)
            else:
                yield from _read_text(
                    _decode(stream, source, kind, encoding), source, kind, text_column
                )
        except (zipfile.BadZipFile, gzip.BadGzipFile, EOFError) as fault:
            raise ValueError(f"{source} is damaged, or not what its name says: {fault}.") from None


def _open(source: str, stack: ExitStack) -> tuple[IO[bytes], str]:
    """The bytes inside any gzip or zip, and the name that tells their format."""
    if source == "-":
        return sys.stdin.buffer, "stdin"
    path = Path(source)
    if not path.exists():
        raise FileNotFoundError(
            f"{source} does not exist. (For a dataset on the Hub, write {HUB_PREFIX}NAME/DATASET.)"
        )
    if path.suffix.lower() == ".gz":
        return stack.enter_context(gzip.open(path)), path.stem  # type: ignore[arg-type]
    if path.suffix.lower() != ".zip":
        return stack.enter_context(path.open("rb")), path.name
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = [
        name
        for name in archive.namelist()
        if not (name.endswith("/") or name.startswith("__MACOSX") or Path(name).name[0] == ".")
    ]
    if len(members) != 1:
        raise ValueError(f"{source} must hold one file, but holds: {', '.join(members) or 'none'}.")
    return stack.enter_context(archive.open(members[0])), members[0]


def _decode(stream: Any, source: str, kind: str | None, encoding: str | None) -> TextIO:
    buffered = io.BufferedReader(stream, _SAMPLE_BYTES) if stream.seekable() else stream
    encoding = (
        encoding
        or chardet.detect(
            buffered.peek(_SAMPLE_BYTES),
            # JSON is Unicode by definition, so a stray byte in it spoils only its own line.
            include_encodings=_UNICODE if kind in ("json", "jsonl") else (*_UNICODE, "cp1252"),
            no_match_encoding="utf-8",
            max_bytes=_SAMPLE_BYTES,
        )["encoding"]
    )
    if encoding is None:
        raise ValueError(f"{source} does not look like text. If it is, name its --encoding.")
    if encoding == "ascii":
        encoding = "utf-8"  # Other letters may come after the sample.
    if not encoding.lower().startswith("utf"):
        logger.info("Reading %s as %s; --encoding names another.", source, encoding)
    return io.TextIOWrapper(buffered, encoding, "surrogateescape", newline="")


def _read_text(file: TextIO, source: str, kind: str | None, column: str | None) -> Iterator[Row]:
    if kind in ("csv", "tsv"):
        yield from read_delimited(file, source, column)
        return
    lines: Iterator[tuple[int, str]] = ((n, x) for n, x in enumerate(file, start=1) if x.strip())
    opening = list(islice(lines, 2))
    lines = chain(opening, lines)
    are_objects = [isinstance(_parse_line(*line).values, dict) for line in opening]
    if kind is None:
        is_json = opening and opening[0][1].strip()[:2] in ("[", "{", "[{", '{"')
        kind = "json" if is_json or any(are_objects) else "txt"
    if kind == "txt":
        yield from (Row(f"Line {n}", line.rstrip("\r\n")).checked() for n, line in lines)
    elif not opening:
        return
    elif kind == "jsonl" and not opening[0][1].lstrip().startswith("["):
        yield from (_parse_line(*line) for line in lines)
    elif len(opening) == 2 and (are_objects[0] or (are_objects[1] and opening[0][1][0] == "{")):
        # JSON Lines often goes by the name .json.
        yield from (_parse_line(*line) for line in lines)
    else:
        yield from _read_json(lines, source, column)


def _loads(text: str) -> Any:
    """JSON as exporters write it: NaN, which JSON lacks, stands for null."""
    return json.loads(text, strict=False, parse_constant=lambda _: None)


def _parse_line(number: int, line: str) -> Row:
    row = Row(f"Line {number}", line.rstrip("\r\n")).checked()
    if row.error:
        return row
    try:
        return Row(row.place, _loads(line))
    except (ValueError, RecursionError) as fault:
        cause = getattr(fault, "msg", str(fault)).removesuffix(" at")
        return Row(row.place, row.values, f"is not valid JSON ({cause})")


def _read_json(lines: Iterator[tuple[int, str]], source: str, column: str | None) -> Iterator[Row]:
    """One document: a list of rows, an object around one such list, or a single row."""
    numbered = list(lines)
    try:
        document = _loads("".join(line for _, line in numbered))
    except json.JSONDecodeError as fault:
        line = numbered[min(fault.lineno, len(numbered)) - 1][0]
        raise ValueError(f"{source} is not valid JSON: {fault.msg} on line {line}.") from None
    if isinstance(document, dict):
        is_row = any(match_strength(k, column) and isinstance(v, str) for k, v in document.items())
        lists = [value for value in document.values() if isinstance(value, list)]
        if not is_row and len(lists) != 1:
            raise ValueError(
                f"{source} must be a list of reviews, or an object around one such list. "
                f"Its keys are: {', '.join(islice(document, 20))}."
            )
        document = document if is_row else lists[0]
    items = document if isinstance(document, list) else [document]
    yield from (Row(f"Item {number}", item) for number, item in enumerate(items, start=1))


def _read_parquet(stream: IO[bytes], source: str) -> Iterator[Row]:
    import pyarrow as pa
    from pyarrow import parquet

    from .parquet import parquet_rows

    try:
        file = parquet.ParquetFile(stream)
    except pa.ArrowInvalid as fault:
        raise ValueError(f"{source} is not a Parquet file: {fault}") from None
    for number, row in enumerate(parquet_rows(file), start=1):
        yield Row(f"Row {number}", row)


def open_dataset(source: str, split: str | None, data_dir: str | None) -> Any:
    """One split of `hf:NAME/DATASET` or `hf:NAME/DATASET:CONFIG`."""
    from datasets import load_dataset

    name, _, config = source.removeprefix(HUB_PREFIX).partition(":")
    splits = load_dataset(name, config or None, data_dir=data_dir)
    if split is None and len(splits) == 1:
        [split] = splits
    if split not in splits:
        raise ValueError(f"{source} has the splits {', '.join(splits)}. Choose one with --split.")
    return splits[split]
