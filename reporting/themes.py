"""Opinions gathered into themes, each a thing and a topic, and into topics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .columns import Codes
from .evidence import Evidence
from .own_themes import Rule, matches
from .places import Places
from .significance import Cost, Rise
from .tallies import Subject, Tallies

# On the item, these topics give no reason, and so make no theme.
NO_REASON = ("general", "loyalty")


class Phrase(NamedTuple):
    text: str
    reviews: int


class Theme(Subject):
    """A thing and a topic. `thing` is None for the reviewed item, and for a topic's total.

    `topic` is None where the records have none. A user's own theme has its name as its thing.
    `cost` and `rise` are those of its complaints.
    """

    __slots__ = ("cost", "is_own", "rise", "thing", "topic")

    def __init__(
        self, tallies: Tallies, index: int, name: str, thing: str | None, topic: str | None
    ) -> None:
        super().__init__(tallies, index, name)
        self.thing, self.topic, self.is_own = thing, topic, False
        self.cost: Cost | None = None
        self.rise: Rise | None = None

    def phrases(self, sentiment: str = "negative", count: int = 5) -> list[Phrase]:
        """The commonest words of the opinions, each with the number of reviews that use them."""
        rows, texts = self._rows(sentiment), self.tallies.evidence.phrases
        pairs = dict.fromkeys(zip(rows["phrase"].tolist(), rows["review"].tolist(), strict=True))
        codes = Counter(phrase for phrase, _ in pairs if phrase)
        uses = {texts[phrase]: reviews for phrase, reviews in codes.items()}
        ranked = sorted(uses, key=lambda text: (-uses[text], len(text.split()) > 4, text))
        return [Phrase(text, uses[text]) for text in ranked[:count]]


def gather(
    evidence: Evidence,
    places: Places,
    counted: np.ndarray,
    item: str,
    own: Mapping[str, Sequence[Rule]],
) -> tuple[list[Theme], list[Theme]]:
    """The themes, the user's own first, and the topics. Opinions of rivals are in neither.

    An opinion is in one theme at most: the first of the user's that it fits, or else its own.
    """
    opinions, topics = evidence.opinions, evidence.topics
    is_rival = np.array([places.is_rival(position) for position in range(len(places.paths))])
    free = counted[opinions["review"]] & ~is_rival[opinions["position"]]
    topic_of = np.where(free & (opinions["topic"] > 0), opinions["topic"], -1)
    totals = Tallies(evidence, opinions, topic_of, len(topics))

    theme_of = np.full(len(opinions), -1, np.intc)
    for index, rules in enumerate(own.values()):
        taken = free & np.any([matches(rule, evidence, places) for rule in rules], axis=0)
        theme_of[taken], free[taken] = index, False

    codes = Codes[str | None]({None: 0})
    thing_of = np.array([codes[thing] for thing in places.things], np.intc)[opinions["position"]]
    is_bare = np.array([topic in NO_REASON for topic in topics])[opinions["topic"]]
    free &= (thing_of > 0) | ~(is_bare | (opinions["phrase"] == 0))
    pair_of = thing_of[free].astype(np.int64) * len(topics) + opinions["topic"][free]
    pairs = np.unique(pair_of)
    theme_of[free] = len(own) + np.searchsorted(pairs, pair_of)
    tallies = Tallies(evidence, opinions, theme_of, len(own) + len(pairs))

    themes = [Theme(tallies, index, name, name.lower(), None) for index, name in enumerate(own)]
    for theme in themes:
        theme.is_own = True
    things = list(codes)
    for pair in pairs.tolist():
        thing, topic = things[pair // len(topics)], topics[pair % len(topics)]
        name = (thing or item) if topic is None else f"{thing or item}: {topic}"
        themes.append(Theme(tallies, len(themes), name, thing, topic))
    return themes, [
        Theme(totals, index, topic, None, topic)
        for index, topic in enumerate(topics)
        if topic and totals.counts[index].any()
    ]
