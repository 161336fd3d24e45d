"""One review as a tree in the terminal."""

from rich.text import Text
from rich.tree import Tree

from ..records_dtsa_coref import Entity, Opinion, Record
from .console import COLOURS, open_console, plain
from .review import UNNAMED_ITEM, tree_order, verdict, why_empty

_SIGNS = {"positive": "+", "negative": "-", "mixed": "~"}


def print_review(record: Record) -> None:
    """A line for each thing: its role, sentiment, score and mentions, and then its opinions."""
    trees: list[Tree] = []
    branch: list[Tree] = []
    for depth, entity, opinions in tree_order(record):
        label = Text("  ").join([*_describe(entity), *map(_quote, opinions)])
        node = branch[depth - 1].add(label) if depth else Tree(label)
        branch[depth:] = [node]
        if not depth:
            trees.append(node)
    console = open_console()
    for tree in trees or [Tree(plain(why_empty(record)))]:
        console.print(tree)
    for answer in record.get("about") or ():
        name = Text.assemble("About ", plain(answer["name"], "bold"), ":")
        console.print(
            Text("  ").join([name, _verdict(answer), *map(_quote, answer.get("opinions") or ())])
        )


def _verdict(judged: Entity) -> Text:
    return plain(verdict(judged), COLOURS.get(judged["sentiment"], "dim"))


def _describe(entity: Entity | None) -> list[Text]:
    if entity is None:
        return [plain(UNNAMED_ITEM, "bold")]
    role = plain(f" ({entity['role']})" if entity.get("role") else "", "dim")
    parts = [
        Text.assemble(plain(entity["name"], "bold"), role),
        _verdict(entity),
    ]
    if len(entity["mentions"]) > 1:
        parts.append(plain(f"({', '.join(m['text'] for m in entity['mentions'])})", "dim"))
    return parts


def _quote(opinion: Opinion) -> Text:
    """Such as `-cleanliness "not very clean"`. A user's own sentiment is spelled out."""
    sentiment = opinion["sentiment"]
    label = f"{_SIGNS.get(sentiment, f'{sentiment} ')}{opinion.get('topic') or ''}".strip()
    return Text(" ").join([plain(label, COLOURS.get(sentiment, "")), plain(f'"{opinion["text"]}"')])
