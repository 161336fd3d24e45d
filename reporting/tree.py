"""One review as a tree in the terminal."""

from rich.text import Text
from rich.tree import Tree

from ..records_dtsa_coref import Record
from .console import COLOURS, open_console, plain
from .review import tree_order


def print_review(record: Record) -> None:
    """One review's tree: each thing with its sentiment, its score and its mentions."""
    trees: list[Tree] = []
    branch: list[Tree] = []
    for depth, entity in tree_order(record["entities"]):
        label = plain(entity["name"], "bold")
        sentiment = entity["sentiment"]
        verdict = f"{sentiment} {entity['score']:.2f}" if sentiment else "not judged"
        label = Text.assemble(label, "  ", plain(verdict, COLOURS.get(sentiment, "dim")))
        if len(entity["mentions"]) > 1:
            label += plain(f"  ({', '.join(m['text'] for m in entity['mentions'])})", "dim")
        node = branch[depth - 1].add(label) if depth else Tree(label)
        branch[depth:] = [node]
        if not depth:
            trees.append(node)
    console = open_console()
    for tree in trees or [Tree("Nothing is judged in this review.")]:
        console.print(tree)
