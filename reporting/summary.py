"""What the roll-up finds: the source of the terminal's report, the page, the JSON and the CSV."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TextIO

import numpy as np
from scipy import sparse

from .facts import Grouping, Ratings
from .nodes import Node, is_named_part, weight
from .significance import Share
from .tallies import Subject, count_by
from .themes import NO_REASON, Theme

PHRASES_IN_JSON = 10


class Hotspot(NamedTuple):
    """A group in which a theme, or a whole topic, draws more than its share of complaints."""

    theme: Theme
    column: str
    group: str
    inside: Share
    elsewhere: Share


@dataclass(repr=False)
class Summary:
    """Counts are of reviews, and lists are by count, largest first. docs/report.md has the rest."""

    reviews: int
    failed: int
    skipped: Counter[str]
    where: list[str]
    labels: list[str]
    root: Node
    things: list[Node]
    item_names: list[str]
    aliases: dict[str, list[str]]
    complaints: list[Theme]
    praise: list[Theme]
    topics: list[Theme]
    groupings: list[Grouping]
    timeline: Grouping | None
    ratings: Ratings | None
    notes: list[str]
    hotspots: list[Hotspot] = field(default_factory=list)
    topic_hotspots: list[Hotspot] = field(default_factory=list)

    def __repr__(self) -> str:
        leaders = ", ".join(f"{t.name} ({t.counts['negative']:,})" for t in self.complaints[:3])
        return f"Summary({self.reviews:,} reviews; complaints: {leaders or 'none'})"

    @property
    def not_analysed(self) -> int:
        return self.failed + self.skipped.total()

    @property
    def costliest(self) -> list[Theme]:
        """The complaints that clearly lose stars, by the stars that they lose in all."""
        return by_cost(self.complaints)

    @property
    def rising(self) -> list[Theme]:
        return [theme for theme in self.complaints if theme.rise]

    @property
    def reasons(self) -> list[Theme]:
        """The topics that are complained of, less those that give no reason."""
        return [t for t in self.topics if t.counts["negative"] and t.topic not in NO_REASON]

    def top(self, sentiment: str, count: int = 10, group: str | None = None) -> list[Node]:
        """The things below the item that most deserve attention for this sentiment.

        With `group`, a value of the first grouping column, they are ranked within that group.
        """
        things = list(filter(is_named_part, self.things))
        if sentiment not in self.labels or not things:
            return []
        counts = [thing.counts for thing in things]
        if group is not None:
            groups = self.groupings[0].names if self.groupings else []
            if group not in groups:
                return []
            by_group = self.counts_by(things, self.groupings[0])
            counts = [tally.get(groups.index(group), Counter()) for tally in by_group]
        merits = [weight(tally[sentiment], tally.total()) for tally in counts]
        ranked = sorted(range(len(things)), key=lambda index: -merits[index])
        return [things[index] for index in ranked[:count] if merits[index] > 0]

    def counts_by(
        self, subjects: Sequence[Subject], grouping: Grouping
    ) -> Iterator[dict[int, Counter[str]]]:
        """For each subject, its counts in the groups that judge it, by the group's index."""
        tables = {s: count_by(members_of(subjects, s), grouping) for s in self.labels if subjects}
        for row in range(len(subjects)):
            groups: dict[int, Counter[str]] = {}
            for label, table in tables.items():
                span = slice(table.indptr[row], table.indptr[row + 1])
                cells = zip(table.indices[span].tolist(), table.data[span].tolist(), strict=True)
                for group, reviews in cells:
                    groups.setdefault(group, Counter())[label] = reviews
            yield dict(sorted(groups.items()))

    def trend(self, themes: Sequence[Theme]) -> list[int]:
        """The reviews in each period of the timeline that complain of any of the themes."""
        if not self.timeline:
            return []
        reviews = np.unique(members_of(themes, "negative").indices) if themes else np.zeros(0, int)
        periods = self.timeline.index[reviews]
        return np.bincount(periods[periods >= 0], minlength=len(self.timeline.names)).tolist()

    def table(self) -> Iterator[list[Any]]:
        """The tree: a header, then a row for each node; with groups, for each node and group."""
        heads = ["column", "group"][2 - min(len(self.groupings), 2) :]
        yield ["path", *heads, "reviews", *self.labels]
        nodes = list(self.root.walk())
        splits = [self.counts_by(nodes, grouping) for grouping in self.groupings]
        for node, *by_grouping in zip(nodes, *splits, strict=True):
            rows = [
                ([grouping.column, grouping.names[group]][-len(heads) :], counts)
                for grouping, groups in zip(self.groupings, by_grouping, strict=True)
                for group, counts in groups.items()
            ]
            path = " > ".join((self.root.name, *node.path))
            for cells, counts in rows or [([""] * len(heads), node.counts)]:
                yield [path, *cells, counts.total(), *(counts[label] for label in self.labels)]

    def to_dict(self) -> dict[str, Any]:
        """The report's JSON."""
        return {k: list(v) if isinstance(v, Iterator) else v for k, v in self._parts().items()}

    def write_json(self, file: TextIO) -> None:
        """Write the JSON without holding it whole, with a line for each theme and thing."""
        encode = json.JSONEncoder(ensure_ascii=False).encode
        for number, (key, part) in enumerate(self._parts().items()):
            file.write(f"{',' if number else '{'}\n {encode(key)}: ")
            if isinstance(part, Iterator):
                file.write("[")
                file.writelines(f"{',' * bool(n)}\n  {encode(row)}" for n, row in enumerate(part))
                file.write("]")
            else:
                file.write(encode(part))
        file.write("\n}\n")

    def _parts(self) -> dict[str, Any]:
        """The JSON, with its long lists as iterators."""
        timeline = self.timeline and {
            "period": self.timeline.period,
            "periods": self.timeline.names,
            "reviews": self.timeline.sizes.tolist(),
            "complaints": self.trend(self.complaints),
        }
        return {
            "reviews": self.reviews,
            "not_analysed": self.not_analysed,
            "failed": self.failed,
            "skipped_languages": dict(self.skipped.most_common()),
            "where": self.where,
            "rating_column": self.ratings and self.ratings.column,
            "date_column": self.timeline and self.timeline.column,
            "notes": self.notes,
            "item": self.root.name,
            "complaints": (_theme(t, "negative") | _findings(t) for t in self.complaints),
            "praise": (_theme(theme, "positive") for theme in self.praise),
            "topics": ({"topic": t.topic} | self._counts(t) | _findings(t) for t in self.topics),
            "costliest": (_identity(theme) | _findings(theme) for theme in self.costliest),
            "hotspots": (_hotspot(spot) | _identity(spot.theme) for spot in self.hotspots),
            "topic_hotspots": [_hotspot(s) | {"topic": s.theme.topic} for s in self.topic_hotspots],
            "things": (
                {"thing": thing.name} | self._counts(thing)
                for thing in self.things
                if is_named_part(thing) and thing.reviews
            ),
            "timeline": timeline,
        }

    def _counts(self, subject: Subject) -> dict[str, int]:
        counts = subject.counts
        return {label: counts[label] for label in reversed(self.labels)}


def members_of(subjects: Sequence[Subject], sentiment: str) -> sparse.csr_array:
    """A row for each subject, all of one kind, with a 1 for each review that judges it so."""
    return subjects[0].tallies.members(np.array([s.index for s in subjects]), sentiment)


def by_cost(themes: Sequence[Theme]) -> list[Theme]:
    totals = [(t.cost.total, t) for t in themes if t.cost and t.cost.significant]
    return [theme for _, theme in sorted(totals, key=lambda pair: -pair[0])]


def _identity(theme: Theme) -> dict[str, Any]:
    return {"thing": theme.thing, "topic": theme.topic, "name": theme.name}


def _theme(theme: Theme, sentiment: str) -> dict[str, Any]:
    phrases = [phrase._asdict() for phrase in theme.phrases(sentiment, PHRASES_IN_JSON)]
    return _identity(theme) | {"reviews": theme.counts[sentiment], "phrases": phrases}


def _findings(theme: Theme) -> dict[str, Any]:
    cost, rise = theme.cost, theme.rise
    found: dict[str, Any] = {"stars_lost": cost and round(cost.stars, 3), "rising": bool(rise)}
    if cost:
        found["stars_lost_interval"] = [round(cost.low, 3), round(cost.high, 3)]
        found["stars_lost_in_all"] = round(cost.total, 1)
    if rise:
        shares = {"recent": rise.recent._asdict(), "before": rise.before._asdict()}
        found["rise"] = {"since": rise.since, **shares}
    return found


def _hotspot(spot: Hotspot) -> dict[str, Any]:
    where = {"column": spot.column, "group": spot.group}
    return where | spot.inside._asdict() | {"elsewhere": spot.elsewhere._asdict()}
