"""The paper's labels: targets as `shoes-customer support##Positive`, clusters as JSON.

These have no offsets, so names are looked up in the text. Language models and the generative
baselines answer in this form too.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import regex

from ..metrics.cluster_f1.scoring import fold
from ..records_dtsa_coref import Entity, Record, derive_targets, naming_mention
from .json_lines import to_line
from .reviews import ReviewSource

Span = tuple[int, int]
Target = tuple[Sequence[str], str]

LABEL_COLUMNS = ("targets", "labels", "label")
_LABEL = re.compile(r"(.+?)##\s*(\w+)[\s,;\"']*", re.DOTALL)
# Chinese, Japanese and Thai put no spaces between words, so one may begin anywhere.
_UNSPACED = r"\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Thai}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}\p{{Variation_Selector}}]]"
_INSIDE_WORD = regex.compile(f"(?<={_LETTER}){_LETTER}", regex.VERSION1)
_DETERMINER = re.compile(
    r"^(?:(?:the|an?|my|our|your|his|her|its|their|this|that|these|those)\s+)+", re.IGNORECASE
)


def find_spans(text: str, words: str) -> list[Span]:
    """Where `words` stand in the text, in any letter case and spacing, and not inside a word."""
    pattern = r"\s+".join(map(re.escape, words.split()))
    found = re.finditer(f"(?=({pattern}))", text, re.IGNORECASE) if pattern else ()
    spans = (match.span(1) for match in found)
    return [span for span in spans if not any(_INSIDE_WORD.match(text, at) for at in span)]


def strip_determiners(words: str) -> str:
    """Without leading articles, demonstratives and possessive pronouns."""
    return _DETERMINER.sub("", words.strip())


def split_path(label: str, text: str) -> list[str]:
    """The names in `a-b-c`. A hyphen is part of a name where the text has it too."""
    parts = label.split("-")

    @cache
    def best(start: int) -> tuple[int, int, tuple[str, ...]]:
        """Names that the text lacks, all names, and the names, for `parts[start:]`."""
        if start == len(parts):
            return 0, 0, ()
        options = []
        for stop in range(start + 1, min(len(parts), start + 8) + 1):
            name = "-".join(parts[start:stop]).strip()
            is_found = bool(find_spans(text, name))
            if is_found or stop == start + 1:
                missing, count, names = best(stop)
                options.append((missing + (not is_found), count + 1, (name, *names)))
        return min(options)

    for start in reversed(range(len(parts))):
        best(start)
    return [name for name in best(0)[2] if name]


def parse_labels(labels: str | Iterable[str], text: str) -> list[Target]:
    """Targets from a list of labels, or from one string such as `[a##Positive, a-b##Mixed]`."""
    joined = labels if isinstance(labels, str) else "\n".join(labels)
    found = (
        m.groups() for line in joined.splitlines() if "##" in line for m in _LABEL.finditer(line)
    )
    targets = [(split_path(path.strip("[\"' "), text), label.lower()) for path, label in found]
    return [target for target in targets if target[0]]


def spell_labels(entities: Sequence[Entity]) -> list[str]:
    targets = derive_targets(entities)
    return [f"{'-'.join(t['path'])}##{t['sentiment'].capitalize()}" for t in targets]


def spell_clusters(entities: Sequence[Entity]) -> dict[str, list[str]]:
    clusters: dict[str, list[str]] = {}
    for entity in entities:
        clusters.setdefault(entity["name"], []).extend(m["text"] for m in entity["mentions"])
    return clusters


class Placer:
    """Gives names their offsets, so that no two mentions overlap."""

    def __init__(self, text: str, taken: Iterable[Span] = ()) -> None:
        self.text = text
        self.taken = {position for start, end in taken for position in range(start, end)}

    def place(self, words: str, after: int = 0) -> dict[str, Any] | None:
        """The first free occurrence from `after` on, or else the first free one."""
        free = [s for s in find_spans(self.text, words) if self.taken.isdisjoint(range(*s))]
        if not free:
            return None
        start, end = next((span for span in free if span[0] >= after), free[0])
        self.taken.update(range(start, end))
        return {"start": start, "end": end, "text": self.text[start:end]}


def entities_from_targets(
    text: str, targets: Iterable[Target], notes: Counter[str], keep_unfound: bool = False
) -> list[Entity]:
    """A tree from paths. With `keep_unfound`, a name that the text lacks stays, to be scored."""
    entities: list[Entity] = []
    index_of: dict[tuple[str, ...], int] = {}
    for path, sentiment in targets:
        if not keep_unfound and not all(find_spans(text, name) for name in path):
            notes["targets dropped: a name is not in the text"] += 1
            continue
        keys = tuple(map(fold, path))
        for depth, name in enumerate(path, start=1):
            if keys[:depth] not in index_of:
                index_of[keys[:depth]] = len(entities)
                parent = index_of.get(keys[: depth - 1])
                entities.append({"name": name, "sentiment": None, "parent": parent, "mentions": []})
        entity = entities[index_of[keys]]
        if entity["sentiment"] not in (None, sentiment):
            notes["targets with two sentiments, made mixed"] += 1
            sentiment = "mixed"
        entity["sentiment"] = sentiment

    # Longer names choose first, so that "room" does not take its place from "room service".
    placer = Placer(text)
    for entity in sorted(entities, key=lambda entity: -len(entity["name"])):
        mention = placer.place(entity["name"]) or Placer(text).place(entity["name"])
        if mention:
            entity.update(name=mention["text"], mentions=[mention])
    return entities


def add_clusters(
    text: str, entities: Sequence[Entity], clusters: Mapping[str, Any], notes: Counter[str]
) -> list[Entity]:
    """The entities, each with its naming mention and the mentions that its cluster lists."""
    named = [{**e, "mentions": [m] if (m := naming_mention(e)) else []} for e in entities]
    placer = Placer(text, [(m["start"], m["end"]) for e in named for m in e["mentions"]])
    for name, members in clusters.items():
        words = (
            [strip_determiners(w) for w in members if isinstance(w, str)]
            if isinstance(members, list)
            else []
        )
        spellings = {name.casefold(), strip_determiners(name).casefold()}
        owners = [entity for entity in named if entity["name"].casefold() in spellings]
        if not owners:
            notes["clusters dropped: they belong to no target"] += 1
            continue
        entity, after = owners[0], 0
        unlisted = [owner["mentions"][0] for owner in owners if owner["mentions"]]
        for word in words:
            if unlisted and word.casefold() == entity["name"].casefold():
                after = unlisted.pop(0)["end"]
            elif mention := placer.place(word, after):
                entity["mentions"].append(mention)
                after = mention["end"]
            else:
                notes["mentions dropped: not in the text"] += 1
        entity["mentions"].sort(key=lambda mention: mention["start"])
    return named


def read_paper(source: ReviewSource, notes: Counter[str]) -> Iterator[Record]:
    """Rows with a text, `targets` (or `labels`) and, optionally, `clusters`."""
    for record in source:
        if "error" in record:
            raise ValueError(f"{source.path}: {record['error']}")
        meta = record.pop("meta", {})
        columns = {key.casefold(): key for key in meta}
        column = next((columns[name] for name in LABEL_COLUMNS if name in columns), None)
        where = f"{source.path}, record {record['id']}"
        if column is None:
            raise ValueError(f"{where} has no column {' or '.join(LABEL_COLUMNS)}.")
        labels, clusters = meta.pop(column) or [], meta.pop(columns.get("clusters"), None)
        labels = [labels] if isinstance(labels, str) else labels
        if not isinstance(labels, list) or not all(
            isinstance(label, str) and ("##" in label or not label.strip("[] ")) for label in labels
        ):
            raise ValueError(f"{where}: {column} must hold labels such as shoes-sole##Positive.")
        if isinstance(clusters, str):
            clusters = json.loads(clusters) if clusters.strip() else None
        entities = entities_from_targets(
            record["text"], parse_labels(labels, record["text"]), notes
        )
        if clusters is None:
            record["unlabelled"] = ["coreference"]
        else:
            entities = add_clusters(
                record["text"], entities, _by_name(clusters, entities, where), notes
            )
        yield {**record, "entities": entities, **({"meta": meta} if meta else {})}


def _by_name(clusters: Any, entities: Sequence[Entity], where: str) -> Mapping[str, Any]:
    """Clusters by their target's name, from such an object or from a list of lists."""
    if isinstance(clusters, dict):
        return clusters
    if not isinstance(clusters, list) or not all(isinstance(c, list) and c for c in clusters):
        raise ValueError(f"{where}: clusters must be an object of lists, or a list of lists.")
    names = {entity["name"].casefold() for entity in entities}
    return {str(next((w for w in c if str(w).casefold() in names), c[0])): c for c in clusters}


def write_paper(records: Iterable[Record], path: Path, notes: Counter[str]) -> None:
    with path.open("wb") as file:
        for record in records:
            entities = record["entities"]
            row = {**(record.get("meta") or {})}
            own: Record = {key: record[key] for key in ("id", "domain", "text") if key in record}
            own["targets"] = spell_labels(entities)
            if "coreference" not in (record.get("unlabelled") or ()):
                own["clusters"] = spell_clusters(entities)
            notes["columns dropped: their names are taken"] += len(row.keys() & own.keys())
            notes["mentions written without their offsets"] += sum(
                len(e["mentions"]) for e in entities
            )
            file.write(to_line({**row, **own}))
