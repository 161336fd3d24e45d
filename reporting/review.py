"""One review as highlighted text with its tree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TypeVar

from ..records_dtsa_coref import Entity, Record
from ..validation import validate_record

T = TypeVar("T")

SIGNS = {"positive": "+", "negative": "\u2212", "mixed": "\u00b1"}
_TINTS = {"positive": "#cfe6f7", "negative": "#fbd9c5", "mixed": "#f7ecb5"}


def cut_text(text: str, marks: Iterable[tuple[int, int, T]]) -> Iterator[tuple[str, T | None]]:
    """Plain and marked pieces in turn, plain first and last. Of overlapping marks, one is kept."""
    position = 0
    for start, end, mark in sorted(marks, key=lambda mark: (mark[0], -mark[1])):
        if start >= position:
            yield text[position:start], None
            yield text[start:end], mark
            position = end
    yield text[position:], None


def tree_order(entities: Sequence[Entity]) -> Iterator[tuple[int, Entity]]:
    """Each entity with its depth, after its parent."""
    children: dict[int | None, list[int]] = {}
    for index, entity in enumerate(entities):
        children.setdefault(entity["parent"], []).append(index)
    pending = [(0, index) for index in reversed(children.get(None, []))]
    while pending:
        depth, index = pending.pop()
        yield depth, entities[index]
        pending += [(depth + 1, child) for child in reversed(children.get(index, []))]


@dataclass(frozen=True, repr=False)
class Rendering:
    """Shows itself in a notebook; `html` is a fragment for any page."""

    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __str__(self) -> str:
        return self.html


def render(record: Record) -> Rendering:
    """Highlight a record's mentions, and list its entities below.

    ```python
    render(analyze("The hood is great, but the zipper sticks."))
    ```
    """
    entities = validate_record(record, need_mentions=False)["entities"]
    marks = [(m["start"], m["end"], entity) for entity in entities for m in entity["mentions"]]
    pieces = [
        escape(piece) if entity is None else _mark(piece, entity)
        for piece, entity in cut_text(record["text"], marks)
    ]
    items = []
    for depth, entity in tree_order(entities):
        score = "" if entity.get("score") is None else f" {entity['score']:.2f}"
        verdict = (
            f"{SIGNS.get(entity['sentiment'], '')} {entity['sentiment'] or 'not judged'}{score}"
        )
        items.append(
            f'<li style="margin-left:{1.5 * depth}em">{_mark(entity["name"], entity)} '
            f"{escape(verdict.strip())}</li>"
        )
    # The two classes keep notebooks from reading dollar signs as mathematics.
    return Rendering(
        '<div class="tex2jax_ignore mathjax_ignore" style="font-family:system-ui,sans-serif;'
        f'line-height:1.7"><p style="white-space:pre-wrap">{"".join(pieces)}</p>'
        f'<ul style="list-style:none;padding:0">{"".join(items)}</ul></div>'
    )


def _mark(words: str, entity: Entity) -> str:
    title = escape(f"{entity['name']}: {entity['sentiment'] or 'not judged'}")
    tint = _TINTS.get(entity["sentiment"], "#e4e4e4")
    style = f"background:{tint};color:#111;padding:.1em .25em;border-radius:.25em"
    return f'<mark title="{title}" style="{style}">{escape(words)}</mark>'
