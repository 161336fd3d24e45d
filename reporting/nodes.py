"""The tree of all that is judged, and each thing's total over the places where it stands."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from .columns import Codes
from .evidence import Evidence
from .names import UNNAMED
from .places import RIVALS, Names, Places
from .tallies import Subject, Tallies


class Node(Subject):
    """A thing that reviews judge. Each review counts once, as mixed if it judges both ways."""

    __slots__ = ("children", "path", "thing")

    def __init__(self, tallies: Tallies, index: int, name: str, path: Names) -> None:
        super().__init__(tallies, index, name)
        self.path = path
        self.children: Sequence[Node] = ()
        # In the tree, the node that holds this name's total.
        self.thing: Node | None = None

    @property
    def reviews(self) -> int:
        return sum(self.tallies.counts[self.index].tolist())

    @property
    def is_rival(self) -> bool:
        return self.path[:1] == (RIVALS,)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)


def weight(count: int, total: int) -> float:
    """How much `count` of `total` verdicts matter: their number times their share's lower bound.

    The bound is Wilson's, at 95%, so 2 of 2 weighs 0.7 and 180 of 200 weighs 153.
    """
    if not count:
        return 0.0
    z2 = 1.96**2
    spread = math.sqrt(z2 * (count * (total - count) / total + z2 / 4))
    return count * (count + z2 / 2 - spread) / (total + z2)


def grow(
    evidence: Evidence, places: Places, counted: np.ndarray, item: str
) -> tuple[Node, list[Node]]:
    """The tree's root, and the things, most judged first. A thing's path is its commonest."""
    verdicts = evidence.verdicts
    is_counted = counted[verdicts["review"]]
    paths = Codes[Names]({(): 0})
    node_at = np.zeros(len(places.paths), np.intc)
    for position in np.unique(verdicts["position"][is_counted]).tolist():
        path = places.paths[position]
        for depth in range(len(path) + 1):
            node_at[position] = paths[path[:depth]]
    node_of = np.where(is_counted, node_at[verdicts["position"]], -1)
    tallies = Tallies(evidence, verdicts, node_of, len(paths), one_verdict=True)
    nodes = [Node(tallies, i, path[-1] if path else item, path) for path, i in paths.items()]

    parents = np.array([paths[path[:-1]] if path else -1 for path in paths], np.intc)
    within = _reviews_within(node_of[is_counted], verdicts["review"][is_counted], nodes, parents)
    children: dict[int, list[Node]] = {}
    for node in nodes[1:]:
        children.setdefault(int(parents[node.index]), []).append(node)
    for parent, below in children.items():
        nodes[parent].children = sorted(below, key=lambda node: (-within[node.index], node.name))

    names = Codes[tuple[bool, Names]]()
    thing_at = np.array([names[node.is_rival, node.path[-1:]] for node in nodes], np.intc)
    thing_of = np.where(is_counted, thing_at[node_of], -1)
    totals = Tallies(evidence, verdicts, thing_of, len(names), one_verdict=True)
    things: dict[int, Node] = {}
    for index in np.argsort(-tallies.counts.sum(axis=1), kind="stable").tolist():
        node, thing = nodes[index], int(thing_at[index])
        if thing not in things:
            things[thing] = Node(totals, thing, node.name, node.path)
        node.thing = things[thing]
    return nodes[0], sorted(things.values(), key=lambda thing: (-thing.reviews, thing.name))


def is_named_part(thing: Node) -> bool:
    return bool(thing.path) and not thing.is_rival and thing.name != UNNAMED


def _reviews_within(
    node: np.ndarray, review: np.ndarray, nodes: list[Node], parents: np.ndarray
) -> list[int]:
    """For each node below the root, the reviews that judge it or anything below it."""
    depths = np.array([len(each.path) for each in nodes], np.intc)
    within, node = np.zeros(len(nodes), int), node.copy()
    for depth in range(depths.max(), 0, -1):
        here = depths[node] == depth
        pairs = np.unique((node[here].astype(np.int64) << 32) | review[here])
        within += np.bincount(pairs >> 32, minlength=len(nodes))
        node[here] = parents[node[here]]
    return within.tolist()
