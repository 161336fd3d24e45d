"""The report in the terminal."""

from collections import Counter

from rich.text import Text
from rich.tree import Tree

from .console import COLOURS, make_table, open_console, plain
from .rollup import Node, Summary

SHOWN_CHILDREN, SHOWN_GROUPS = (12, 3), 20


def print_summary(summary: Summary) -> None:
    """The top complaints and praise, the main branches of the tree, and any groups."""
    console = open_console()
    failed = f" ({summary.failed:,} more rows could not be analysed)" if summary.failed else ""
    console.print(f"{summary.reviews:,} reviews{failed}")
    for title, sentiment in (("Top complaints", "negative"), ("Top praise", "positive")):
        rows = [
            (" > ".join(node.path), f"{node.counts[sentiment]:,}", f"{node.reviews:,}")
            for node in summary.top(sentiment)
        ]
        if rows:
            console.print(make_table((title, sentiment, "of reviews"), rows))

    def describe(name: str, counts: Counter[str]) -> Text:
        parts = [
            plain(f"  {counts[s]:,} {s}", COLOURS.get(s, "")) for s in summary.labels if counts[s]
        ]
        return Text.assemble(plain(name, "bold"), *parts)

    def grow(tree: Tree, node: Node) -> Tree:
        shown = SHOWN_CHILDREN[len(node.path)] if len(node.path) < len(SHOWN_CHILDREN) else 0
        for child in node.children[:shown]:
            grow(tree.add(describe(child.name, child.counts)), child)
        if shown and len(node.children) > shown:
            tree.add(plain(f"and {len(node.children) - shown:,} more", "dim"))
        return tree

    console.print(grow(Tree(describe(summary.root.name, summary.root.counts)), summary.root))
    if summary.group_by:
        verdicts = summary.root.counts_by_group()
        groups = [
            (
                group,
                f"{reviews:,}",
                *(verdicts.get(group, Counter())[label] for label in summary.labels),
                ", ".join(" > ".join(node.path) for node in summary.top("negative", 3, group)),
            )
            for group, reviews in sorted(summary.groups.most_common(SHOWN_GROUPS))
        ]
        console.print(
            make_table((summary.group_by, "reviews", *summary.labels, "complaints"), groups)
        )
        if len(summary.groups) > SHOWN_GROUPS:
            console.print(f"These are the largest of {len(summary.groups):,}; the CSV has all.")
