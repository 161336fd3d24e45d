"""The lines of ASTE, DMASTE and ACOS files: words with spaces between them, then their labels."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ..records_dtsa_coref import Record
from .columns import Row
from .judgements import Judgement, Span, flat_record

_POLARITIES = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}
_ACOS_POLARITIES = ("negative", "neutral", "positive")
_QUADRUPLE = re.compile(r"(-?\d+),(-?\d+) (\S+) ([012]) (-?\d+),(-?\d+)")
_SHAPES = {
    "aste": "words####[([target], [opinion], 'POS'), ...]",
    "acos": "words, and after each tab a quadruple such as 1,2 FOOD#QUALITY 2 3,4",
}


def kind_of_line(line: str) -> str | None:
    if "####[" in line:
        return "aste"
    return "acos" if _QUADRUPLE.match(line.partition("\t")[2]) else None


def read_triplets(
    rows: Iterable[Row], kind: str, name: str, notes: Counter[str]
) -> Iterator[Record]:
    """A record for each line. Its text is the line's, tokenised as it is there."""
    read_line = _read_acos if kind == "acos" else _read_aste
    for number, row in enumerate(rows, start=1):
        if row.error:
            raise ValueError(f"{name}, {row.place.lower()} {row.error}.")
        try:
            yield {"id": str(number), **read_line(row.values, notes)}
        except IndexError as fault:
            raise ValueError(f"{name}, {row.place.lower()}: {fault}.") from None
        except (ValueError, TypeError, KeyError, SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"{name}, {row.place.lower()} is not {_SHAPES[kind]}.") from None


def _words(text: str) -> list[Span]:
    return [word.span() for word in re.finditer(r"\S+", text)]


def _span(words: list[Span], first: int, last: int) -> Span | None:
    """From word to word, both included. -1 stands for what the text never says."""
    if first == -1:
        return None
    if not 0 <= first <= last < len(words):
        raise IndexError(f"words {first} to {last} are no span of a text of {len(words)} words")
    return words[first][0], words[last][1]


def _read_aste(line: str, notes: Counter[str]) -> Record:
    """ASTE lists all of a span's words. DMASTE gives its first and last, and adds a domain."""
    text, marker, rest = line.rpartition("####[")
    if not marker:
        raise ValueError(line)
    triplets, _, domain = rest.partition("####")
    words = _words(text)

    def span(indices: Any) -> Span | None:
        [first, *_], [*_, last] = indices, indices
        notes["spans with gaps, made whole"] += 2 < len(indices) <= last - first
        return _span(words, first, last)

    judgements = [
        Judgement(span(target), span(opinion), _POLARITIES[polarity])
        for target, opinion, polarity in ast.literal_eval(f"[{triplets}")
    ]
    record = flat_record(text, judgements, notes)
    return {"domain": domain.strip(), **record} if domain.strip() else record


def _read_acos(line: str, notes: Counter[str]) -> Record:
    """Its spans are half-open, and every line has a quadruple."""
    text, _, quadruples = line.rstrip().partition("\t")
    words, judgements = _words(text), []
    for quadruple in quadruples.split("\t"):
        if not (match := _QUADRUPLE.fullmatch(quadruple.strip())):
            raise ValueError(quadruple)
        target, opinion = (_span(words, int(match[n]), int(match[n + 1]) - 1) for n in (1, 5))
        judgements.append(Judgement(target, opinion, _ACOS_POLARITIES[int(match[4])], match[3]))
    return flat_record(text, judgements, notes)
