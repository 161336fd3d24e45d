"""Where each entity stands in the one tree: as the reviewed item, below it, or among its rivals."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .names import UNNAMED, Name, NameMerger, Synonyms

Names = tuple[str, ...]

THE_ITEM, RIVALS = "the item", "(rivals)"
# Without roles, a name is the item if this share of its top-level uses show a sign of it.
SIGN_SHARE = 1 / 4
# The item goes by a name only if that is this share of its names, in that share of the reviews.
COVERING_SHARE, NAMING_SHARE = 0.9, 0.5
# A file is of short answers if its top-level things are parts this many times as often as items.
PARTS_PER_ITEM = 3


class Position(NamedTuple):
    """What entities of many reviews have in common. `parent` indexes an earlier position.

    `sign` tells that a top-level entity without a role looks like the item in its review.
    """

    parent: int | None
    name: str
    english: bool
    role: str | None
    sign: bool


class Places:
    """For each position, its `path` of labels below the item and its `thing`.

    The thing is the last label that is no pronoun, and None for the item.
    """

    def __init__(
        self, positions: Sequence[Position], uses: Sequence[int], synonyms: Synonyms
    ) -> None:
        spellings: Counter[Name] = Counter()
        for position, count in zip(positions, uses, strict=True):
            spellings[Name(position.name, position.english)] += count
        self.merger = NameMerger(spellings, synonyms)
        labels = [self.merger.label(Name(p.name, p.english)) for p in positions]
        likely = _likely_items(positions, labels, uses) | {UNNAMED}
        lone = _lone_items(positions, labels, uses)

        self.paths: list[Names] = []
        self.things: list[str | None] = []
        self._item_labels: list[str | None] = []
        for position, label in zip(positions, labels, strict=True):
            above = () if position.parent is None else self.paths[position.parent]
            thing = None if position.parent is None else self.things[position.parent]
            if above or label in self.merger.barred:
                is_item = False
            elif position.parent is not None:
                # "It" and then "the hotel" below it, in records that cannot say otherwise.
                is_repeat = label in likely and positions[position.parent].role is None
                is_item = label in self.merger.forced or (is_repeat and label != UNNAMED)
            else:
                by_role = position.role == "item" if position.role else label in likely
                is_item = (by_role and label not in lone) or label in self.merger.forced
            if position.role == "other" and not is_item:
                above = (RIVALS,)
            is_new = not is_item and above[-1:] != (label,)
            self.paths.append((*above, label) if is_new else above)
            self.things.append(label if is_new and label != UNNAMED else thing)
            self._item_labels.append(label if is_item and label != UNNAMED else None)

    def is_rival(self, position: int) -> bool:
        return self.paths[position][:1] == (RIVALS,)

    def name_item(self, uses: Sequence[int], reviews: int) -> tuple[str, list[str]]:
        """What to call the item, and all the names that stand for it, commonest first."""
        names: Counter[str] = Counter()
        for label, count in zip(self._item_labels, uses, strict=True):
            if label and count:
                names[label] += count
        ranked = sorted(names, key=lambda name: (-names[name], name))
        needed = max(COVERING_SHARE * names.total(), NAMING_SHARE * reviews)
        covers = ranked and names[ranked[0]] >= needed
        return (ranked[0] if covers else THE_ITEM), ranked


def _likely_items(
    positions: Sequence[Position], labels: Sequence[str], uses: Sequence[int]
) -> set[str]:
    """The names that are mostly top-level, and often show a sign of being the item."""
    top, below, signs = Counter[str](), Counter[str](), Counter[str]()
    for position, label, count in zip(positions, labels, uses, strict=True):
        (top if position.parent is None else below)[label] += count
        signs[label] += count * (position.sign or position.role == "item")
    return {
        name for name in top if top[name] > below[name] and signs[name] >= SIGN_SHARE * top[name]
    }


def _lone_items(
    positions: Sequence[Position], labels: Sequence[str], uses: Sequence[int]
) -> set[str]:
    """In a file of short answers, the names with the role of item that never have a part.

    Read alone, "Good coffee." may be a review of coffee. Among such answers, it is one more part.
    """
    roles = Counter[str | None]()
    for position, count in zip(positions, uses, strict=True):
        roles[position.role] += count
    if roles["part"] < PARTS_PER_ITEM * roles["item"]:
        return set()
    items = {label for p, label in zip(positions, labels, strict=True) if p.role == "item"}
    return items - {labels[p.parent] for p in positions if p.parent is not None} - {UNNAMED}
