"""Records in Parquet. Fields that the record does not define are kept, as `meta`'s columns are."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from ..records_dtsa_coref import Record
from . import limits
from .schema import record_schema

# The keys from the record down to a field, such as ("entities", "mentions", "note").
Place = tuple[str, ...]

# The file's metadata lists what is stored as JSON strings: keys of `meta`, and other places.
_JSON_META, _JSON_FIELDS = b"dtsa_coref.json_meta", b"dtsa_coref.json_fields"
_NATIVE = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def write_parquet(records: Callable[[], Iterable[Record]], path: Path) -> None:
    """A field of one plain type is a column of that type. Any other is stored as JSON strings."""
    known = pa.struct(record_schema())
    found = _survey(records(), known)
    types = {at: _NATIVE.get(*kinds) if len(kinds) == 1 else None for at, kinds in found.items()}
    encoded = [place for place, kind in types.items() if kind is None]
    metadata = {
        _JSON_META: json.dumps([place[1] for place in encoded if place[0] == "meta"]),
        _JSON_FIELDS: json.dumps([place for place in encoded if place[0] != "meta"]),
    }
    for place, kind in types.items():
        known = _with_field(known, place, kind or pa.string())
    schema, remaining = pa.schema(known, metadata), iter(records())
    with parquet.ParquetWriter(path, schema) as writer:
        while rows := list(islice(remaining, 4096)):
            for place in encoded:
                _change(rows, place, json.dumps)
            writer.write_table(pa.table([_column(rows, field) for field in schema], schema=schema))


def _column(rows: list[Record], field: pa.Field) -> pa.Array:
    try:
        return pa.array([row.get(field.name) for row in rows], field.type)
    except (pa.ArrowException, OverflowError) as fault:
        raise ValueError(
            f"Parquet cannot hold the field {field.name}, which is not as the record defines it "
            f"({fault}). Move it under meta, or write .jsonl."
        ) from None


def parquet_rows(stream: IO[bytes], source: str) -> Iterator[dict[str, Any]]:
    """The rows of any Parquet file, with what `write_parquet` stored as JSON made whole again."""
    file = parquet.ParquetFile(stream)
    limits.check_parquet(file, stream.seek(0, os.SEEK_END), source)
    metadata = file.schema_arrow.metadata or {}
    encoded = [("meta", key) for key in json.loads(metadata.get(_JSON_META, "[]"))]
    encoded += map(tuple, json.loads(metadata.get(_JSON_FIELDS, "[]")))
    for batch in limits.small_batches(file, source):
        rows = batch.to_pylist()
        for place in encoded:
            _change(rows, place, json.loads)
        yield from rows


def _objects(rows: list[Any], place: Place) -> list[dict[str, Any]]:
    """Every object at `place`, within the lists on the way."""
    for key in place:
        values = (row.get(key) or [] for row in rows)
        rows = [x for value in values for x in (value if isinstance(value, list) else [value])]
        rows = [row for row in rows if isinstance(row, dict)]
    return rows


def _change(rows: list[Record], place: Place, change: Callable[[Any], Any]) -> None:
    for holder in _objects(rows, place[:-1]):
        if holder.get(place[-1]) is not None:
            holder[place[-1]] = change(holder[place[-1]])


def _defined(struct: pa.StructType, place: Place = ()) -> Iterator[tuple[Place, set[str]]]:
    yield place, set(struct.names)
    for field in struct:
        if pa.types.is_list(field.type) and pa.types.is_struct(field.type.value_type):
            yield from _defined(field.type.value_type, (*place, field.name))


def _survey(records: Iterable[Record], known: pa.StructType) -> dict[Place, set[type]]:
    """The types of the values in each field that is the user's to choose."""
    defined = {**dict(_defined(known)), ("meta",): set()}
    # Validation leaves these free, so that an id may be a number.
    defined[()] = defined[()] - {"id", "domain", "labelled_by", "error", "skipped"} | {"meta"}
    found: dict[Place, set[type]] = defaultdict(set)
    remaining = iter(records)
    while rows := list(islice(remaining, 4096)):
        for place, names in defined.items():
            for holder in _objects(rows, place):
                for key, value in () if names.issuperset(holder) else holder.items():
                    if key not in names:
                        is_huge = isinstance(value, int) and abs(value) >= 2**63
                        found[*place, key].add(object if is_huge else type(value))
    return {place: kinds - {type(None)} or {str} for place, kinds in found.items()}


def _with_field(outer: pa.DataType, place: Place, kind: pa.DataType) -> pa.DataType:
    if not place:
        return kind
    if pa.types.is_list(outer) and pa.types.is_struct(outer.value_type):
        return pa.list_(_with_field(outer.value_type, place, kind))
    fields = {field.name: field.type for field in outer}
    fields[place[0]] = _with_field(fields.get(place[0], pa.struct([])), place[1:], kind)
    return pa.struct(fields)
