"""Records as the rows of a table: one for each target, and for each other thing with opinions."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..records_dtsa_coref import Opinion, Record, lineage, naming_mention
from .sentences import sentence_around

COLUMNS = (
    "id", "path", "sentiment", "score", "sentence", "text", "domain", "error",
    "language", "skipped", "thing_name", "thing_role",
    "opinion_words", "opinion_topics", "opinion_sentiments",
)  # fmt: skip
_OF_THE_REVIEW = ("id", "domain", "error", "language", "skipped")
# Texts and sentences above this length are not repeated for each of their targets.
LONG_TEXT = 5000


def target_rows(records: Callable[[], Iterable[Record]]) -> Iterator[list[Any]]:
    """A header, then each review's rows; a review in which nothing is judged still has one."""
    own: dict[str, None] = {}
    asked: dict[str, None] = {}
    for record in records():
        own.update(dict.fromkeys(record.get("meta") or ()))
        asked.update(dict.fromkeys(_answers(record)))
    header = [*COLUMNS, *(f"about.{name}" for name in asked)]
    taken = {column.casefold() for column in header}
    for name in own:
        while name.casefold() in taken:
            name = f"meta.{name}"
        header.append(name)
        taken.add(name.casefold())
    yield header
    for record in records():
        values = [*map(_answers(record).get, asked), *map((record.get("meta") or {}).get, own)]
        values = list(map(_cell, values))
        shared = {key: _cell(record.get(key)) for key in _OF_THE_REVIEW}
        for number, row in enumerate(list(_describe_things(record)) or [{}]):
            is_shown = number == 0 or len(record["text"]) <= LONG_TEXT
            row.update(shared, text=record["text"] if is_shown else None)
            yield [*map(row.get, COLUMNS), *values]


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _answers(record: Record) -> dict[str, str | None]:
    """The sentiment on each thing that `predict --about` asked for."""
    about = record.get("about")
    answers = about if isinstance(about, list) else ()
    return {a["name"]: a.get("sentiment") for a in answers if isinstance(a, dict) and "name" in a}


def _describe_things(record: Record) -> Iterator[dict[str, Any]]:
    """Only a target has a path, a sentiment, a score and a sentence."""
    entities = record["entities"]
    opinions: dict[int | None, list[Opinion]] = defaultdict(list)
    for opinion in record.get("opinions") or ():
        opinions[opinion["entity"]].append(opinion)
    for index, entity in enumerate(entities):
        row = {"thing_name": entity["name"], "thing_role": entity.get("role")}
        if entity["sentiment"] is not None:
            row.update(
                path=" > ".join(entities[i]["name"] for i in lineage(entities, index)),
                sentiment=entity["sentiment"],
                score=entity.get("score"),
                sentence=_sentence(record["text"], naming_mention(entity)),
            )
        if entity["sentiment"] is not None or opinions[index]:
            yield row | _describe_opinions(opinions[index])
    if opinions[None]:
        yield {"thing_role": "item"} | _describe_opinions(opinions[None])


def _describe_opinions(opinions: list[Opinion]) -> dict[str, Any]:
    keys = {"opinion_words": "text", "opinion_topics": "topic", "opinion_sentiments": "sentiment"}
    return {
        column: " | ".join(opinion.get(key) or "" for opinion in opinions)
        for column, key in keys.items()
        if any(opinion.get(key) for opinion in opinions)
    }


def _sentence(text: str, mention: dict[str, Any] | None) -> str | None:
    if mention is None:
        return None
    start, end = sentence_around(text, mention["start"], mention["end"], reach=LONG_TEXT)
    if end - start > LONG_TEXT:
        start, end = sentence_around(text, mention["start"], mention["end"], reach=200)
    return text[start:end]
