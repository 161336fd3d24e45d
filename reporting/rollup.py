"""Many reviews as one tree, with counts of reviews."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..records_dtsa_coref import Record, lineage, score_of
from .names import NameMerger, Names, Synonyms, fold

NO_GROUP = "(none)"


class Quote(NamedTuple):
    """One review's verdict on one thing, with the offsets of the words that refer to it."""

    id: str
    text: str
    group: str
    sentiment: str
    score: float
    spans: tuple[tuple[int, int], ...]


@dataclass
class Node:
    """A thing that reviews judge. Each review counts once, as mixed if it judges both ways."""

    name: str
    path: Names
    quotes: list[Quote] = field(default_factory=list, repr=False)
    children: list["Node"] = field(default_factory=list, repr=False)
    counts: Counter[str] = field(default_factory=Counter)
    # Reviews that judge this thing or anything below it.
    within: int = 0

    @property
    def reviews(self) -> int:
        return len(self.quotes)

    def counts_by_group(self) -> dict[str, Counter[str]]:
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for quote in self.quotes:
            groups[quote.group][quote.sentiment] += 1
        return dict(sorted(groups.items()))

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def weight(count: int, total: int) -> float:
    """How much `count` of `total` verdicts matter: their number times their share's lower bound.

    The bound is Wilson's, at 95%, so 2 of 2 weighs 0.7 and 180 of 200 weighs 153.
    """
    if not count:
        return 0.0
    z2 = 1.96**2
    spread = math.sqrt(z2 * (count * (total - count) / total + z2 / 4))
    return count * (count + z2 / 2 - spread) / (total + z2)


@dataclass
class Summary:
    """The tree, whose root is the reviewed item. `failed` rows held an error, and are left out."""

    root: Node
    reviews: int
    failed: int
    labels: list[str]
    item_names: list[str]
    group_by: str | None
    groups: Counter[str]

    def top(self, sentiment: str, count: int = 10, group: str | None = None) -> list[Node]:
        """The things below the item that most deserve attention for this sentiment."""

        def merit(node: Node) -> float:
            counts = node.counts
            if group is not None:
                counts = Counter(quote.sentiment for quote in node.quotes if quote.group == group)
            return weight(counts[sentiment], counts.total())

        merits = [(merit(node), node) for node in self.root.walk() if node.path]
        return [node for m, node in sorted(merits, key=lambda pair: -pair[0])[:count] if m > 0]

    def table(self) -> Iterator[list[Any]]:
        """A header, then a row for each node; with `group_by`, for each node and group."""
        grouping = ["group"] if self.group_by else []
        yield ["path", *grouping, "reviews", *self.labels]
        for node in self.root.walk():
            path = " > ".join((self.root.name, *node.path))
            for group, counts in (node.counts_by_group() or {"": node.counts}).items():
                cells = [counts[label] for label in self.labels]
                yield [path, *([group] if grouping else []), counts.total(), *cells]


def roll_up(
    records: Iterable[Record],
    *,
    group_by: str | None = None,
    period: str | None = None,
    synonyms: Synonyms | None = None,
    min_score: float = 0.0,
) -> Summary:
    """Merge the targets of all records into one tree.

    ```python
    summary = roll_up(analyze(reviews))
    for node in summary.top("negative"):
        print(node.path, node.counts["negative"], "of", node.reviews)
    ```

    `group_by` is `"domain"` or a column under `meta`; `period` ("month" or "year") cuts its dates.
    """
    paths: Counter[Names] = Counter()
    groups: Counter[str] = Counter()
    columns: dict[str, None] = {}
    verdicts: list[list[tuple[Names, Quote]]] = []
    failed = 0
    for number, record in enumerate(records, start=1):
        if record.get("error"):
            failed += 1
            continue
        group = _group_of(record, group_by, period, columns) if group_by else NO_GROUP
        groups[group] += 1
        entities, review = record["entities"], str(record.get("id") or number)
        names = [fold(entity["name"]) for entity in entities]
        verdicts.append([])
        for index, entity in enumerate(entities):
            path = tuple(names[i] for i in lineage(entities, index))
            paths[path] += 1
            if entity["sentiment"] is not None and (score := score_of(entity)) >= min_score:
                spans = tuple((mention["start"], mention["end"]) for mention in entity["mentions"])
                quote = Quote(review, record["text"], group, entity["sentiment"], score, spans)
                verdicts[-1].append((path, quote))
    if group_by and groups and set(groups) == {NO_GROUP}:
        listed = ", ".join(columns) or "none"
        raise ValueError(f'The records have no values in a column "{group_by}". Columns: {listed}.')

    merger = NameMerger(paths, synonyms or {})
    root = _grow(verdicts, {path: merger.place(path) for path in paths})
    root.name = next(iter(merger.item_names), "item")
    used = {label for node in root.walk() for label in node.counts}
    usual = ["positive", "mixed", "negative"]
    labels = (usual if used & set(usual) or not used else []) + sorted(used - set(usual))
    return Summary(root, len(verdicts), failed, labels, merger.item_names, group_by, groups)


def _group_of(record: Record, column: str, period: str | None, seen: dict[str, None]) -> str:
    values: Record = {key: record[key] for key in ("id", "domain") if key in record}
    values.update(record.get("meta") or {})
    seen.update(dict.fromkeys(values))
    key = column if column in values else next((k for k in values if fold(k) == fold(column)), "")
    if values.get(key) in (None, ""):
        return NO_GROUP
    value = str(values[key]).strip()
    if period is None:
        return value
    if not (date := re.match(r"(\d{4})[-/](\d\d)\b", value)):
        raise ValueError(
            f"Record {record.get('id')} has {column} {value!r}; --period needs dates that start "
            "with the year, such as 2026-03-31."
        )
    return date[1] if period == "year" else f"{date[1]}-{date[2]}"


def _grow(verdicts: list[list[tuple[Names, Quote]]], places: dict[Names, Names]) -> Node:
    nodes: dict[Names, Node] = {(): Node("", ())}
    for review in verdicts:
        merged: dict[Names, Quote] = {}
        for path, quote in review:
            if earlier := merged.get(places[path]):
                sentiment = quote.sentiment if quote.sentiment == earlier.sentiment else "mixed"
                score = min(quote.score, earlier.score)
                quote = quote._replace(
                    sentiment=sentiment, score=score, spans=earlier.spans + quote.spans
                )
            merged[places[path]] = quote
        for path in sorted({p[:depth] for p in merged for depth in range(len(p) + 1)}):
            if path not in nodes:
                nodes[path] = Node(path[-1], path)
                nodes[path[:-1]].children.append(nodes[path])
            nodes[path].within += 1
        for path, quote in merged.items():
            nodes[path].quotes.append(quote)
            nodes[path].counts[quote.sentiment] += 1
    for node in nodes.values():
        node.children.sort(key=lambda child: (-child.within, child.name))
    return nodes[()]
