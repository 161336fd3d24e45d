"""A whole record's labels as a language model writes them.

It cannot count characters, so a span is its words and which occurrence of them it is.
"""

from collections import Counter
from typing import Any

from ..formats.paper_labels import Placer, Span, find_spans, strip_determiners
from ..records_dtsa_coref import (
    ROLES,
    SENTIMENTS,
    TOPICS,
    Entity,
    Opinion,
    Record,
    keep_sure,
    make_entity,
    make_opinion,
)
from ..validation import validate_record


def spell_labels(record: Record) -> dict[str, Any]:
    """What the record does not label is left out, and is not shown as absent."""

    def spell(span: dict[str, Any]) -> list[Any]:
        spans = find_spans(record["text"], span["text"])
        return [span["text"], 1 + sum(start < span["start"] for start, _ in spans)]

    labels = {
        "entities": [
            {
                "id": index,
                "mentions": list(map(spell, entity["mentions"])),
                "sentiment": entity["sentiment"],
                "parent": entity["parent"],
                **({"role": entity["role"]} if entity.get("role") else {}),
            }
            for index, entity in enumerate(record["entities"])
        ]
    }
    if record.get("opinions") is not None:
        labels["opinions"] = [
            {"words": spell(o), **{key: o.get(key) for key in ("entity", "sentiment", "topic")}}
            for o in record["opinions"]
        ]
    return labels


def read_labels(answer: Any, text: str, notes: Counter[str]) -> Record:
    """The fields to set on the record. An answer that cannot be used raises `ValueError`."""
    answer = answer if isinstance(answer, dict) else {"entities": answer}
    entities = _read_entities(_objects(answer.get("entities"), "entities"), text, notes)
    labels: Record = {"entities": list(entities.values())}
    if answer.get("opinions") is None:
        notes["replies without opinions, which stay unlabelled"] += 1
    else:
        items = _objects(answer["opinions"], "opinions")
        labels["opinions"] = _read_opinions(items, entities, text, notes)
    validate_record({"text": text, **labels}, "its tree", SENTIMENTS)
    return keep_sure(labels)


def _objects(items: Any, name: str) -> list[dict[str, Any]]:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"its {name} are not a list of objects")
    return items


def _label(item: dict[str, Any], key: str) -> str | None:
    return str(item[key]).strip().lower() if item.get(key) else None


def _find(pair: Any, text: str) -> tuple[str, Span | None]:
    """The words, and the occurrence that is asked for, or else the first."""
    words, occurrence = [*pair, 1, 1][:2] if isinstance(pair, list) else (pair, 1)
    found = find_spans(text, str(words))
    is_counted = isinstance(occurrence, int) and 0 < occurrence <= len(found)
    return str(words), found[occurrence - 1] if is_counted else next(iter(found), None)


def _place_mentions(listed: Any, placer: Placer, notes: Counter[str]) -> list[Span]:
    if not isinstance(listed, list):
        raise ValueError("its items are not entities with mentions")
    spans = []
    for pair in listed:
        words, span = _find(pair, placer.text)
        # A title, such as "The Glass Orchard", keeps its article.
        is_title = span and " " in words and all(w[0].isupper() for w in words.split()[:2])
        words = words if is_title else strip_determiners(words)
        if placed := placer.place(words, span[0] if span else 0):
            spans.append((placed["start"], placed["end"]))
        else:
            notes["mentions dropped: not in the text"] += 1
    return spans


def _read_entities(
    items: list[dict[str, Any]], text: str, notes: Counter[str]
) -> dict[str, Entity]:
    """By their ids in the answer."""
    placer = Placer(text)
    entities: dict[str, Entity] = {}
    parents, roles = {}, {}
    for number, item in enumerate(items):
        key = str(item.get("id", number))
        if key in parents:
            raise ValueError("two of its entities have one id")
        parents[key], roles[key] = str(item.get("parent")), _label(item, "role")
        if spans := _place_mentions(item.get("mentions"), placer, notes):
            entities[key] = make_entity(text, spans, _label(item, "sentiment"), None)
        else:
            notes["entities dropped: not in the text"] += 1
    if items and not entities:
        raise ValueError("none of its entities is in the review")
    index_of = {key: index for index, key in enumerate(entities)}
    for key, entity in entities.items():
        # The children of a dropped entity go to its own parent.
        parent = parents[key]
        for _ in parents:
            parent = parent if parent in index_of else parents.get(parent, "None")
        entity["parent"] = index_of.get(parent)
        if roles[key] in ROLES and entity["parent"] is None:
            entity["role"] = roles[key]
        elif roles[key]:
            notes["roles dropped: unknown, or below the top level"] += 1
    return entities


def _read_opinions(
    items: list[dict[str, Any]], entities: dict[str, Entity], text: str, notes: Counter[str]
) -> list[Opinion]:
    index_of: dict[str, int | None] = {key: index for index, key in enumerate(entities)}
    # An opinion on the reviewed item belongs to its entity, if it has one.
    index_of["None"] = next(
        (index_of[k] for k, e in entities.items() if e.get("role") == "item"), None
    )
    opinions: dict[tuple[Span, int | None], Opinion] = {}
    for item in items:
        span = _find(item["words"], text)[1] if item.get("words") else None
        key, sentiment, topic = (
            str(item.get("entity")),
            _label(item, "sentiment"),
            _label(item, "topic"),
        )
        if span is None:
            notes["opinions dropped: not in the text"] += 1
        elif key not in index_of or sentiment is None or sentiment not in SENTIMENTS:
            notes["opinions dropped: unknown entity or sentiment"] += 1
        elif (span, index_of[key]) in opinions:
            notes["repeated opinions, given once"] += 1
        else:
            notes["topics dropped: not in the guidelines"] += topic not in (None, *TOPICS)
            topic = topic if topic in TOPICS else None
            opinions[span, index_of[key]] = make_opinion(
                text, span, index_of[key], sentiment, topic
            )
    if items and not opinions:
        raise ValueError("none of its opinions can be used")
    return sorted(opinions.values(), key=lambda opinion: opinion["start"])
