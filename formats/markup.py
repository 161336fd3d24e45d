"""A record as marked spans with links between them, the form in which labelling tools hold it."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from ..records_dtsa_coref import (
    ROLES,
    Entity,
    Opinion,
    Record,
    make_entity,
    make_opinion,
    naming_mention,
)
from .json_lines import to_line

PARENT, COREFERENCE, ABOUT = RELATIONS = ("parent", "coreference", "about")


class Mark(NamedTuple):
    """A mention, or the words of an opinion. Any one mention may hold its entity's labels."""

    start: int
    end: int
    is_opinion: bool = False
    is_name: bool = False
    sentiment: str | None = None
    role: str | None = None
    topic: str | None = None


class Link(NamedTuple):
    """Between two marks, by their indices."""

    source: int
    target: int
    relation: str | None


class Markup(NamedTuple):
    """`fields` is the rest of the record, as JSON that the tool carries along."""

    text: str
    marks: list[Mark]
    links: list[Link]
    fields: str


def to_markup(record: Record, notes: Counter[str]) -> Markup:
    marks: list[Mark] = []
    links: list[Link] = []
    name_of: dict[int | None, int] = {}
    for index, entity in enumerate(record["entities"]):
        if (naming := naming_mention(entity)) is None:
            notes["entities dropped: they have no mention"] += 1
            continue
        name_of[index] = len(marks)
        labels = {"sentiment": entity["sentiment"], "role": entity.get("role")}
        marks.append(Mark(naming["start"], naming["end"], is_name=True, **labels))
        for mention in entity["mentions"]:
            if mention is not naming:
                links.append(Link(len(marks), name_of[index], COREFERENCE))
                marks.append(Mark(mention["start"], mention["end"]))
    for index, entity in enumerate(record["entities"]):
        if index in name_of and entity["parent"] in name_of:
            links.append(Link(name_of[index], name_of[entity["parent"]], PARENT))

    shared: dict[Mark, int] = {}
    for opinion in record.get("opinions") or ():
        labels = {"sentiment": opinion["sentiment"], "topic": opinion.get("topic")}
        mark = Mark(opinion["start"], opinion["end"], is_opinion=True, **labels)
        if opinion["entity"] is None:
            marks.append(mark)
        elif opinion["entity"] not in name_of:
            notes["opinions dropped: their entity has no mention"] += 1
        else:
            if shared.setdefault(mark, len(marks)) == len(marks):
                marks.append(mark)
            links.append(Link(shared[mark], name_of[opinion["entity"]], ABOUT))

    # The targets and the answers in `about` follow from labels that are about to change.
    fields = {k: v for k, v in record.items() if k not in ("text", "entities", "targets", "about")}
    if fields.get("opinions"):
        fields["opinions"] = []  # It says that they are labelled, should none be left.
    return Markup(record["text"], marks, links, json.dumps(json.loads(to_line(fields))))


def from_markup(markup: Markup, notes: Counter[str]) -> Record:
    """The record, less what a slip in labelling left without a meaning, which is counted."""
    text, marks = markup.text, dict(enumerate(markup.marks))
    for index, mark in enumerate(markup.marks):
        if mark.start >= mark.end:
            notes["empty spans dropped"] += 1
            del marks[index]
    links = [link for link in markup.links if link.source in marks and link.target in marks]
    clusters = DisjointSet(index for index, mark in marks.items() if not mark.is_opinion)
    parents = []
    owners: dict[int, set[int]] = {index: set() for index in marks if index not in clusters}
    for source, target, relation in links:
        if (source in owners) != (target in owners):
            opinion, mention = (source, target) if source in owners else (target, source)
            owners[opinion].add(mention)
        elif source in clusters and relation == COREFERENCE:
            clusters.merge(source, target)
        elif source in clusters and relation == PARENT:
            parents.append((source, target))
        else:
            notes[f"links dropped: they are neither {PARENT} nor {COREFERENCE} of mentions"] += 1

    groups = sorted(map(sorted, clusters.subsets()))
    entities = [_entity(text, [marks[index] for index in group], notes) for group in groups]
    entity_of = {index: number for number, group in enumerate(groups) for index in group}
    for source, target in parents:
        child = entities[entity_of[source]]
        if child["parent"] in (None, entity_of[target]):
            child["parent"] = entity_of[target]
            notes["roles dropped: their entity has a parent"] += bool(child.pop("role", None))
        else:
            notes["second parents dropped"] += 1

    opinions: list[Opinion] = []
    for index, mentions in owners.items():
        mark = marks[index]
        if not mark.sentiment:
            notes["opinions dropped: they have no sentiment"] += 1
            continue
        judged: Sequence[int | None] = sorted({entity_of[mention] for mention in mentions})
        opinions += [
            make_opinion(text, mark[:2], entity, mark.sentiment, mark.topic or None)
            for entity in judged or [None]
        ]
    opinions.sort(key=lambda o: (o["start"], o["end"], -1 if o["entity"] is None else o["entity"]))
    record = {**json.loads(markup.fields), "text": text, "entities": entities}
    if entities or opinions:  # A review that the model could not read has now been labelled.
        record = {key: value for key, value in record.items() if key not in ("error", "skipped")}
    return {**record, "opinions": opinions} if opinions else record


def _entity(text: str, members: list[Mark], notes: Counter[str]) -> Entity:
    sentiments = {member.sentiment for member in members if member.sentiment}
    notes["entities with two sentiments, made mixed"] += len(sentiments) > 1
    sentiment = "mixed" if len(sentiments) > 1 else next(iter(sentiments), None)
    entity = make_entity(text, list({member[:2] for member in members}), sentiment, None)
    entity["name"] = next((text[m.start : m.end] for m in members if m.is_name), entity["name"])
    roles = {member.role for member in members if member.role}
    if len(roles) == 1 and roles.issubset(ROLES):
        entity["role"] = roles.pop()
    elif roles:
        notes[f"roles dropped: an entity has one of {', '.join(ROLES)}"] += 1
    return entity
