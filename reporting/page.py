"""The roll-up as one self-contained page: exact counts, and as many quotes as fit."""

import base64
import hashlib
import heapq
import json
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import zip_longest
from pathlib import Path
from string import Template
from typing import Any

from .review import cut_text
from .rollup import Node, Quote, Summary, weight

ASSETS = Path(__file__).parent / "assets"
NODE_BYTES, QUOTE_BYTES = 4_000_000, 5_000_000
MAX_GROUPS, QUOTES_A_NODE, QUOTE_CHARACTERS = 200, 60, 600


def _to_json(value: Any) -> str:
    """JSON that cannot end its script element."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _size(value: Any) -> int:
    return 1 + len(_to_json(value).encode("utf-8", "replace"))


def to_html(summary: Summary, title: str = "Reviews") -> str:
    """The report's page. It loads nothing, and stays under 10 MB."""
    largest = summary.groups.most_common(MAX_GROUPS) if summary.group_by else []
    groups = sorted(largest, key=lambda group: _natural_order(group[0]))
    group_index = {name: index for index, (name, _) in enumerate(groups)}
    # A parent is in at least as many reviews as its child, so it comes first.
    everything = sorted(summary.root.walk(), key=lambda node: (-node.within, len(node.path)))
    rows = _node_rows(everything, summary.labels, group_index)
    data = {
        "labels": summary.labels,
        "reviews": summary.reviews,
        "failed": summary.failed,
        "itemNames": summary.item_names[:12],
        "moreItemNames": max(0, len(summary.item_names) - 12),
        "groupBy": summary.group_by,
        "groups": [(name[:200], reviews) for name, reviews in groups],
        "omittedGroups": len(summary.groups) - len(groups) if summary.group_by else 0,
        "omittedNodes": len(everything) - len(rows),
        "nodes": rows,
        "quotes": _sample_quotes(everything[: len(rows)], summary.labels, group_index),
    }
    script = (ASSETS / "report.js").read_text(encoding="utf-8")
    return Template((ASSETS / "report.html").read_text(encoding="utf-8")).substitute(
        title=escape(title),
        style=(ASSETS / "report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=_to_json(data),
    )


def _natural_order(name: str) -> tuple[bool, int, str]:
    return not name.isdecimal(), len(name) if name.isdecimal() else 0, name


def _node_rows(nodes: list[Node], labels: list[str], groups: dict[str, int]) -> list[list[Any]]:
    """`[name, parent, tally, {group: tally}]` for as many nodes as fit.

    A tally is the count of each label, then the weights of the complaint and of the praise.
    """

    def tally(counts: Any) -> list[float]:
        weights = (weight(counts[label], counts.total()) for label in ("negative", "positive"))
        return [*(counts[label] for label in labels), *(round(w, 2) or 0 for w in weights)]

    index_of = {node.path: index for index, node in enumerate(nodes)}
    rows, used = [], 0
    for node in nodes:
        by_group = node.counts_by_group() if groups else {}
        row = [
            node.name,
            index_of[node.path[:-1]] if node.path else -1,
            tally(node.counts),
            {groups[group]: tally(counts) for group, counts in by_group.items() if group in groups},
        ]
        used += _size(row)
        if used > NODE_BYTES:
            break
        rows.append(row)
    return rows


def _varied(node: Node) -> list[Quote]:
    """The surest quotes, taking each sentiment, and within it each group, in turn."""

    def in_turn(lists: list[list[Quote]]) -> list[Quote]:
        return [quote for turn in zip_longest(*lists) for quote in turn if quote is not None]

    strata: dict[str, dict[str, list[Quote]]] = defaultdict(lambda: defaultdict(list))
    for quote in node.quotes:
        strata[quote.sentiment][quote.group].append(quote)
    by_sentiment = [
        in_turn(
            [
                heapq.nlargest(QUOTES_A_NODE, quotes, key=lambda quote: quote.score)
                for quotes in sorted(groups.values(), key=len, reverse=True)
            ]
        )
        for groups in strata.values()
    ]
    return in_turn(by_sentiment)[:QUOTES_A_NODE]


def _sample_quotes(nodes: list[Node], labels: list[str], groups: dict[str, int]) -> list[list[Any]]:
    """For each node, `[id, label, group, pieces]`. The budget goes where the reviews are."""

    def claims() -> Iterator[tuple[float, int, Quote]]:
        for index, node in enumerate(nodes):
            for rank, quote in enumerate(_varied(node), start=1):
                yield rank / node.reviews, index, quote

    sampled: list[list[Any]] = [[] for _ in nodes]
    used = 3 * len(nodes)
    for _, index, quote in sorted(claims(), key=lambda claim: claim[:2]):
        row = [
            quote.id[:80],
            labels.index(quote.sentiment),
            groups.get(quote.group),
            _excerpt(quote),
        ]
        used += _size(row)
        if used > QUOTE_BYTES:
            break
        sampled[index].append(row)
    return sampled


def _excerpt(quote: Quote) -> list[str]:
    """Plain and highlighted pieces in turn; of a long review, those around the first mention."""
    text, first = quote.text, min(quote.spans, default=(0, 0))[0]
    start = max(0, min(first - QUOTE_CHARACTERS // 3, len(text) - QUOTE_CHARACTERS))
    if start:
        start = text.find(" ", start, first) + 1 or start
    end = start + QUOTE_CHARACTERS
    marks = [(a - start, b - start, True) for a, b in quote.spans if b <= end]
    pieces = [piece for piece, _ in cut_text(text[start:end], marks)]
    pieces[0] = "\u2026" * (start > 0) + pieces[0]
    pieces[-1] += "\u2026" * (end < len(text))
    return pieces
