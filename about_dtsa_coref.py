"""What a record says about things that the caller names."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import regex

from .records_dtsa_coref import Opinion, Record, score_of

# A letter of a script that puts spaces between its words.
_LETTER = r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"


def check_names(names: object) -> list[str]:
    """The names that `about=` was given: one string, or several."""
    listed = [names] if isinstance(names, str) else names
    if not isinstance(listed, Sequence) or not all(isinstance(name, str) for name in listed):
        raise TypeError(f'about is {names!r}; give a list of names, such as ["battery"].')
    if not all(name.strip() for name in listed):
        raise ValueError(f"about is {names!r}; a name must not be blank.")
    return list(listed)


@lru_cache(1024)
def _spellings(name: str) -> regex.Pattern:
    """The name in any letter case, singular or plural, with or without spaces and hyphens."""
    letters = regex.sub(r"[\s-]", "", name) or name
    stem = regex.sub(r"(?i)(?<=\w\w)(?:ies|y|(?<=s|x|[cs]h)es|(?<!s)s)$", "", letters)
    endings = {"y": "(?:y|ys|ies?)", "ies": "(?:y|ys|ies?)", "es": "(?:e?s|e)?"}
    ending = endings.get(letters[len(stem) :].lower(), "(?:e?s)?")
    body = r"[\s-]?".join(map(regex.escape, stem))
    edge = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"
    return regex.compile(edge + body + ending + edge, regex.IGNORECASE | regex.VERSION1)


def find_about(record: Record, name: str, labels: Sequence[str]) -> dict[str, Any]:
    """The name's sentiment, score, mentions and opinions in one record.

    Its opinions are those on its entities, those whose words hold the name ("eats battery"), and
    those whose topic it is ("price"). They decide the sentiment where no such entity is judged.
    """
    pattern = _spellings(name)
    places = [match.span() for match in pattern.finditer(record["text"])]
    chosen = _entities_at(record, places)
    entities = [record["entities"][index] for index in sorted(chosen)]
    opinions: list[Opinion] = [
        opinion
        for opinion in record.get("opinions") or ()
        if opinion["entity"] in chosen
        or pattern.search(opinion["text"])
        or pattern.fullmatch(opinion.get("topic") or "")
    ]
    verdicts = [entity for entity in entities if entity["sentiment"]] or opinions
    best = max(verdicts, key=score_of, default={"sentiment": None})
    is_mixed = "mixed" in labels and len({verdict["sentiment"] for verdict in verdicts}) > 1
    return {
        "name": name,
        "sentiment": "mixed" if is_mixed else best["sentiment"],
        "score": best.get("score"),
        "mentions": sorted((m for e in entities for m in e["mentions"]), key=lambda m: m["start"]),
        "opinions": opinions,
    }


def _entities_at(record: Record, places: list[tuple[int, int]]) -> set[int]:
    """The entities with a mention that ends where the name does, or else with one that overlaps it.

    So "battery" finds "phone battery", and "battery life" only if the battery is no entity itself.
    """
    ends = {end for _, end in places}
    covered = {offset for start, end in places for offset in range(start, end)}
    mentions = [(i, m) for i, entity in enumerate(record["entities"]) for m in entity["mentions"]]
    return {i for i, m in mentions if m["end"] in ends} or {
        i for i, m in mentions if not covered.isdisjoint(range(m["start"], m["end"]))
    }
