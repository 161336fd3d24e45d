"""Finds each review's language, and keeps from the model those that it does not read."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from ..records_dtsa_coref import Record

# Probabilities, chosen on training and validation reviews. The detector spreads a few English
# words thinly over many languages, so another language must also have all but ruled English out.
SURE, RULED_OUT = 0.4, 0.01
# Few words are never sure, so a clause needs only some probability, and a lead on the rest.
LIKELY, LEAD = 0.05, 5
_CLAUSE = re.compile(r"[^.!?,;:()/|\n\u2013\u2014\u3001\u3002\uff01\uff0c\uff1f]+")


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    detector = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Its longer codes are not ISO 639-1. Most are dialects, which only take from their language.
    detector.set_languages([code for code in detector.labels if len(code) == 2])
    return detector


def detect_language(text: str) -> str | None:
    """The ISO 639-1 code of a text's language, or None where the detector is not sure."""
    ranked = _detector().rank(text)
    language, probability = ranked[0]
    is_sure = probability >= SURE and (language == "en" or dict(ranked)["en"] < RULED_OUT)
    return language if is_sure else None


def _has_clause_in(languages: Collection[str], text: str, main: str) -> bool:
    for clause in dict.fromkeys(_CLAUSE.findall(text)):
        found = dict(_detector().rank(clause))
        if any(found.get(code, 0) >= max(LIKELY, LEAD * found.get(main, 0)) for code in languages):
            return True
    return False


def with_language(review: Record, read: Collection[str] | None) -> Record:
    """The review with its language, and already a whole record if the model cannot read it."""
    language = review.get("language") or detect_language(review["text"])
    if language is None:
        return review
    if read is None or language in read:
        return {**review, "language": language}
    if _has_clause_in(read, review["text"], language):
        return review  # It is in several languages, and the model reads one of them.
    empty: Record = {"entities": [], "targets": [], "opinions": []}
    return {**review, "language": language, **empty, "skipped": "language"}


def analyse_reviews(analyze: Any, reviews: Sequence[Record], **options: Any) -> list[Record]:
    """A record for each review, in order. One that has an `error` is passed on as it is."""
    read = analyze.model.config.languages
    records = [review if "error" in review else with_language(review, read) for review in reviews]
    pending = [at for at, record in enumerate(records) if not {"error", "skipped"} & set(record)]
    results = analyze([records[at] for at in pending], **options)
    for at, result in zip(pending, results, strict=True):
        records[at] = {**records[at], **result}
    return records


def describe_left_out(languages: Counter[str], rows: int, analyze: Any) -> str:
    most = ", ".join(f"{code} {count:,}" for code, count in languages.most_common(5))
    return (
        f"Left out {languages.total():,} of {rows:,} reviews, as they are in a language that the "
        f"model does not read ({most}{', and others' if len(languages) > 5 else ''}); it reads "
        f'{", ".join(analyze.model.config.languages)}. Their records say "skipped": "language".'
    )
