"""One pass over the records, into arrays of numbers, so that a million of them fit in memory."""

import re
import struct
import sys
import threading
import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from ..records_dtsa_coref import Entity, Opinion, Record, score_of
from .columns import Codes, Table
from .names import fold
from .places import Position

# One opinion, or one entity's verdict. `start` and `end` are the opinion's words, and the last two
# are the thing's mention nearest to them; equal offsets mean that there are none.
_FIELDS = {
    "review": "i", "position": "i", "sentiment": "h", "topic": "h", "phrase": "i", "score": "B",
    "start": "i", "end": "i", "thing_start": "i", "thing_end": "i",
}  # fmt: skip
ROW = np.dtype(list(_FIELDS.items()))
_pack = struct.Struct("=" + "".join(_FIELDS.values())).pack
# What became of a record. Higher codes are the languages for which it was skipped.
ANALYSED, WITHOUT_OPINIONS, FAILED = 0, 1, 2
TEXT_BYTES_IN_MEMORY = 10_000_000

_UNMENTIONED_ITEM = Position(None, "it", True, "item", False)
_POINTING = re.compile(r"\b(this|these)\b", re.IGNORECASE)
_NO_SPAN = {"start": 0, "end": 0}


class Texts:
    """A list of strings that moves to a temporary file once it is large. Fill it, then read it."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._file = SpooledTemporaryFile(TEXT_BYTES_IN_MEMORY)  # noqa: SIM115
        self._edges = array("q", [0])
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        for text in texts:
            self.append(text)

    def append(self, text: str) -> None:
        written = self._file.write(text.encode("utf-8", "surrogatepass"))
        self._edges.append(self._edges[-1] + written)

    def __getitem__(self, index: int) -> str:
        with self._lock:
            self._file.seek(self._edges[index])
            content = self._file.read(self._edges[index + 1] - self._edges[index])
        return content.decode("utf-8", "surrogatepass")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self._edges) - 1))

    def sizes(self) -> np.ndarray:
        """The bytes of each string."""
        return np.diff(self._edges)


class Evidence:
    """The `opinions` and `verdicts` of all records, whose numbers index the lists beside them.

    A record whose opinions are not labelled gives its verdicts as opinions, with no words or topic.
    """

    def __init__(self, records: Iterable[Record], table: Table, min_score: float) -> None:
        self.ids, self.texts = Texts(), Texts()
        self._min_score = min_score
        self._positions = Codes[tuple[Any, ...]]({_UNMENTIONED_ITEM: 0})
        self._sentiments = Codes[str]({"positive": 0, "mixed": 1, "negative": 2})
        self._topics = Codes[str | None]({None: 0})
        self._phrases = Codes[str]({"": 0})
        self._opinions, self._verdicts, self._entities = bytearray(), bytearray(), array("i")
        outcomes, languages = array("i"), Codes[str]()
        for review, record in enumerate(records):
            table.add(record)
            self.ids.append(str(record.get("id") or review + 1))
            self.texts.append(record.get("text") or "")
            if record.get("error"):
                outcomes.append(FAILED)
            elif record.get("skipped"):
                outcomes.append(FAILED + 1 + languages[record.get("language") or "unknown"])
            else:
                outcomes.append(WITHOUT_OPINIONS if record.get("opinions") is None else ANALYSED)
                self._add(review, record)

        self.outcomes, self.skipped_languages = np.asarray(outcomes), list(languages)
        self.opinions = np.frombuffer(self._opinions, ROW)
        self.verdicts = np.frombuffer(self._verdicts, ROW)
        self.sentiments, self.topics = list(self._sentiments), list(self._topics)
        self.phrases = Texts(self._phrases)
        del self._phrases

    def take_positions(self, *masks: np.ndarray) -> tuple[list[Position], list[list[int]]]:
        """The positions, and for each mask of reviews, how many entities stand at each one.

        They are large, so they are given once and not kept.
        """
        positions = [Position(*position) for position in self._positions]
        review, position = np.asarray(self._entities).reshape(-1, 2).T
        del self._positions, self._entities
        uses = [np.bincount(position[mask[review]], minlength=len(positions)) for mask in masks]
        return positions, [counts.tolist() for counts in uses]

    def _add(self, review: int, record: Record) -> None:
        entities, opinions = record["entities"], record.get("opinions")
        positions = self._place(record)
        reasons: dict[tuple[int | None, str | None], tuple[int, ...]] = {}
        for opinion in opinions or ():
            if (score := score_of(opinion)) < self._min_score:
                continue
            index, sentiment = opinion["entity"], opinion["sentiment"]
            mention = _NO_SPAN if index is None else _nearest(entities[index], opinion)
            words = (
                self._topics[opinion.get("topic")],
                self._phrases[fold(opinion["text"])],
                int(100 * score),
                opinion["start"],
                opinion["end"],
                mention["start"],
                mention["end"],
            )
            position = 0 if index is None else positions[index]
            self._opinions += _pack(review, position, self._sentiments[sentiment], *words)
            reasons.setdefault((index, sentiment), words)
            reasons.setdefault((index, None), words)
        for index, entity in enumerate(entities):
            self._entities.extend((review, positions[index]))
            sentiment = entity["sentiment"]
            if sentiment is None or (score := score_of(entity)) < self._min_score:
                continue
            reason = reasons.get((index, sentiment)) or reasons.get((index, None))
            if reason is None:
                named = (m for m in entity["mentions"] if m["text"] == entity["name"])
                mention = next(named, _NO_SPAN)
                reason = (0, 0, int(100 * score), 0, 0, mention["start"], mention["end"])
            row = _pack(review, positions[index], self._sentiments[sentiment], *reason)
            self._verdicts += row
            if opinions is None:
                self._opinions += row

    def _place(self, record: Record) -> dict[int, int]:
        """Each entity's position, parents first."""
        entities = record["entities"]
        english = (record.get("language") or "en")[:2].lower() == "en"
        positions: dict[int, int] = {}
        pending = list(range(len(entities)))[::-1]
        while pending:
            index = pending.pop()
            entity = entities[index]
            parent, role = entity["parent"], entity.get("role")
            if parent is not None and parent not in positions:
                if len(pending) > 3 * len(entities):
                    raise ValueError(f"In record {record.get('id')}, the parents form a cycle.")
                pending += [index, parent]
                continue
            sign = parent is None and role is None and _looks_like_item(record, index)
            above = None if parent is None else positions[parent]
            name = sys.intern(fold(entity["name"]))
            positions[index] = self._positions[above, name, english, role, sign]
        return positions


def _nearest(entity: Entity, opinion: Opinion) -> dict[str, Any]:
    mentions: Sequence[dict[str, Any]] = entity["mentions"] or [_NO_SPAN]
    if len(mentions) == 1:
        return mentions[0]
    start, end = opinion["start"], opinion["end"]
    # A mention before the words is usually their subject, and one after them the next sentence's.
    gaps = [start - m["end"] if m["start"] < end else 3 * (m["start"] - end) for m in mentions]
    return mentions[gaps.index(min(gaps))]


def _looks_like_item(record: Record, index: int) -> bool:
    """Whether an entity is called "this", or is the only top-level one with parts below it."""
    entities, text = record["entities"], record["text"]
    mentions = entities[index]["mentions"]
    if any(_POINTING.search(text, max(0, m["start"] - 6), m["end"]) for m in mentions):
        return True
    parents = {entity["parent"] for entity in entities} - {None}
    return [parent for parent in parents if entities[parent]["parent"] is None] == [index]
