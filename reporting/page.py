"""The roll-up as one self-contained page: exact counts, and as many quotes as fit."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import chain, islice
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from scipy import sparse

from .columns import Codes
from .facts import Grouping
from .nodes import Node
from .sample import quoting_order
from .summary import Summary, members_of
from .tallies import Subject, count_by, quoted_span
from .themes import NO_REASON, Theme

ASSETS = Path(__file__).parent / "assets"
SCRIPTS = ("model.js", "parts.js", "lists.js", "detail.js", "app.js")
# Quotes get what the other parts leave of the data's bytes.
DATA_BYTES, THEME_BYTES, TREE_BYTES = 9_700_000, 1_300_000, 700_000
GROUP_BYTES, TREND_BYTES, HOTSPOT_BYTES = 1_800_000, 400_000, 200_000
MAIN_GROUPS, MOST_GROUPS, CELL_BYTES = 200, 2000, 8
PHRASES, NAME_CHARACTERS = 12, 200
# Beside its text, no quoted review takes less.
LEAST_QUOTE_BYTES = 40
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def to_html(summary: Summary, title: str = "Reviews") -> str:
    """The report's page. It loads nothing, and stays under 10 MB."""
    script = "\n".join((ASSETS / name).read_text(encoding="utf-8") for name in SCRIPTS)
    return Template((ASSETS / "report.html").read_text(encoding="utf-8")).substitute(
        title=escape(title),
        style=(ASSETS / "report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=_to_json(_PageData(summary).build()).decode(),
    )


def _to_json(value: Any) -> bytes:
    """JSON that cannot end its script element."""
    return _ENCODER.encode(value).encode("utf-8", "backslashreplace").replace(b"<", b"\\u003c")


def _size(value: Any) -> int:
    return 1 + len(_to_json(value))


def _fitting(rows: Iterable[Any], room: int) -> list[Any]:
    """The first rows that fit in so many bytes."""
    kept = []
    for row in rows:
        if (room := room - _size(row)) < 0:
            break
        kept.append(row)
    return kept


class _PageData:
    """What assets/model.js reads. Topics, themes, things and nodes are numbered in that order."""

    def __init__(self, summary: Summary) -> None:
        self.summary, self.labels = summary, summary.labels
        self.evidence = summary.root.tallies.evidence
        self.topics = _fitting(map(self._theme, summary.topics), THEME_BYTES // 10)

        # A complaint is worth more room than praise in as many reviews.
        themes = sorted(
            dict.fromkeys(summary.complaints + summary.praise),
            key=lambda t: -max(3 * (counts := t.counts)["negative"], counts["positive"]),
        )
        self.themes = _fitting(map(self._theme, themes), THEME_BYTES)
        nodes = _main_branches(summary.root)
        self.tree = _fitting(self._tree_rows(nodes), TREE_BYTES)
        self.omitted = {
            "themes": len(themes) - len(self.themes) + len(summary.topics) - len(self.topics),
            "nodes": len(nodes) - len(self.tree),
        }
        nodes = nodes[: len(self.tree)]
        things = list(dict.fromkeys(node.thing for node in nodes if node.thing))
        self.kinds: list[Sequence[Subject]] = [
            summary.topics[: len(self.topics)],
            themes[: len(self.themes)],
            things,
            nodes,
        ]
        self.number = {subject: number for number, subject in enumerate(chain(*self.kinds))}

    def build(self) -> dict[str, Any]:
        summary = self.summary
        spots = summary.hotspots + summary.topic_hotspots
        rows = (
            [self.number[spot.theme], spot.column, spot.group, spot.inside, spot.elsewhere]
            for spot in spots
            if spot.theme in self.number
        )
        hotspots = _fitting(rows, HOTSPOT_BYTES)
        data = {
            "labels": self.labels,
            "reviews": summary.reviews,
            "notAnalysed": summary.not_analysed,
            "notes": summary.notes,
            "where": summary.where,
            "noReason": NO_REASON,
            "itemNames": [name[:NAME_CHARACTERS] for name in summary.item_names[:12]],
            "ratings": summary.ratings and [summary.ratings.column, summary.ratings.reviews],
            "topics": self.topics,
            "themes": self.themes,
            "tree": self.tree,
            "timeline": summary.timeline and self._timeline(summary.timeline),
            "groupings": [self._grouping(grouping) for grouping in summary.groupings],
            "hotspots": hotspots,
            "omitted": self.omitted | {"hotspots": len(spots) - len(hotspots)},
        }
        return data | self._quotes(DATA_BYTES - _size(data))

    def _counts(self, subject: Subject) -> list[int]:
        counts = subject.counts
        return [counts[label] for label in self.labels]

    def _theme(self, theme: Theme) -> list[Any]:
        """`[name, thing, topic, counts, phrases by label, cost, rise]`, less what is empty."""
        counts = self._counts(theme)
        phrases = [
            theme.phrases(label, PHRASES) if count else []
            for label, count in zip(self.labels, counts, strict=True)
        ]
        row: list[Any] = [theme.name, theme.thing, theme.topic, counts, phrases]
        if theme.cost or theme.rise:
            cost = theme.cost and [round(float(figure), 3) for figure in theme.cost]
            row += [cost, theme.rise]
        return row

    def _tree_rows(self, nodes: list[Node]) -> Iterator[list[Any]]:
        """`[name, parent, counts, thing]`; a thing's first row adds its counts and spellings."""
        rows, things = {node.path: row for row, node in enumerate(nodes)}, Codes[Node | None]()
        for node in nodes:
            is_first = node.thing not in things
            parent = rows[node.path[:-1]] if node.path else -1
            row = [node.name[:NAME_CHARACTERS], parent, self._counts(node), things[node.thing]]
            if is_first and node.thing:
                spellings = self.summary.aliases.get(node.name, [])[:20]
                row += [self._counts(node.thing), spellings, int(node.is_rival)]
            yield row

    def _timeline(self, timeline: Grouping) -> dict[str, Any]:
        """A subject's trend is `[subject, period, reviews, period, reviews...]`."""

        def trends() -> Iterator[list[int]]:
            for kind in filter(None, self.kinds[:2]):
                table = count_by(members_of(kind, "negative"), timeline)
                for row in np.flatnonzero(np.diff(table.indptr)).tolist():
                    span = slice(table.indptr[row], table.indptr[row + 1])
                    cells = np.column_stack([table.indices[span], table.data[span]])
                    yield [self.number[kind[row]], *cells.ravel().tolist()]

        return {
            "column": timeline.column,
            "period": timeline.period,
            "names": timeline.names,
            "sizes": timeline.sizes.tolist(),
            "enough": timeline.enough,
            "complaints": self.summary.trend(self.summary.complaints),
            "trends": _fitting(trends(), TREND_BYTES),
        }

    def _grouping(self, grouping: Grouping) -> dict[str, Any]:
        """A group is `[index, name, reviews, [subject, reviews...] for each label]`.

        So that the main groups fit, a subject is counted in them only if it has a hot spot, or at
        least `least` reviews in all.
        """
        kinds, room = list(filter(None, self.kinds)), GROUP_BYTES // len(self.summary.groupings)
        tables = [
            sparse.vstack([count_by(members_of(kind, label), grouping) for kind in kinds], "csc")
            for label in self.labels
        ]
        spots = self.summary.hotspots + self.summary.topic_hotspots
        hot = {spot.group for spot in spots if spot.column == grouping.column}
        largest = np.argsort(-grouping.sizes, kind="stable").tolist()
        wanted = sorted(largest, key=lambda group: grouping.names[group] not in hot)[:MOST_GROUPS]

        totals = np.sum([table.sum(axis=1) for table in tables], axis=0)
        filled = np.sum([(t[:, wanted[:MAIN_GROUPS]] > 0).sum(axis=1) for t in tables], axis=0)
        least = 1
        while CELL_BYTES * filled[totals >= least].sum() > room:
            least += 1 + least // 2
        is_counted = totals >= least
        is_counted[[self.number[spot.theme] for spot in spots if spot.theme in self.number]] = True

        def cells(table: sparse.csc_array, group: int) -> list[int]:
            span = slice(table.indptr[group], table.indptr[group + 1])
            pairs = np.column_stack([table.indices[span], table.data[span]])
            return pairs[is_counted[pairs[:, 0]]].ravel().tolist()

        rows = (
            [g, grouping.names[g], int(grouping.sizes[g]), [cells(table, g) for table in tables]]
            for g in wanted
        )
        groups = sorted(_fitting(rows, room))
        omitted = len(grouping.names) - len(groups)
        return {"column": grouping.column, "groups": groups, "omitted": omitted, "least": least}

    def _quotes(self, room: int) -> dict[str, Any]:
        """A review is `[id, text, rating, period, groups, marks]`; see `_Marks` for the last."""
        summary, reviews, phrases = self.summary, [], Codes[str]()
        order = quoting_order(summary, self.kinds[:3])
        order = order[np.cumsum(self.evidence.texts.sizes()[order] + LEAST_QUOTE_BYTES) <= room]
        marks, misses = _Marks(self, order), 0
        for review in order.tolist():
            text = self.evidence.texts[review]
            stars = summary.ratings.stars[review] if summary.ratings else np.nan
            known = len(phrases)
            row = [
                self.evidence.ids[review],
                text,
                float(stars) if np.isfinite(stars) else None,
                int(summary.timeline.index[review]) if summary.timeline else -1,
                [grouping.name_of(review) for grouping in summary.groupings],
                marks.of(review, text, phrases),
            ]
            size = _size([row, list(islice(reversed(phrases), len(phrases) - known))])
            if size <= room:
                room -= size
                reviews.append(row)
                continue
            while len(phrases) > known:
                phrases.popitem()
            if (misses := misses + 1) > 100:
                break
        return {"quoted": reviews, "phrases": list(phrases)}


class _Marks:
    """A review's judgements: `[phrase, sentence, opinion, thing, subject, label, subject...]`.

    The sentence, the opinion and the thing take two offsets each, in code points.
    """

    def __init__(self, page: _PageData, reviews: np.ndarray) -> None:
        self._phrases = page.evidence.phrases
        is_wanted = np.zeros(len(page.evidence.outcomes), bool)
        is_wanted[reviews] = True
        label_of = np.array([(page.labels + [s]).index(s) for s in page.evidence.sentiments])
        parts = [np.zeros((0, 8), np.intc)]
        for kind in filter(None, page.kinds[:3]):
            tallies = kind[0].tallies
            numbers = np.full(len(tallies.counts), -1)
            numbers[[subject.index for subject in kind]] = [page.number[s] for s in kind]
            rows, subject, sentiment = tallies.rows_in(is_wanted)
            names = ("review", "phrase", "start", "end", "thing_start", "thing_end")
            part = np.column_stack(
                [*(rows[n] for n in names), numbers[subject], label_of[sentiment]]
            )
            # Where a review judges a subject twice, the page quotes the first that it is given.
            parts.append(part[np.argsort(-rows["score"], kind="stable")].astype(np.intc))
        table = np.concatenate(parts)
        table = table[table[:, -2] >= 0]
        self._table = table[np.argsort(table[:, 0], kind="stable")]
        self._reviews = self._table[:, 0].copy()

    def of(self, review: int, text: str, phrases: Codes[str]) -> list[list[int]]:
        first, last = np.searchsorted(self._reviews, np.array([review, review + 1], np.intc))
        marks: dict[tuple[int, ...], list[int]] = {}
        for _, phrase, *spans, subject, label in self._table[first:last].tolist():
            if (key := tuple(spans)) not in marks:
                sentence = quoted_span(text, (spans[0], spans[1]), (spans[2], spans[3]))
                marks[key] = [phrases[self._phrases[phrase]], *sentence, *spans]
            marks[key] += [subject, label]
        return list(marks.values())


def _main_branches(root: Node) -> list[Node]:
    """Every node, the most judged first, but never before its parent."""
    nodes = list(root.walk())
    peaks: dict[Node, int] = {}
    for node in reversed(nodes):
        peaks[node] = max([node.reviews, *(peaks[child] for child in node.children)])
    return sorted(nodes, key=lambda node: -peaks[node])
