"""Any supported input as a stream of rows, each with its place in the file."""

import gzip
import io
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice, tee
from pathlib import Path
from typing import IO, Any, TextIO

import chardet

from . import limits
from .columns import Row, TextColumns, list_names
from .tables import is_table, read_delimited, read_workbook

logger = logging.getLogger(__name__)

FORMATS = ("csv", "tsv", "xlsx", "json", "jsonl", "parquet", "txt")
_ALIASES = {"ndjson": "jsonl", "text": "txt", "tab": "tsv", "xlsm": "xlsx", "pq": "parquet"}
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_LEGACY = ("cp1252", "cp1250", "cp1251", "cp1254", "cp932", "gb18030", "cp949", "big5hkscs")
_SAMPLE_BYTES = 1 << 24
_JSON = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # Exporters write NaN.


def format_of(name: str) -> str | None:
    suffix = Path(name).suffix.lower().lstrip(".")
    return suffix if suffix in FORMATS else _ALIASES.get(suffix)


def read_rows(
    source: str,
    *,
    format: str | None = None,
    wanted: TextColumns = TextColumns(),  # noqa: B008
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
                    f"{source} has an extension that is not read. Save it as one of "
                    f"{', '.join(FORMATS)}, or name its format with --format."
                )
            if kind in ("xlsx", "parquet") and source == "-":
                stream = io.BytesIO(stream.read())
            if kind == "xlsx":
                yield from read_workbook(stream, source, wanted, sheet)
            elif kind == "parquet":
                from .parquet import parquet_rows

                rows = enumerate(parquet_rows(stream, source), start=1)
                yield from (Row(f"Row {number}", row) for number, row in rows)
            else:
                file = _decode(stream, source, kind, encoding)
                yield from _read_text(file, source, kind, wanted, is_told=bool(format))
        except Exception as fault:  # Each library has its own errors for a damaged file.
            if str(fault).startswith(f"{source} ") or isinstance(fault, PermissionError):
                raise
            raise ValueError(f"{source} is damaged, or not what its name says: {fault}") from fault


def _open(source: str, stack: ExitStack) -> tuple[IO[bytes], str]:
    """The bytes inside any gzip or zip, and the name that tells their format."""
    if source == "-":
        return sys.stdin.buffer, "stdin"
    path = Path(source)
    if not path.exists():
        raise FileNotFoundError(
            f"{source} does not exist. (For a dataset on the Hub, write hf:NAME/DATASET.)"
        )
    if path.is_dir():
        raise ValueError(f"{source} is a folder. Give one file.")
    file = stack.enter_context(path.open("rb"))
    if path.suffix.lower() == ".gz":
        limits.check_gzip(file, source)
        return gzip.open(file), path.stem  # type: ignore[return-value]
    if path.suffix.lower() != ".zip":
        return file, path.name
    archive = limits.open_zip(file, source)
    members = [
        name
        for name in archive.namelist()
        if not (name.endswith("/") or name.startswith("__MACOSX") or Path(name).name[0] == ".")
    ]
    if len(members) != 1:
        raise ValueError(f"{source} must hold one file, not {list_names(members) or 'none'}.")
    return stack.enter_context(archive.open(members[0])), members[0]


def _decode(stream: Any, source: str, kind: str | None, encoding: str | None) -> TextIO:
    buffered = io.BufferedReader(stream, _SAMPLE_BYTES) if stream.seekable() else stream
    if encoding is None:
        sample = buffered.peek(_SAMPLE_BYTES)
        # In JSON, and among letters in UTF-8, a stray byte spoils its own row and no other.
        read = sample.decode("utf-8", "ignore")
        strays = len(sample) - len(read.encode())
        letters = len(read) - len(read.encode("ascii", "ignore"))
        known = _UNICODE if kind in ("json", "jsonl") or strays <= letters else _UNICODE + _LEGACY
        encoding = chardet.detect(
            sample, include_encodings=known, no_match_encoding="utf-8", max_bytes=_SAMPLE_BYTES
        )["encoding"]
        if not (encoding or "").lower().startswith(("utf", "windows-1252")):
            raise ValueError(
                f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding, as in "
                f"--encoding {encoding or 'utf-8'}, which it looks most like."
            )
        if encoding == "Windows-1252":
            logger.info("Reading %s as %s; --encoding names another.", source, encoding)
    return io.TextIOWrapper(buffered, encoding, "surrogateescape", newline="")


def _read_text(
    file: TextIO, source: str, kind: str | None, wanted: TextColumns, is_told: bool
) -> Iterator[Row]:
    pieces, ahead = tee(iter(partial(file.readline, limits.MAX_LINE + 1), ""))
    opening = list(islice(filter(str.strip, ahead), 2))
    del ahead
    start = opening[0].strip()[:2] if opening else ""
    are_objects = [isinstance(_parse_line(0, line).values, dict) for line in opening]
    if kind is None and (start in ("[", "{", "[{", '{"') or any(are_objects)):
        kind = "json"
    # JSON Lines often goes by the name .json, and a JSON list by the name .jsonl.
    has_lines = len(opening) == 2 and (are_objects[0] or (are_objects[1] and start[0] == "{"))
    if start and not has_lines and (kind == "json" or (kind == "jsonl" and start[0] == "[")):
        return _read_json(limits.whole_document(pieces, source), source, wanted)
    lines = limits.short_lines(pieces, source)
    if kind in ("json", "jsonl"):
        return (_parse_line(number, line) for number, line in lines if line.strip())
    lines, first = tee(lines)
    if kind in ("csv", "tsv") or (not is_told and is_table(first, wanted)):
        return read_delimited(lines, source, wanted)
    return (Row(f"Line {n}", line.rstrip("\r\n")).checked() for n, line in lines if line.strip())


def _loads(text: str) -> Any:
    value = _JSON.decode(text)
    if limits.is_too_deep(value, text):
        raise RecursionError
    return value


def _parse_line(number: int, line: str) -> Row:
    row = Row(f"Line {number}", line.rstrip("\r\n")).checked()
    try:
        return row if row.error else Row(row.place, _loads(line))
    except RecursionError:
        return row._replace(error=limits.TOO_DEEP)
    except ValueError as fault:
        cause = getattr(fault, "msg", str(fault)).removesuffix(" at")
        return row._replace(error=f"is not valid JSON ({cause})")


def _read_json(text: str, source: str, wanted: TextColumns) -> Iterator[Row]:
    """One document: a list of rows, an object around one such list, or a single row."""
    try:
        document = _loads(text)
    except json.JSONDecodeError as bad:
        raise ValueError(f"{source} is not valid JSON: {bad.msg} on line {bad.lineno}.") from None
    except RecursionError:
        raise ValueError(f"{source} {limits.TOO_DEEP}, which is the limit.") from None
    if isinstance(document, dict):
        document = wanted.unwrap(document, source)
    items = document if isinstance(document, list) else [document]
    return (Row(f"Item {number}", item).checked() for number, item in enumerate(items, start=1))
