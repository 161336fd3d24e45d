"""Themes that users define from names, topics and phrases."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..records_dtsa_coref import TOPICS
from .evidence import Evidence
from .names import ITEM, Name, fold, is_word_list, read_json
from .places import THE_ITEM, Places

Rule = Mapping[str, Sequence[str]]
OwnThemes = Mapping[str, Rule | Sequence[Rule]]

_KEYS = ("names", "topics", "phrases")
_EXAMPLE = '{"Sleep": {"names": ["bed", "pillow"], "topics": ["comfort"], "phrases": ["hard"]}}'


def read_themes(path: str | Path) -> OwnThemes:
    """A JSON object from each theme's name to a rule, or to a list of rules."""
    themes = read_json(path)
    rules_of(themes, str(path))
    return themes


def rules_of(themes: Any, source: str = "themes") -> dict[str, list[Rule]]:
    if not isinstance(themes, Mapping):
        raise ValueError(f"{source} must look like {_EXAMPLE}.")
    rules = {name: r if isinstance(r, list) and r else [r] for name, r in themes.items()}
    for name, listed in rules.items():
        if not name.strip() or not all(map(_is_rule, listed)):
            raise ValueError(
                f'In {source}, the theme "{name}" must have a name and lists of words under one or '
                f"more of {', '.join(_KEYS)}, like {_EXAMPLE}."
            )
    return rules


def _is_rule(rule: Any) -> bool:
    return (
        isinstance(rule, Mapping)
        and bool(rule)
        and all(k in _KEYS and is_word_list(v) and v and all(map(fold, v)) for k, v in rule.items())
    )


def matches(rule: Rule, evidence: Evidence, places: Places) -> np.ndarray:
    """Whether each opinion fits one of the words under every key of the rule."""
    opinions = evidence.opinions
    fits = np.ones(len(opinions), bool)
    if "names" in rule:
        names = set(map(fold, rule["names"]))
        wanted: set[str | None] = {places.merger.label(Name(name)) for name in names}
        wanted |= {None} if names & {ITEM, THE_ITEM} else set()
        fits &= np.array([thing in wanted for thing in places.things])[opinions["position"]]
    if "topics" in rule:
        topics, used = set(map(fold, rule["topics"])), [fold(t or "") for t in evidence.topics]
        if unknown := topics - {*TOPICS, *used}:
            known = ", ".join(dict.fromkeys([*used[1:], *TOPICS]))
            raise ValueError(f'"{min(unknown)}" is no topic. The topics are: {known}.')
        fits &= np.array([topic in topics for topic in used])[opinions["topic"]]
    if "phrases" in rule:
        # Whole words, in the scripts that put spaces between them.
        letter = "[0-9a-z\u00df-\u024f\u0370-\u052f]"
        choices = "|".join(re.escape(fold(phrase)) for phrase in rule["phrases"])
        search = re.compile(f"(?<!{letter})(?:{choices})(?!{letter})").search
        fits &= np.array([bool(search(p)) for p in evidence.phrases])[opinions["phrase"]]
    return fits
