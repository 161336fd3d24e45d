"""A record as a line of JSON."""

import json
from typing import Any

from ..records_dtsa_coref import Record


def _plain(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def to_line(record: Record) -> bytes:
    """A record as one line of valid JSON in UTF-8. Dates become ISO strings, and NaN null."""
    try:
        line = json.dumps(record, ensure_ascii=False, allow_nan=False, default=_plain)
    except ValueError:
        return to_line(
            json.loads(json.dumps(record, default=_plain), parse_constant=lambda _: None)
        )
    # Some readers take these three for line ends.
    for character in "\x85\u2028\u2029":
        line = line.replace(character, f"\\u{ord(character):04x}")
    return line.encode("utf-8", "backslashreplace") + b"\n"
