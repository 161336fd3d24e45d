"""Which names, across many reviews, are the same thing, and which are the reviewed item."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..records_dtsa_coref import PRONOUNS

Names = tuple[str, ...]
Synonyms = Mapping[str, Sequence[str]]

# Keys of the synonyms that overrule which names are the reviewed item.
ITEM, NOT_ITEM = "item", "not item"
UNNAMED = "(unnamed)"


def fold(name: str) -> str:
    return " ".join(name.casefold().split())


def read_synonyms(path: str) -> Synonyms:
    """A JSON object from each name to the list of names that mean the same."""
    try:
        synonyms = json.loads(Path(path).read_bytes())
    except ValueError as fault:
        raise ValueError(f"{path} is not valid JSON: {fault}.") from None
    if not isinstance(synonyms, dict) or not all(
        isinstance(names, list) and all(isinstance(name, str) for name in names)
        for names in synonyms.values()
    ):
        raise ValueError(f'{path} must look like {{"wifi": ["wi-fi", "internet"]}}.')
    return synonyms


class NameMerger:
    """Maps each path of folded names to its place below the one reviewed item."""

    def __init__(self, paths: Counter[Names], synonyms: Synonyms) -> None:
        """`paths` counts the entities at each path, judged or not."""
        uses: Counter[str] = Counter()
        for path, count in paths.items():
            uses[path[-1]] += count
        given = {fold(key): [fold(name) for name in names] for key, names in synonyms.items()}
        self._keys = _singulars({*uses, *given, *(n for names in given.values() for n in names)})
        forced, barred = given.pop(ITEM, []), given.pop(NOT_ITEM, [])
        chosen = {self._keys[name]: key for key, names in given.items() for name in (key, *names)}
        spellings = defaultdict(list)
        for name in sorted(self._keys, key=lambda name: (-uses[name], name)):
            spellings[self._keys[name]].append(name)
        # Each group goes by the user's name for it, or else by its commonest spelling.
        self.label = {
            name: UNNAMED if name in PRONOUNS else chosen.get(key, spellings[key][0])
            for name, key in self._keys.items()
        }

        top, parent, child = Counter[str](), Counter[str](), Counter[str]()
        for path, count in paths.items():
            (top if len(path) == 1 else child)[self.label[path[-1]]] += count
            if len(path) == 2:
                parent[self.label[path[0]]] += count
        # Terse reviews ("Great location") put a part at the top too, but seldom with children.
        items = {
            name
            for name in top
            if top[name] > child[name]
            and (parent[name] >= child[name] or top[name] >= 4 * child[name])
        }
        items |= {self.label[name] for name in forced}
        self._items = items - {self.label[name] for name in barred} - {UNNAMED}
        self.item_names = sorted(self._items, key=lambda name: (-top[name], name))

    def place(self, path: Names) -> Names:
        """The labels below the item; empty for the item itself."""
        below: list[str] = []
        for depth, name in enumerate(path):
            label = self.label[name]
            is_item = label in self._items or (depth == 0 and label == UNNAMED)
            if not (is_item and not below) and below[-1:] != [label]:
                below.append(label)
        return tuple(below)


def _singulars(names: set[str]) -> dict[str, str]:
    """Each name's singular, where that is among the names too: "glass" is no plural of "glas"."""
    import inflect

    engine = inflect.engine()
    singulars = {}
    for name in names:
        start, space, last = name.rpartition(" ")
        is_word = last.isalpha() and name not in PRONOUNS and not last.endswith("ss")
        singular = start + space + ((is_word and engine.singular_noun(last)) or last)  # type: ignore[arg-type]
        singulars[name] = singular if singular in names and singular not in PRONOUNS else name
    return singulars
