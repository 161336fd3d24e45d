"""Many reviews as one summary."""

from collections import Counter
from collections.abc import Iterable, Sequence

from scipy import sparse

from ..records_dtsa_coref import SENTIMENTS, Record
from .evidence import FAILED, WITHOUT_OPINIONS, Evidence
from .facts import Facts, Ratings
from .names import Synonyms
from .nodes import grow
from .own_themes import OwnThemes, rules_of
from .places import Places
from .significance import FEWEST_REVIEWS, find_costs, find_excesses, find_rises
from .summary import Hotspot, Summary, members_of
from .themes import Theme, gather

# Time grows with the cube of the number of complaints that get a cost.
MOST_COSTS = 1000


def roll_up(
    records: Iterable[Record],
    *,
    group_by: str | Sequence[str] | None = None,
    period: str | None = None,
    synonyms: Synonyms | None = None,
    min_score: float = 0.0,
    where: str | Sequence[str] | None = None,
    themes: OwnThemes | None = None,
    date_column: str | None = None,
    date_order: str | None = None,
    rating_column: str | None = None,
) -> Summary:
    """Count the complaints and the praise of all records, which are read once.

    ```python
    summary = roll_up(analyze(reviews), where="rating<=2", group_by="product")
    for theme in summary.complaints[:5]:
        print(theme.name, theme.counts["negative"], theme.phrases())
    ```

    The options are the flags of `dtsa-coref report`. A column is a key of `meta`, or one of
    `id`, `domain`, `language` and `text`.
    """
    own = rules_of(themes or {})
    facts = Facts(_listed(where), _listed(group_by), date_column, rating_column, period, date_order)
    evidence = Evidence(records, facts.table, min_score)
    analysed = evidence.outcomes < FAILED
    passes = facts.select(analysed)
    counted = passes & analysed
    groupings, timeline, ratings = facts.groupings(), facts.timeline(), facts.ratings()

    # Names are merged over the whole file, so that they are the same under every condition.
    positions, (all_uses, counted_uses) = evidence.take_positions(analysed, counted)
    places = Places(positions, all_uses, synonyms or {})
    del positions
    item, item_names = places.name_item(counted_uses, int(counted.sum()))
    root, things = grow(evidence, places, counted, item)
    all_themes, topics = gather(evidence, places, counted, item, own)

    outcomes = Counter(evidence.outcomes[passes].tolist())
    skipped = {name: outcomes[i] for i, name in enumerate(evidence.skipped_languages, FAILED + 1)}
    others = sorted(set(evidence.sentiments) - set(SENTIMENTS))
    uses_usual = not others or any(
        (table["sentiment"] < len(SENTIMENTS)).any()
        for table in (evidence.verdicts, evidence.opinions)
    )
    summary = Summary(
        reviews=int(counted.sum()),
        failed=outcomes[FAILED],
        skipped=+Counter(skipped),
        where=_listed(where),
        labels=["positive", "mixed", "negative"] * uses_usual + others,
        root=root,
        things=things,
        item_names=item_names,
        aliases=places.merger.aliases,
        complaints=_commonest(all_themes, "negative"),
        praise=_commonest(all_themes, "positive"),
        topics=sorted(topics, key=lambda t: (-t.counts["negative"], -t.counts.total(), t.name)),
        groupings=groupings,
        timeline=timeline,
        ratings=ratings,
        notes=[],
    )
    summary.notes += [*_left_out(summary, len(passes), outcomes[WITHOUT_OPINIONS]), *facts.notes]
    summary.notes += [
        f'No opinion fits the theme "{t.name}".' for t in all_themes[: len(own)] if not t.counts
    ]
    if others:
        summary.notes.append(f"Neither complaints nor praise: the labels {', '.join(others)}.")
    _add_findings(summary)
    return summary


def _listed(value: str | Sequence[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _commonest(themes: list[Theme], sentiment: str) -> list[Theme]:
    if not themes:
        return []
    tallies = themes[0].tallies
    counts = tallies.counts[:, tallies.evidence.sentiments.index(sentiment)].tolist()
    return sorted((t for t in themes if counts[t.index]), key=lambda t: (-counts[t.index], t.name))


def _left_out(summary: Summary, rows: int, without_opinions: int) -> Iterable[str]:
    if summary.where:
        passing = summary.reviews + summary.not_analysed
        yield f"Rows where {' and '.join(summary.where)}: {passing:,} of {rows:,}."
    if summary.failed:
        yield f"Rows that hold an error, left out of every figure: {summary.failed:,}."
    if skipped := summary.skipped:
        languages = [f"{name} {count:,}" for name, count in skipped.most_common(6)]
        listed = ", ".join(languages) + (" and others" if len(skipped) > 6 else "")
        yield (
            f"Reviews in a language that the model does not read, left out of every figure: "
            f"{skipped.total():,} ({listed})."
        )
    if without_opinions:
        yield (
            f"Records without opinions, which give things but no topics or phrases: "
            f"{without_opinions:,}. Run predict again to get them."
        )


def _add_findings(summary: Summary) -> None:
    """Give themes and topics their costs and rises, and the summary its hot spots."""
    themes = [t for t in summary.complaints if t.counts["negative"] >= FEWEST_REVIEWS]
    topics = [t for t in summary.reasons if t.counts["negative"] >= FEWEST_REVIEWS]
    if summary.ratings:
        _add_costs(summary.complaints, min(len(themes), MOST_COSTS), summary.ratings)
        _add_costs(summary.reasons, len(topics), summary.ratings)
    if not (tested := themes + topics):
        return
    kinds = [members_of(kind, "negative") for kind in (themes, topics) if kind]
    members = sparse.vstack(kinds, format="csr")
    if summary.timeline:
        for theme, rise in zip(tested, find_rises(members, summary.timeline), strict=True):
            theme.rise = rise
    excesses = find_excesses(members, summary.groupings)
    for row, column, group, inside, rest in sorted(excesses, key=lambda e: -e.inside.reviews):
        spots = summary.hotspots if row < len(themes) else summary.topic_hotspots
        spots.append(Hotspot(tested[row], column, group, inside, rest))


def _add_costs(complaints: list[Theme], common: int, ratings: Ratings) -> None:
    """The `common` first get a cost. The rest are allowed for too, pooled by topic."""
    if not common or not ratings.reviews:
        return
    rare: dict[str | None, list[Theme]] = {}
    for theme in complaints[common:]:
        rare.setdefault(theme.topic, []).append(theme)
    pools = [members_of(pool, "negative").sum(axis=0)[None] > 0 for pool in rare.values()]
    rows = [members_of(complaints[:common], "negative"), *map(sparse.csr_array, pools)]
    costs = find_costs(sparse.vstack(rows, format="csr"), ratings.stars)
    for theme, cost in zip(complaints[:common], costs, strict=False):
        theme.cost = cost
