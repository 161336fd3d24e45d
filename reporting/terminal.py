"""Trees and tables for the terminal. Users' text is never read as markup or as escape codes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from ..records_dtsa_coref import Record
from .review import tree_order
from .rollup import Node, Summary

COLOURS = {"positive": "green", "negative": "red", "mixed": "yellow"}
SHOWN_CHILDREN, SHOWN_GROUPS = (12, 3), 20
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def _plain(text: object, style: str = "") -> Text:
    return Text(_UNPRINTABLE.sub(" ", str(text)), style)


def _console() -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=120)


def _table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, column in enumerate(columns):
        table.add_column(_plain(column), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    return table


def print_review(record: Record) -> None:
    """One review's tree: each thing with its sentiment, its score and its mentions."""
    trees: list[Tree] = []
    branch: list[Tree] = []
    for depth, entity in tree_order(record["entities"]):
        label = _plain(entity["name"], "bold")
        sentiment = entity["sentiment"]
        verdict = f"{sentiment} {entity['score']:.2f}" if sentiment else "not judged"
        label = Text.assemble(label, "  ", _plain(verdict, COLOURS.get(sentiment, "dim")))
        if len(entity["mentions"]) > 1:
            label += _plain(f"  ({', '.join(m['text'] for m in entity['mentions'])})", "dim")
        node = branch[depth - 1].add(label) if depth else Tree(label)
        branch[depth:] = [node]
        if not depth:
            trees.append(node)
    console = _console()
    for tree in trees or [Tree("Nothing is judged in this review.")]:
        console.print(tree)


def print_summary(summary: Summary) -> None:
    """The top complaints and praise, the main branches of the tree, and any groups."""
    console = _console()
    failed = f" ({summary.failed:,} more rows could not be analysed)" if summary.failed else ""
    console.print(f"{summary.reviews:,} reviews{failed}")
    for title, sentiment in (("Top complaints", "negative"), ("Top praise", "positive")):
        rows = [
            (" > ".join(node.path), f"{node.counts[sentiment]:,}", f"{node.reviews:,}")
            for node in summary.top(sentiment)
        ]
        if rows:
            console.print(_table((title, sentiment, "of reviews"), rows))

    def describe(name: str, counts: Counter[str]) -> Text:
        parts = [
            _plain(f"  {counts[s]:,} {s}", COLOURS.get(s, "")) for s in summary.labels if counts[s]
        ]
        return Text.assemble(_plain(name, "bold"), *parts)

    def grow(tree: Tree, node: Node) -> Tree:
        shown = SHOWN_CHILDREN[len(node.path)] if len(node.path) < len(SHOWN_CHILDREN) else 0
        for child in node.children[:shown]:
            grow(tree.add(describe(child.name, child.counts)), child)
        if shown and len(node.children) > shown:
            tree.add(_plain(f"and {len(node.children) - shown:,} more", "dim"))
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
        console.print(_table((summary.group_by, "reviews", *summary.labels, "complaints"), groups))
        if len(summary.groups) > SHOWN_GROUPS:
            console.print(f"These are the largest of {len(summary.groups):,}; the CSV has all.")


def print_evaluation(result: Mapping[str, Any], with_errors: bool) -> None:
    """The output of `training.analysis.analyse`, in per cent."""
    console = _console()
    strict = {"strict P": "strict_precision", "strict R": "strict_recall", "strict F1": "strict_f1"}
    whole = {
        "reviews": "reviews",
        **strict,
        "cluster F1": "f1",
        "flat F1": "flat_f1",
        "CoNLL F1": "conll_f1",
    }

    def show(
        title: str, groups: Mapping[str, Mapping[str, float]], keys: Mapping[str, str]
    ) -> None:
        rows = [
            [
                name,
                *(v if isinstance(v := row[k], int) else f"{100 * v:.1f}" for k in keys.values()),
            ]
            for name, row in groups.items()
        ]
        console.print(_table((title, *keys), rows))

    domains = {} if set(result["by_domain"]) == {"none"} else result["by_domain"]
    show("domain", {**domains, "all": result["overall"]}, whole)
    if with_errors:
        show("coreference", result["by_coreference"], whole)
        show("sentiment", result["by_sentiment"], {"targets": "targets", **strict})
        show("depth", result["by_depth"], {"targets": "targets", **strict})
        causes = {cause: {"share": share} for cause, share in result["lost_by_cause"].items()}
        show("lost because of", causes, {"% of targets": "share"})
        show("min score", result["by_min_score"], {"precision": "precision", "recall": "recall"})
        console.print(f"Expected calibration error: {result['calibration_error']:.3f}")
    for case in result["worst"]:
        console.print(Text.assemble("\n", _plain(case["id"], "bold"), "  ", _plain(case["text"])))
        for kind in ("missed", "spurious"):
            for target in case[kind]:
                console.print(_plain(f"  {kind:9}{target}"))
