"""What all terminal output shares. Users' text is never read as markup or as escape codes."""

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

COLOURS = {"positive": "green", "negative": "red", "mixed": "yellow"}
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: object, style: str = "") -> Text:
    return Text(_UNPRINTABLE.sub(" ", str(text)), style)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means that the command finished."""
        raise BrokenPipeError


def open_console() -> Console:
    console = _Console(highlight=False)
    return console if console.is_terminal else _Console(highlight=False, width=120)


def make_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, column in enumerate(columns):
        table.add_column(plain(column), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table
