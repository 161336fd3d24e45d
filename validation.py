"""Checks a record against the format, and names the field at fault."""

from collections.abc import Mapping, Sequence
from typing import Any

from .records_dtsa_coref import LAYERS, ROLES, Record, check_text, score_of

# With dict first, the slower check of an abstract class is seldom reached.
_OBJECT = (dict, Mapping)


class RecordError(ValueError):
    """A record breaks the format. The message names the record and the field."""


def validate_record(
    record: object,
    where: str = "record",
    labels: Sequence[str] | None = None,
    need_mentions: bool = True,
    topics: Sequence[str] | None = None,
) -> Record:
    """Check offsets, parents, cycles and labels, and return the record.

    `where` names it in errors. Any string is a sentiment unless `labels` is given, and a topic
    unless `topics` is.
    """
    if not isinstance(record, dict):
        raise RecordError(f"{where}: expected an object with text and entities.")
    if record.get("id") is not None:
        where = f"{where} (id {record['id']})"
    try:
        _check_record(record, labels, need_mentions)
        _check_opinions(record, labels, topics)
    except RecordError as fault:
        raise RecordError(f"{where}: {fault}.") from None
    return record


def _is_integer(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _check_record(record: Record, labels: Sequence[str] | None, need_mentions: bool) -> None:
    try:
        text = check_text(record.get("text"))
    except (TypeError, ValueError) as fault:
        raise RecordError(f"text {fault}") from None
    unlabelled = record.get("unlabelled") or []
    if not isinstance(unlabelled, list) or any(layer not in LAYERS for layer in unlabelled):
        raise RecordError(f"unlabelled is {unlabelled!r}; it must be a list drawn from {LAYERS}")
    if not isinstance(record.get("meta") or {}, dict):
        raise RecordError("meta must be an object")
    language = record.get("language")
    if language is not None and not isinstance(language, str):
        raise RecordError(f"language is {language!r}; it must be an ISO 639-1 code, such as 'en'")
    entities = record.get("entities")
    if not isinstance(entities, list):
        raise RecordError("entities must be a list (an empty one if nothing is judged)")
    for index, entity in enumerate(entities):
        field = f"entities[{index}]"
        if not isinstance(entity, _OBJECT):
            raise RecordError(f"{field} must be an object")
        _check_entity(entity, field, len(entities), labels)
        mentions = entity.get("mentions")
        if not isinstance(mentions, list) or (need_mentions and not mentions):
            raise RecordError(f"{field}.mentions must list the words that refer to it")
        for number, mention in enumerate(mentions):
            _check_span(mention, f"{field}.mentions[{number}]", text)
        if mentions and all(mention["text"] != entity["name"] for mention in mentions):
            raise RecordError(
                f"{field}.name {entity['name']!r} is the text of none of its mentions"
            )
    _check_acyclic([entity.get("parent") for entity in entities])


def _check_entity(
    entity: Mapping[str, Any], field: str, count: int, labels: Sequence[str] | None
) -> None:
    if not isinstance(entity.get("name"), str) or not entity["name"].strip():
        raise RecordError(f"{field}.name must be a string that is not blank")
    for key in ("sentiment", "parent"):
        if key not in entity:
            raise RecordError(f"{field}.{key} is missing; write null if it has none")
    _check_label(entity["sentiment"], f"{field}.sentiment", labels)
    _check_score(entity, field)
    _check_index(entity["parent"], f"{field}.parent", count)
    _check_label(entity.get("role"), f"{field}.role", ROLES)
    if entity.get("role") is not None and entity["parent"] is not None:
        raise RecordError(f"{field} has a parent, so its role must be null")


def _check_opinions(
    record: Record, labels: Sequence[str] | None, topics: Sequence[str] | None
) -> None:
    opinions = record.get("opinions")
    if opinions is not None and not isinstance(opinions, list):
        raise RecordError("opinions must be a list, or null if they are not labelled")
    for index, opinion in enumerate(opinions or ()):
        field = f"opinions[{index}]"
        _check_span(opinion, field, record["text"])
        if "entity" not in opinion:
            raise RecordError(f"{field}.entity is missing; write null for an unmentioned item")
        _check_index(opinion["entity"], f"{field}.entity", len(record["entities"]))
        if opinion.get("sentiment") is None:
            raise RecordError(f"{field}.sentiment is missing; every opinion has one")
        _check_label(opinion["sentiment"], f"{field}.sentiment", labels)
        _check_label(opinion.get("topic"), f"{field}.topic", topics)
        _check_score(opinion, field)


def _check_label(label: object, field: str, known: Sequence[str] | None) -> None:
    if label is not None and not (isinstance(label, str) and label):
        raise RecordError(f"{field} is {label!r}; it must be a label or null")
    if label is not None and known is not None and label not in known:
        raise RecordError(f"{field} is {label!r}; the labels are {', '.join(known)}")


def _check_score(judged: Mapping[str, Any], field: str) -> None:
    if not (isinstance(score := score_of(judged), int | float) and 0 <= score <= 1):
        raise RecordError(f"{field}.score is {score!r}; it must be from 0 to 1")


def _check_index(index: Any, field: str, count: int) -> None:
    if index is not None and not (_is_integer(index) and 0 <= index < count):
        allowed = f"null or from 0 to {count - 1}" if count else "null, as there is no entity"
        raise RecordError(f"{field} is {index!r}; it must be {allowed}")


def _check_span(span: object, field: str, text: str) -> None:
    if not isinstance(span, _OBJECT):
        raise RecordError(f"{field} must be an object with start, end and text")
    start, end = span.get("start", ""), span.get("end", "")
    if not (_is_integer(start) and _is_integer(end) and 0 <= start < end <= len(text)):
        raise RecordError(
            f"{field} has offsets {start!r} to {end!r}, "
            f"which are no span of a text of {len(text)} characters"
        )
    if span.get("text") != text[start:end]:
        raise RecordError(
            f"{field}.text is {span.get('text')!r}, but its offsets hold {text[start:end]!r}"
        )


def _check_acyclic(parents: Sequence[int | None]) -> None:
    reached_from: dict[int, int] = {}
    for origin in range(len(parents)):
        node: int | None = origin
        while node is not None and node not in reached_from:
            reached_from[node] = origin
            node = parents[node]
        if node is not None and reached_from[node] == origin:
            raise RecordError(f"entities[{node}].parent makes the entity its own ancestor")
