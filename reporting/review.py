"""One review as highlighted text with its tree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import NamedTuple

from ..records_dtsa_coref import Entity, Opinion, Record
from ..validation import validate_record

SIGNS = {"positive": "+", "negative": "\u2212", "mixed": "\u00b1"}
UNNAMED_ITEM = "(the item)"
_TINTS = {"positive": "#cfe6f7", "negative": "#fbd9c5", "mixed": "#f7ecb5"}
_INKS = {"positive": "#2b86c5", "negative": "#d9601a", "mixed": "#b8960c"}


class Branch(NamedTuple):
    """A line of the tree. `entity` is None for the reviewed item when it is never mentioned."""

    depth: int
    entity: Entity | None
    opinions: list[Opinion]


def tree_order(record: Record) -> Iterator[Branch]:
    """The unnamed item, if it has opinions, and then each entity after its parent."""
    entities = record["entities"]
    children: dict[int | None, list[int]] = defaultdict(list)
    opinions: dict[int | None, list[Opinion]] = defaultdict(list)
    for index, entity in enumerate(entities):
        children[entity["parent"]].append(index)
    for opinion in record.get("opinions") or ():
        opinions[opinion["entity"]].append(opinion)
    if opinions[None]:
        yield Branch(0, None, opinions[None])
    pending = [(0, index) for index in reversed(children[None])]
    while pending:
        depth, index = pending.pop()
        yield Branch(depth, entities[index], opinions[index])
        pending += [(depth + 1, child) for child in reversed(children[index])]


def verdict(judged: Entity | Opinion) -> str:
    """The sentiment, with its score if it has one."""
    if judged["sentiment"] is None:
        return "not judged"
    score = "" if judged.get("score") is None else f" {judged['score']:.2f}"
    return f"{judged['sentiment']}{score}"


def why_empty(record: Record) -> str:
    """The sentence that stands in for a tree with no lines."""
    if record.get("skipped"):
        language = f" ({record['language']})" if record.get("language") else ""
        return f"Not analysed: this model does not read the review's language{language}."
    return record.get("error") or "Nothing is judged in this review."


@dataclass(frozen=True, repr=False)
class Rendering:
    """Shows itself in a notebook; `html` is a fragment for any page."""

    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __str__(self) -> str:
        return self.html


def render(record: Record) -> Rendering:
    """Highlight a record's mentions, underline its opinions, and list both below as a tree.

    ```python
    render(analyze("The hood is great, but the zipper sticks."))
    ```
    """
    validate_record(record, need_mentions=False)
    lines = "".join(map(_list_item, tree_order(record)))
    tree = f'<ul style="list-style:none;padding:0">{lines}</ul>'
    nothing = f"<p>{escape(why_empty(record))}</p>"
    language = f' lang="{escape(record["language"])}"' if record.get("language") else ""
    # The two classes keep notebooks from reading dollar signs as mathematics.
    return Rendering(
        '<div class="tex2jax_ignore mathjax_ignore" style="font-family:system-ui,sans-serif;'
        f'line-height:1.8;overflow-wrap:anywhere"><p dir="auto"{language} '
        f'style="white-space:pre-wrap">{"".join(_marked_text(record))}</p>'
        f"{tree if lines else nothing}</div>"
    )


def _marked_text(record: Record) -> Iterator[str]:
    """The text, cut wherever a mention or an opinion begins or ends, since they may overlap."""
    text, entities = record["text"], record["entities"]
    mentions: dict[int, list[tuple[int, Entity]]] = defaultdict(list)
    opinions: dict[int, list[tuple[int, Opinion]]] = defaultdict(list)
    for entity in entities:
        for mention in entity["mentions"]:
            mentions[mention["start"]].append((mention["end"], entity))
    for opinion in record.get("opinions") or ():
        opinions[opinion["start"]].append((opinion["end"], opinion))
    ends = [end for spans in (*mentions.values(), *opinions.values()) for end, _ in spans]
    named: list[tuple[int, Entity]] = []
    judging: list[tuple[int, Opinion]] = []
    for start, stop in pairwise(sorted({0, len(text), *mentions, *opinions, *ends})):
        named = [span for span in named + mentions[start] if span[0] > start]
        judging = [span for span in judging + opinions[start] if span[0] > start]
        piece = escape(text[start:stop])
        if named:
            piece = _highlight(piece, [entity for _, entity in named])
        if judging:
            piece = _underline(piece, [opinion for _, opinion in judging], entities)
        yield piece


def _colour(judged: list[Entity] | list[Opinion], palette: dict[str, str], other: str) -> str:
    sentiments = {each["sentiment"] for each in judged} - {None}
    return palette.get("mixed" if len(sentiments) > 1 else next(iter(sentiments), ""), other)


def _highlight(markup: str, entities: list[Entity]) -> str:
    title = "; ".join(f"{entity['name']}: {verdict(entity)}" for entity in entities)
    tint = _colour(entities, _TINTS, "#e4e4e4")
    style = f"background:{tint};color:#111;padding:.1em .15em;border-radius:.25em"
    return f'<mark title="{escape(title)}" style="{style}">{markup}</mark>'


def _underline(markup: str, opinions: list[Opinion], entities: list[Entity]) -> str:
    title = "; ".join(
        f"{UNNAMED_ITEM if o['entity'] is None else entities[o['entity']]['name']}: {_reason(o)}"
        for o in opinions
    )
    return f'<u title="{escape(title)}" style="{_underlined(opinions)}">{markup}</u>'


def _underlined(opinions: list[Opinion]) -> str:
    ink = _colour(opinions, _INKS, "#888")
    return f"text-decoration:underline 3px {ink};text-underline-offset:.3em"


def _signed(judged: Entity | Opinion) -> str:
    return f"{SIGNS.get(judged['sentiment'], '')} {verdict(judged)}".strip()


def _reason(opinion: Opinion) -> str:
    return ", ".join(filter(None, (_signed(opinion), opinion.get("topic"))))


def _list_item(branch: Branch) -> str:
    line, entity = UNNAMED_ITEM, branch.entity
    if entity is not None:
        role = f" ({entity['role']})" if entity.get("role") else ""
        line = f"{_highlight(escape(entity['name']), [entity])}{role} {escape(_signed(entity))}"
        if len(entity["mentions"]) > 1:
            words = " = ".join(mention["text"] for mention in entity["mentions"])
            line += f' <span style="opacity:.7">({escape(words)})</span>'
    reasons = "".join(
        f'<div style="margin-left:.75em"><q style="{_underlined([opinion])}">'
        f"{escape(opinion['text'])}</q> {escape(_reason(opinion))}</div>"
        for opinion in branch.opinions
    )
    return f'<li style="margin-left:{1.5 * branch.depth}em">{line}{reasons}</li>'
