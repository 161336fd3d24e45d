"""The most that the readers take, so that no file ends in a hang or in a lack of memory."""

import gzip
import os
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

# In characters. A JSON document is the one input that is held in memory whole.
MAX_LINE, MAX_DOCUMENT = 10_000_000, 250_000_000
# Excel's own limits.
MAX_COLUMNS, MAX_SHEET_ROWS = 16_384, 1_048_576
MAX_DEPTH = 100
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
# Reviews pack to a third or a tenth of their size. Below `FREE_BYTES`, any ratio is harmless.
MAX_EXPANSION, FREE_BYTES, MAX_WORKBOOK = 100, 32_000_000, 1_000_000_000
# In bytes, for Parquet.
MAX_BATCH, MAX_MEAN_ROW = 100_000_000, 1_000_000


def _check_expansion(packed: int, unpacked: int, source: str) -> None:
    if unpacked >= max(FREE_BYTES, MAX_EXPANSION * packed):
        raise ValueError(
            f"{source} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it or save it as CSV first."
        )


def check_gzip(file: IO[bytes], source: str) -> None:
    """A gzip file does not tell its size, so it is judged by its start."""
    unpacked = gzip.GzipFile(fileobj=file).seek(FREE_BYTES)
    _check_expansion(file.tell(), unpacked, source)
    file.seek(0)


def open_zip(file: IO[bytes], source: str, most: int | None = None) -> zipfile.ZipFile:
    """The sizes that a zip file declares can be trusted: `zipfile` never reads past them."""
    archive = zipfile.ZipFile(file)
    unpacked = sum(member.file_size for member in archive.infolist())
    _check_expansion(file.seek(0, os.SEEK_END), unpacked, source)
    if most and unpacked > most:
        raise ValueError(f"{source} unpacks to over {most:,} bytes, which is the limit. Use CSV.")
    return archive


def check_parquet(file: Any, size: int, source: str) -> None:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    _check_expansion(size, sum(group.total_byte_size for group in groups), source)


def small_batches(file: Any, source: str) -> Iterator[Any]:
    """A Parquet file's rows in batches, up to rows that are too large.

    A value that is stored once may stand in every row, so the declared sizes do not bound these.
    """
    for index in range(file.num_row_groups):
        largest_row = max(1, file.metadata.row_group(index).total_byte_size)
        size = min(1024, max(16, MAX_BATCH // largest_row))
        for batch in file.iter_batches(size, [index]):
            if batch.nbytes > max(FREE_BYTES / 2, batch.num_rows * MAX_MEAN_ROW):
                raise ValueError(
                    f"{source} has rows of over {MAX_MEAN_ROW:,} bytes each, which is the limit. "
                    "Leave out the large columns, or save it as JSON Lines."
                )
            yield batch


def short_lines(lines: Iterable[str], source: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, up to one that is too long."""
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE:
            raise ValueError(
                f"{source} has more than {MAX_LINE:,} characters on line {number}, which is the "
                "limit. Give each review a line or a row of its own."
            )
        yield number, line


def check_cells(count: int, number: int, source: str) -> None:
    if count > MAX_COLUMNS:
        raise ValueError(f"{source} has over {MAX_COLUMNS:,} cells in row {number}, the limit.")


def check_sheet_row(number: int, source: str) -> None:
    if number > MAX_SHEET_ROWS:
        raise ValueError(f"{source} has a sheet of over {MAX_SHEET_ROWS:,} rows, Excel's limit.")


def whole_document(pieces: Iterable[str], source: str) -> str:
    kept, length = [], 0
    for piece in pieces:
        if (length := length + len(piece)) > MAX_DOCUMENT:
            raise ValueError(
                f"{source} has more than {MAX_DOCUMENT:,} characters, which is the limit for one "
                "JSON document. Save it as JSON Lines, which may be of any size."
            )
        kept.append(piece)
    return "".join(kept)


def is_too_deep(value: Any, text: str) -> bool:
    """Whether a value, read from the JSON `text`, is nested beyond the limit."""
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return False
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        inner = (holder.values() if isinstance(holder, dict) else holder for holder in level)
        level = [item for items in inner for item in items if type(item) in (dict, list)]
        if not level:
            return False
    return True
