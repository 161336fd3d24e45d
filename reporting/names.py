"""Which spellings, across many reviews, are the same name."""

import json
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple
from unicodedata import normalize

from ..records_dtsa_coref import OTHER_PRONOUNS, PRONOUNS

Synonyms = Mapping[str, Sequence[str]]

# Keys of the synonyms that overrule which names are the reviewed item.
ITEM, NOT_ITEM = "item", "not item"
UNNAMED = "(unnamed)"
_JOINTS = re.compile(r"(?<!\d)[\s_/'.\u2010-\u2015-]|[\s_/'.\u2010-\u2015-](?!\d)")
# `inflect` is slow, and takes "glass" for a plural.
_MAY_BE_PLURAL = re.compile(r"(.[^s]s|men|children|people|feet|teeth|geese|[lm]ice)$")
_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")


class Name(NamedTuple):
    """A folded name. `english` tells whether its review is English, or of no known language."""

    text: str
    english: bool = True


def fold(words: str) -> str:
    """Words in lower case, with single spaces and plain apostrophes."""
    return " ".join(words.lower().replace("\u2019", "'").split())


def read_json(path: str | Path) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as fault:
        raise ValueError(f"{path} is not valid JSON: {fault}.") from None


def is_word_list(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(word, str) for word in value)


def read_synonyms(path: str | Path) -> Synonyms:
    """A JSON object from each name to the list of names that mean the same."""
    synonyms = read_json(path)
    if not isinstance(synonyms, dict) or not all(map(is_word_list, synonyms.values())):
        raise ValueError(f'{path} must look like {{"wifi": ["wi-fi", "internet"]}}.')
    return synonyms


class NameMerger:
    """Gives each name its label: the user's word for it, or else its commonest spelling."""

    def __init__(self, uses: Counter[Name], synonyms: Synonyms) -> None:
        import inflect

        self._singular_noun = cache(inflect.engine().singular_noun)
        given = {fold(key): [fold(name) for name in names] for key, names in synonyms.items()}
        self._known = {_squeeze(name.text) for name in uses if name.english}
        self._known.update(_squeeze(n) for key, names in given.items() for n in (key, *names))
        forced, barred = given.pop(ITEM, []), given.pop(NOT_ITEM, [])

        self._labels: dict[str, str] = {}
        keys = {name: self._key(name) for name in uses}
        for name in sorted(uses, key=lambda name: (-uses[name], name)):
            self._labels.setdefault(keys[name], name.text)
        for label, names in given.items():
            for text in (label, *names):
                self._labels[self._key(Name(text))] = self._labels[_squeeze(text)] = label
        self._labels[UNNAMED] = UNNAMED
        self.forced = {self.label(Name(text)) for text in forced}
        self.barred = {self.label(Name(text)) for text in barred}
        # The other spellings of each label that has some.
        self.aliases: dict[str, list[str]] = {}
        for name, key in keys.items():
            if self._labels[key] not in (name.text, UNNAMED):
                self.aliases.setdefault(self._labels[key], []).append(name.text)

    def label(self, name: Name) -> str:
        return self._labels.get(self._key(name), name.text)

    def _key(self, name: Name) -> str:
        """An English plural takes its singular's key, if that is a name too: "bus" stays."""
        if name.text in (PRONOUNS if name.english else OTHER_PRONOUNS):
            return UNNAMED
        start = name.text.rstrip(ascii_lowercase)
        last = name.text[len(start) :]
        if name.english and _MAY_BE_PLURAL.search(last):
            singular = _squeeze(start + (self._singular_noun(last) or last))
            if singular in self._known and singular not in PRONOUNS:
                return singular
        return _squeeze(name.text)


def _squeeze(text: str) -> str:
    """What "wi-fi" shares with "wifi", "décor" with "decor", and "colour" with "color"."""
    plain = text if text.isascii() else _ACCENTS.sub("", normalize("NFKD", text.casefold()))
    joined = _JOINTS.sub("", plain) or text
    return sys.intern(joined[:2] + joined[2:].replace("our", "or"))
