"""The record's fields as Arrow types, for Parquet files and for datasets' features."""

from collections.abc import Collection
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

import pyarrow as pa

from ..records_dtsa_coref import RecordFields

_SCALARS = {str: pa.string(), int: pa.int32(), float: pa.float64()}


def record_schema(without: Collection[str] = ()) -> pa.Schema:
    """Every field but `meta`, whose columns are the user's, less those `without` at any depth."""
    return pa.schema(_arrow_type(RecordFields, {"meta", *without}))


def _arrow_type(hint: Any, without: Collection[str]) -> pa.DataType:
    if isinstance(hint, UnionType):
        [hint] = set(get_args(hint)) - {NoneType}
    if get_origin(hint) is list:
        return pa.list_(_arrow_type(get_args(hint)[0], without))
    if is_typeddict(hint):
        hints = get_type_hints(hint).items()
        return pa.struct({k: _arrow_type(h, without) for k, h in hints if k not in without})
    return _SCALARS[hint]
