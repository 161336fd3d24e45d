"""The record: one shape for dataset rows, training input, predictions and metric input.

The classes below are its one definition: the dataset's features and the Parquet schema are made
from them. The values themselves are plain dictionaries, which may hold a user's own keys too.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

SENTIMENTS = ("positive", "negative", "mixed")
ROLES = ("item", "part", "other")
TOPICS = (
    "general", "loyalty", "price", "size", "looks", "comfort", "quality", "durability", "function",
    "ease", "speed", "cleanliness", "smell", "noise", "temperature", "taste", "manner",
    "competence", "communication", "location", "safety", "honesty", "features", "atmosphere",
    "enjoyment", "usefulness", "policy", "delivery",
)  # fmt: skip
LAYERS = ("hierarchy", "coreference")
MAX_CHARACTERS = 100_000
CHUNK_REVIEWS, CHUNK_CHARACTERS = 1024, 500_000
PRONOUNS = frozenset(
    {"it", "its", "they", "them", "em", "he", "him", "she", "her", "this", "that", "these", "those"}
)
# In other languages than English, these do not name an entity either.
OTHER_PRONOUNS = PRONOUNS.union(
    """il elle ils elles le la les lui eux ce ça cela c l él ella ellos ellas lo los las esto eso
    este esta er sie es ihn ihm ihr ihnen das dies der die hij zij ze hem haar hen hun het dit dat
    deze ele ela eles elas isso isto lei loro 它 他 她 它们 他们 她们 这 这个 这家 那""".split()  # noqa: SIM905
)
# A model of several languages is not told which it reads, so English nouns must still name.
ANY_PRONOUNS = OTHER_PRONOUNS - {"hem", "hen", "die", "dies", "lei"}


class SpanFields(TypedDict):
    """Words of the review, at half-open offsets in Python characters."""

    start: int
    end: int
    text: str


class EntityFields(TypedDict):
    """A thing. `parent` indexes the record's entities; only a top-level one has a `role`."""

    name: str
    sentiment: str | None
    parent: int | None
    role: NotRequired[str | None]
    mentions: list[SpanFields]
    score: NotRequired[float | None]


class OpinionFields(SpanFields):
    """The words of one judgement. A null `entity` is the reviewed item, never mentioned."""

    entity: int | None
    sentiment: str
    topic: NotRequired[str | None]
    score: NotRequired[float | None]


class TargetFields(TypedDict):
    """The names from the top down to a judged entity. It is derived, and ignored on input."""

    path: list[str]
    sentiment: str
    score: NotRequired[float | None]


class AboutFields(TypedDict):
    """What a review says of a thing that the caller named. The sentiment is null if nothing."""

    name: str
    sentiment: str | None
    score: float | None
    mentions: list[SpanFields]
    opinions: list[OpinionFields]


class RecordFields(TypedDict):
    """A review with its labels. Absent or null `opinions` are not labelled; `[]` is none."""

    id: NotRequired[str | None]
    domain: NotRequired[str | None]
    language: NotRequired[str | None]
    text: str
    entities: list[EntityFields]
    targets: NotRequired[list[TargetFields]]
    opinions: NotRequired[list[OpinionFields] | None]
    about: NotRequired[list[AboutFields] | None]
    unlabelled: NotRequired[list[str] | None]
    labelled_by: NotRequired[str | None]
    error: NotRequired[str | None]
    skipped: NotRequired[str | None]
    meta: NotRequired[dict[str, Any] | None]


Record = dict[str, Any]
Entity = dict[str, Any]
Opinion = dict[str, Any]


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


def naming_index(words: Sequence[str], pronouns: Collection[str] = PRONOUNS) -> int:
    """Index of the first mention that is not a pronoun, or 0 if all are pronouns."""
    return next((i for i, word in enumerate(words) if word.lower() not in pronouns), 0)


def make_entity(
    text: str,
    spans: Sequence[Sequence[int]],
    sentiment: str | None,
    parent: int | None,
    pronouns: Collection[str] = PRONOUNS,
) -> Entity:
    """Build an entity from its mentions' offsets, named by the guidelines' rule."""
    ordered = sorted(map(tuple, spans))
    mentions = [{"start": a, "end": b, "text": text[a:b]} for a, b in ordered]
    words = [text[a:b] for a, b in ordered]
    name = words[naming_index(words, pronouns)]
    return {"name": name, "sentiment": sentiment, "parent": parent, "mentions": mentions}


def make_opinion(
    text: str, span: Sequence[int], entity: int | None, sentiment: str, topic: str | None = None
) -> Opinion:
    """Build an opinion from its offsets."""
    start, end = span
    words = {"start": start, "end": end, "text": text[start:end]}
    return {**words, "entity": entity, "sentiment": sentiment, "topic": topic}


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
    """The score of an entity, a target or an opinion. A label, which has none, is certain."""
    return 1.0 if judged.get("score") is None else judged["score"]


def calibrate(confidence: float, calibration: Sequence[float]) -> float:
    """Map a raw confidence to a score, linearly in logits."""
    confidence = min(max(confidence, 1e-6), 1 - 1e-6)
    logit = calibration[0] * math.log(confidence / (1 - confidence)) + calibration[1]
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)


def keep_sure(
    record: Record, min_score: float = 0.0, min_opinion_score: float | None = None
) -> Record:
    """The record with only its targets and opinions that score enough, and what they need.

    An entity that is kept only as an ancestor, or for an opinion's sake, loses its sentiment.
    `min_score` holds for opinions too, unless they are given a limit of their own.
    """
    entities, opinions = record["entities"], record.get("opinions")
    limit = min_score if min_opinion_score is None else min_opinion_score
    sure = [opinion for opinion in opinions or () if score_of(opinion) >= limit]
    judged = {
        i
        for i, entity in enumerate(entities)
        if entity["sentiment"] is not None and score_of(entity) >= min_score
    }
    needed: set[int] = set()
    for node in (*judged, *(opinion["entity"] for opinion in sure)):
        while node is not None and node not in needed:
            needed.add(node)
            node = entities[node]["parent"]
    position: dict[int | None, int] = {old: new for new, old in enumerate(sorted(needed))}
    kept = dict(record)
    kept["entities"] = [
        {
            **entities[i],
            "sentiment": entities[i]["sentiment"] if i in judged else None,
            "parent": position.get(entities[i]["parent"]),
        }
        for i in sorted(needed)
    ]
    if "targets" in record:
        kept["targets"] = derive_targets(kept["entities"])
    if opinions is not None:
        kept["opinions"] = [{**o, "entity": position.get(o["entity"])} for o in sure]
    return kept
