"""The spelling that the encoder reads, and the words in it, by a checkpoint's own rules."""

import unicodedata
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import regex

from .records_dtsa_coref import PRONOUNS

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u30fc"
_PICTURE = r"[\u231a-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
# The Chinese "of", which XLM-R's vocabulary joins to nouns such as "service" and "taste".
_POSSESSIVE = r"\u7684(?=\p{Han})"
# A few Unicode names are long sentences; their start says enough.
_NAME_WORDS = 5


@dataclass(frozen=True)
class TextRules:
    """The fields of a config's `text_rules`. Patterns are in version 1 syntax of `regex`.

    Args:
        word_pattern: A word. Mentions and opinions are runs of whole words.
        emoji_pattern: A run of one emoji. It is a word too, and the encoder reads its count and
            its Unicode name, which any vocabulary can spell.
        break_pattern: What stands for a line break, besides the character itself.
        line_break: What the encoder reads for white space that holds a line break; other runs of
            white space become one space. With None, white space stays as it is.
        shouting_pattern: Capitals that the encoder reads in lower case.
        particle_pattern: A character that it reads with a space after it. A vocabulary may
            join such a particle to the next word, where no mention could then start.
        spaces, apostrophes, quotes: Characters that it reads as the plain one of their kind.
        full_stops: It reads exactly one full stop in place of these at the end of a text,
        other_ends: unless the text ends in one of these.
        pronouns: Words that name an entity only if it has no other mention.
    """

    word_pattern: str = (
        rf"(?:[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]+\p{{M}}*)+|[{_UNSPACED}]\p{{M}}*|[:;]-?[()](?!\w)"
    )
    emoji_pattern: str | None = (
        rf"(?P<emoji>{_PICTURE})(?:(?P=emoji)|[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d{_PICTURE})*"
    )
    break_pattern: str | None = r"(?i)<br ?/?>|[\r\v\f\x85\u2028\u2029]"
    line_break: str | None = " \u00b6 "
    shouting_pattern: str = r"\b[A-Z]{2}[A-Z']*(?:[ ,.!]+[A-Z][A-Z']*\b){3,}"
    particle_pattern: str | None = None
    spaces: str = "\t\r\v\f\xa0\u2009\u200b\u202f\u3000\ufeff"
    apostrophes: str = "\u2018\u2019"
    quotes: str = "\u201c\u201d"
    full_stops: str = ".\u3002\u0964"
    other_ends: str = "!?\uff01\uff1f"
    pronouns: tuple[str, ...] = tuple(sorted(PRONOUNS))

    @classmethod
    def for_tokenizer(cls, tokenizer: Any) -> "TextRules":
        """The rules of a new model, with line breaks as themselves if the tokenizer keeps them."""
        broken, spaced = tokenizer(["a\nb", "a b"])["input_ids"]
        line_break = cls.line_break if broken == spaced else "\n"
        return cls(line_break=line_break, particle_pattern=_POSSESSIVE)


FORMAT_1_RULES = TextRules(
    word_pattern=r"[\p{L}\p{N}]+(?:[\u0300-\u036f]+[\p{L}\p{N}]*)*",
    emoji_pattern=None,
    break_pattern=None,
    line_break=None,
    full_stops=".",
    other_ends="!?",
)


class Spelling(NamedTuple):
    """A text as the encoder reads it, and its words.

    `offsets` are the words' `(words, 2)` starts and ends in the untouched text, and `places` are
    those in the spelling.
    """

    text: str
    words: list[str]
    offsets: np.ndarray
    places: np.ndarray


class Speller:
    """Applies one set of `TextRules`."""

    def __init__(self, rules: TextRules) -> None:
        self.rules = rules
        self.plain = {
            **dict.fromkeys(map(ord, rules.spaces), " "),
            **dict.fromkeys(map(ord, rules.apostrophes), "'"),
            **dict.fromkeys(map(ord, rules.quotes), '"'),
            **dict.fromkeys(range(0xD800, 0xE000), "\ufffd"),
        }
        self.breaks = _any_of(rules.break_pattern)
        self.shouted = _any_of(rules.shouting_pattern)
        self.words = _any_of(rules.word_pattern, rules.emoji_pattern)
        particle = rules.particle_pattern and f"(?P<particle>{rules.particle_pattern})"
        self.respelt = _any_of(rules.line_break and r"\s{2,}|\n", rules.emoji_pattern, particle)

    def __call__(self, text: str) -> Spelling:
        plain = self._plain_text(text)
        pieces, step = self.words.split(plain), 1 + self.words.groups
        words = pieces[1::step]
        lengths = np.array([list(map(len, pieces[:-1:step])), list(map(len, words))], dtype=int)
        offsets = lengths.T.cumsum().reshape(-1, 2)

        ends, shifts = [], [0]

        def respell(match: regex.Match) -> str:
            spelt = f"{match[0]} " if match.groupdict().get("particle") else self._respell(match[0])
            ends.append(match.end())
            shifts.append(shifts[-1] + len(spelt) - len(match[0]))
            return spelt

        spelt = self.respelt.sub(respell, plain)
        if not ends:
            return Spelling(spelt, words, offsets, offsets)
        places = offsets + np.array(shifts)[np.searchsorted(ends, offsets, side="right")]
        return Spelling(spelt, words, offsets, places)

    def _plain_text(self, text: str) -> str:
        """The changes that leave every word at its offsets."""
        plain = self.breaks.sub(lambda mark: "\n".ljust(len(mark[0])), text).translate(self.plain)
        plain = self.shouted.sub(lambda run: run[0].lower(), plain)
        plain = plain.rstrip(self.rules.full_stops + " \n")
        return plain + "." if plain and plain[-1] not in self.rules.other_ends else plain

    def _respell(self, run: str) -> str:
        if run.isspace():
            return (self.rules.line_break or "") if "\n" in run else " "
        count = run.count(run[0])
        name = unicodedata.name(run[0], "emoji").lower().split()[:_NAME_WORDS]
        return " ".join(["", *([str(count)] if count > 1 else []), *name, ""])


def _any_of(*patterns: str | None) -> regex.Pattern:
    """One group that matches any of the patterns that are given, and nothing if none is."""
    return regex.compile(f"({'|'.join(filter(None, patterns)) or '(?!)'})", regex.VERSION1)
