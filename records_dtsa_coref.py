"""The record: one shape for dataset rows, training input, predictions and metric input."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

Record = dict[str, Any]
Entity = dict[str, Any]

SENTIMENTS = ("positive", "negative", "mixed")
LAYERS = ("hierarchy", "coreference")
MAX_CHARACTERS = 100_000
CHUNK_REVIEWS, CHUNK_CHARACTERS = 1024, 500_000
PRONOUNS = frozenset(
    {"it", "its", "they", "them", "em", "he", "him", "she", "her", "this", "that", "these", "those"}
)


class RecordError(ValueError):
    """A record breaks the format. The message names the record and the field."""


def check_text(text: object) -> str:
    """Return `text` if it can be analysed, or raise with a clause that follows "the text"."""
    if not isinstance(text, str):
        found = "missing" if text is None else f"of type {type(text).__name__}"
        raise TypeError(f"is {found}; a review must be a string")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"has {len(text):,} characters, above the limit of {MAX_CHARACTERS:,}; "
            "split it into separate reviews"
        )
    return text


def in_chunks(reviews: Iterable[Record]) -> Iterator[list[Record]]:
    """Consecutive reviews in chunks of bounded size: the unit of sorting, resuming and sharding."""
    chunk: list[Record] = []
    characters = 0
    for review in reviews:
        chunk.append(review)
        characters += len(review["text"])
        if len(chunk) == CHUNK_REVIEWS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def naming_index(words: Sequence[str]) -> int:
    """Index of the first mention that is not a pronoun, or 0 if all are pronouns."""
    return next((i for i, word in enumerate(words) if word.lower() not in PRONOUNS), 0)


def make_entity(
    text: str, spans: Sequence[Sequence[int]], sentiment: str | None, parent: int | None
) -> Entity:
    """Build an entity from its mentions' offsets, named by the guidelines' rule."""
    ordered = sorted(map(tuple, spans))
    mentions = [{"start": a, "end": b, "text": text[a:b]} for a, b in ordered]
    words = [text[a:b] for a, b in ordered]
    name = words[naming_index(words)]
    return {"name": name, "sentiment": sentiment, "parent": parent, "mentions": mentions}


def naming_mention(entity: Entity) -> dict[str, Any] | None:
    """The first mention whose text is the entity's name."""
    return next((m for m in entity["mentions"] if m["text"] == entity["name"]), None)


def lineage(entities: Sequence[Entity], index: int) -> list[int]:
    """Indices from the top-level ancestor down to `index`."""
    chain = [index]
    while (parent := entities[chain[-1]].get("parent")) is not None:
        chain.append(parent)
    return chain[::-1]


def derive_targets(entities: Sequence[Entity]) -> list[dict[str, Any]]:
    """One target for each judged entity, in the entities' order."""
    targets = []
    for index, entity in enumerate(entities):
        if entity.get("sentiment") is not None:
            path = [entities[i]["name"] for i in lineage(entities, index)]
            score = {} if entity.get("score") is None else {"score": entity["score"]}
            targets.append({"path": path, "sentiment": entity["sentiment"], **score})
    return targets


def score_of(judged: Mapping[str, Any]) -> float:
    """The score of an entity or a target. A label, which has none, counts as certain."""
    return 1.0 if judged.get("score") is None else judged["score"]


def keep_targets(entities: Sequence[Entity], min_score: float = 0.0) -> list[Entity]:
    """Keep the judged entities that score at least `min_score`, and their ancestors.

    An ancestor that is kept only for its descendants' sake loses its sentiment.
    """
    judged = {
        i
        for i, entity in enumerate(entities)
        if entity["sentiment"] is not None and score_of(entity) >= min_score
    }
    needed = sorted({ancestor for i in judged for ancestor in lineage(entities, i)})
    position: dict[int | None, int] = {old: new for new, old in enumerate(needed)}
    return [
        {
            **entities[i],
            "sentiment": entities[i]["sentiment"] if i in judged else None,
            "parent": position.get(entities[i]["parent"]),
        }
        for i in needed
    ]


def validate_record(
    record: object,
    where: str = "record",
    labels: Sequence[str] | None = None,
    need_mentions: bool = True,
) -> Record:
    """Check offsets, parents, cycles and labels, and return the record.

    `where` names it in errors. Any string is a sentiment unless `labels` is given.
    """
    if not isinstance(record, dict):
        raise RecordError(f"{where}: expected an object with text and entities.")
    if record.get("id") is not None:
        where = f"{where} (id {record['id']})"
    try:
        _check_record(record, labels, need_mentions)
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
    entities = record.get("entities")
    if not isinstance(entities, list):
        raise RecordError("entities must be a list (an empty one if nothing is judged)")
    for index, entity in enumerate(entities):
        field = f"entities[{index}]"
        if not isinstance(entity, Mapping):
            raise RecordError(f"{field} must be an object")
        _check_entity(entity, field, len(entities), labels)
        mentions = entity.get("mentions")
        if not isinstance(mentions, list) or (need_mentions and not mentions):
            raise RecordError(f"{field}.mentions must list the words that refer to it")
        for number, mention in enumerate(mentions):
            _check_mention(mention, f"{field}.mentions[{number}]", text)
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
    sentiment, parent = entity["sentiment"], entity["parent"]
    if sentiment is not None and not (isinstance(sentiment, str) and sentiment):
        raise RecordError(f"{field}.sentiment is {sentiment!r}; it must be a label or null")
    if sentiment is not None and labels is not None and sentiment not in labels:
        raise RecordError(f"{field}.sentiment is {sentiment!r}; the labels are {', '.join(labels)}")
    if not (isinstance(score := score_of(entity), int | float) and 0 <= score <= 1):
        raise RecordError(f"{field}.score is {score!r}; it must be from 0 to 1")
    if parent is not None and not (_is_integer(parent) and 0 <= parent < count):
        raise RecordError(f"{field}.parent is {parent!r}; it must be null or from 0 to {count - 1}")


def _check_mention(mention: object, field: str, text: str) -> None:
    if not isinstance(mention, Mapping):
        raise RecordError(f"{field} must be an object with start, end and text")
    start, end = mention.get("start", ""), mention.get("end", "")
    if not (_is_integer(start) and _is_integer(end) and 0 <= start < end <= len(text)):
        raise RecordError(
            f"{field} has offsets {start!r} to {end!r}, "
            f"which are no span of a text of {len(text)} characters"
        )
    if mention.get("text") != text[start:end]:
        raise RecordError(
            f"{field}.text is {mention.get('text')!r}, but its offsets hold {text[start:end]!r}"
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
