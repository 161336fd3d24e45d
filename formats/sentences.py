"""The sentence in which some words of a review stand, in any script that marks its ends."""

import bisect
from functools import lru_cache

import regex

_MARKS_AND_QUOTES = r"[\p{Sentence_Terminal}\p{Pe}\p{Pf}\"']"
_END = regex.compile(
    rf"""
    (?: (?! [.!?\uff0e] ) \p{{Sentence_Terminal}}      # such as the CJK full stop and the danda
      | (?<= \p{{Devanagari}} [ ]? ) \|                # a danda, as keyboards without one type it
      | (?<! \b (?: Mr | Mrs | Ms | Dr | vs | e\.g | i\.e ) (?= \. ) ) [.!?\uff0e]
        # These also stand inside numbers and addresses, so they count only before a new word.
        (?= [\p{{Pe}}\p{{Pf}}"']{{0,3}} [\s\p{{Han}}\p{{Hiragana}}\p{{Katakana}}] )
    ) {_MARKS_AND_QUOTES}* \s*
    | [\n\r\u2028\u2029] \s*
    """,
    regex.VERBOSE,
)


@lru_cache(maxsize=4)
def _edges(text: str) -> list[int]:
    return [0, *(match.end() for match in _END.finditer(text)), len(text)]


def sentence_around(text: str, start: int, end: int, reach: int | None = None) -> tuple[int, int]:
    """Offsets of the sentences that hold `text[start:end]`, without the space around them.

    They go no further than `reach` characters to either side of those words.
    """
    edges = _edges(text)
    first = edges[bisect.bisect_right(edges, start) - 1]
    last = edges[bisect.bisect_left(edges, end)]
    if reach is not None:
        first, last = max(first, start - reach), min(last, end + reach)
    return start - len(text[first:start].lstrip()), end + len(text[end:last].rstrip())
