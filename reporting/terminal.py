"""The report in the terminal."""

from collections.abc import Iterator, Sequence

from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from .console import COLOURS, make_table, open_console, plain
from .facts import Grouping
from .nodes import Node
from .significance import Share
from .summary import Summary, by_cost, members_of
from .tallies import count_by
from .themes import Theme

SHOWN_ROWS, SHOWN_CHILDREN, SHOWN_GROUPS, CHART_WIDTH = 10, (12, 3), 20, 100
_BARS = "\u2581\u2582\u2583\u2584\u2585\u2586\u2587\u2588"


def describe_input(summary: Summary) -> list[str]:
    """The columns that were used, and whatever was left out."""
    used = [f'Ratings are from the column "{summary.ratings.column}".'] if summary.ratings else []
    if timeline := summary.timeline:
        used.append(f'Dates are from the column "{timeline.column}", by {timeline.period}.')
    return [plain(line).plain for line in used + summary.notes]


def print_summary(summary: Summary) -> None:
    """What is wrong, what it costs, when and where; then the praise and the tree."""
    console = open_console()
    more = f" ({summary.not_analysed:,} more were not analysed)" if summary.not_analysed else ""
    console.print(f"{summary.reviews:,} reviews{more}")
    for line in describe_input(summary):
        console.print(plain(line))
    for part in _parts(summary):
        if not isinstance(part, Table) or part.row_count:
            console.print(part)
    console.print(_grow(Tree(_describe(summary.root, summary)), summary.root, summary))


def _parts(summary: Summary) -> Iterator[Table | Text]:
    yield _themes("Complaints by topic", summary.reasons, "negative", summary)
    yield _themes("Complaints by theme", summary.complaints, "negative", summary)
    if summary.ratings:
        costs = [
            (
                theme.name,
                f"{c.total:,.0f}",
                f"{c.stars:.2f} ({c.low:.2f} to {c.high:.2f})",
                c.reviews,
            )
            for theme in (summary.costliest or by_cost(summary.reasons))[:SHOWN_ROWS]
            if (c := theme.cost)
        ]
        rated = f"reviews, of {summary.ratings.reviews:,} rated"
        yield make_table(("Stars lost", "in all", "in each review (95% interval)", rated), costs)
        if not costs:
            yield plain("No complaint clearly costs stars.")
    if summary.timeline:
        yield from _chart(summary, summary.timeline)
        rises = [
            (_name(theme, summary), rise.since, rise.recent, rise.before)
            for theme in summary.reasons + summary.complaints
            if (rise := theme.rise)
        ]
        header = ("Rising", "since", "reviews since", "reviews before")
        yield from _findings(header, rises, "No complaint is clearly rising.")
    if summary.groupings:
        spots = [
            (_name(spot.theme, summary), f"{spot.column} {spot.group}", spot.inside, spot.elsewhere)
            for spot in summary.hotspots + summary.topic_hotspots
        ]
        header = ("Hot spots", "group", "of its reviews", "of the others")
        yield from _findings(
            header, spots, "No group has clearly more than its share of a complaint."
        )
    for grouping in summary.groupings:
        yield from _groups(summary, grouping)
    yield _themes("Praise by theme", summary.praise, "positive", summary)


def _name(theme: Theme, summary: Summary) -> str:
    return f"all of {theme.name}" if theme in summary.topics else theme.name


def _themes(title: str, themes: list[Theme], sentiment: str, summary: Summary) -> Table:
    rows = [
        (
            theme.name,
            f"{theme.counts[sentiment]:,}",
            f"{theme.counts[sentiment] / summary.reviews:.1%}",
            ", ".join(f'"{text}" {reviews:,}' for text, reviews in theme.phrases(sentiment, 3)),
        )
        for theme in themes[:SHOWN_ROWS]
    ]
    phrases = "commonest phrases" if any(row[-1] for row in rows) else ""
    table = make_table((title, "reviews", f"of {summary.reviews:,}", phrases), rows)
    table.columns[-1].justify = "left"
    return table


def _findings(
    header: Sequence[str], rows: Sequence[Sequence[object]], otherwise: str
) -> Iterator[Table | Text]:
    yield make_table(header, rows[:SHOWN_GROUPS]) if rows else plain(otherwise)
    if len(rows) > SHOWN_GROUPS:
        yield plain(f"These are {SHOWN_GROUPS} of {len(rows):,}; the page and the JSON have all.")


def _chart(summary: Summary, timeline: Grouping) -> Iterator[Text]:
    counts = zip(summary.trend(summary.complaints), timeline.sizes.tolist(), strict=True)
    shares = [count / size if size >= timeline.enough else None for count, size in counts]
    highest = max(share or 0 for share in shares)
    few = ", and a dot has too few reviews" if None in shares else ""
    scale = f"a full bar is {highest:.0%}{few}"
    yield plain(f"Share of reviews with a complaint, by {timeline.period} ({scale})")
    bars = "".join("." if s is None else _BARS[round(7 * s / (highest or 1))] for s in shares)
    width = max(10, min(CHART_WIDTH, open_console().width - 24))
    for start in range(0, len(bars), width):
        names = timeline.names[start : start + width]
        yield plain(f"{names[0]} {bars[start : start + width]} {names[-1]}")


def _groups(summary: Summary, grouping: Grouping) -> Iterator[Table | Text]:
    """The largest groups, or the latest periods, each with its commonest complaints."""
    groups = list(range(len(grouping.names)))
    if not grouping.period:
        groups.sort(key=lambda group: grouping.sizes[group])
    shown = sorted(groups[-SHOWN_GROUPS:])
    rows = [[grouping.names[group], f"{grouping.sizes[group]:,}", "", ""] for group in shown]
    if summary.complaints:
        members = members_of(summary.complaints, "negative")
        counts = count_by(members, grouping)[:, shown].toarray()
        complains = members.sum(axis=0) > 0
        for row, group, column in zip(rows, shown, counts.T, strict=True):
            inside = grouping.index == group
            row[2] = str(Share(int(complains[inside].sum()), int(inside.sum())))
            top = [i for i in (-column).argsort(kind="stable")[:3] if column[i]]
            row[3] = ", ".join(f"{summary.complaints[i].name} {column[i]:,}" for i in top)
    table = make_table((grouping.column, "reviews", "with a complaint", "commonest"), rows)
    table.columns[-1].justify = "left"
    yield table
    if len(groups) > SHOWN_GROUPS:
        which = "latest" if grouping.period else "largest"
        yield plain(f"These are the {which} of {len(groups):,}; the CSV has all.")


def _describe(node: Node, summary: Summary) -> Text:
    counts = node.counts
    parts = [plain(f"  {counts[s]:,} {s}", COLOURS.get(s, "")) for s in summary.labels if counts[s]]
    if node.thing and node.thing.reviews > node.reviews:
        parts.append(plain(f"  ({node.thing.reviews:,} in all places)", "dim"))
    return Text.assemble(plain(node.name, "bold"), *parts)


def _grow(tree: Tree, node: Node, summary: Summary) -> Tree:
    shown = SHOWN_CHILDREN[len(node.path)] if len(node.path) < len(SHOWN_CHILDREN) else 0
    for child in node.children[:shown]:
        _grow(tree.add(_describe(child, summary)), child, summary)
    if shown and len(node.children) > shown:
        tree.add(plain(f"and {len(node.children) - shown:,} more", "dim"))
    return tree
