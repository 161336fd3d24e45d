"""The request format of a dtsa-coref model, and its handler for Inference Endpoints.

    {"inputs": "The zipper sticks.", "parameters": {"min_score": 0.5, "about": ["zipper"]}}

This file is published beside the weights, so it imports nothing of dtsa-coref.
"""

from typing import Any, NamedTuple

MAX_REVIEWS, MAX_CHARACTERS, MAX_REVIEW_CHARACTERS = 1024, 500_000, 100_000
# Each name is repeated in the answer for each review.
MAX_NAMES, MAX_NAME_CHARACTERS = 50, 100
SHAPE = '{"inputs": a review or a list of reviews, "parameters": {"min_score": ..., "about": ...}}'


class TooLargeError(ValueError):
    """The request is well formed, but above a limit."""


class Query(NamedTuple):
    """A checked request. `parameters` are options of the pipeline."""

    reviews: list[dict[str, Any]]
    parameters: dict[str, Any]
    is_single: bool

    @property
    def characters(self) -> int:
        return sum(len(review["text"]) for review in self.reviews)

    def answer(self, records: list[dict[str, Any]]) -> Any:
        """One record for one review, and a list for a list."""
        return records[0] if self.is_single else records


def read_query(body: Any) -> Query:
    """Check a request's parsed JSON. A review is a string, or an object with a `text`."""
    if not isinstance(body, dict) or "inputs" not in body:
        raise ValueError(f'The request has no "inputs". Send {SHAPE}.')
    # Hugging Face's clients may add `options`, which are meant for the host.
    if unknown := sorted(set(body) - {"inputs", "parameters", "options"}):
        raise ValueError(f'The request has the unknown key "{unknown[0]}". Send {SHAPE}.')
    is_single = not isinstance(body["inputs"], list)
    inputs = [body["inputs"]] if is_single else body["inputs"]
    _check_size(len(inputs), MAX_REVIEWS, "reviews")
    reviews = [_read_review(item, index) for index, item in enumerate(inputs)]
    query = Query(reviews, _read_parameters(body.get("parameters")), is_single)
    _check_size(query.characters, MAX_CHARACTERS, "characters")
    return query


def _read_review(item: Any, index: int) -> dict[str, Any]:
    row = item if isinstance(item, dict) else {"text": item}
    if not isinstance(row.get("text"), str):
        raise ValueError(f'Input {index} is neither a string nor an object with a "text".')
    if len(row["text"]) > MAX_REVIEW_CHARACTERS:
        raise TooLargeError(
            f"Input {index} has {len(row['text']):,} characters, above the limit of "
            f"{MAX_REVIEW_CHARACTERS:,}. Split it into separate reviews."
        )
    labels = {
        key: str(row[key]) for key in ("id", "domain", "language") if row.get(key) is not None
    }
    meta = {} if row.get("meta") is None else {"meta": row["meta"]}
    return {**labels, **meta, "text": row["text"]}


def _read_parameters(given: Any) -> dict[str, Any]:
    """Those of an address, as in `?min_score=0.5&about=zipper`, arrive as strings."""
    if not isinstance(given, dict | None):
        raise ValueError(f'"parameters" is not an object. Send {SHAPE}.')
    readers = {"min_score": _read_score, "about": _read_names}
    if unknown := sorted(set(given or ()) - set(readers)):
        raise ValueError(f'Unknown parameter "{unknown[0]}"; there are min_score and about.')
    return {key: readers[key](value) for key, value in (given or {}).items() if value is not None}


def _read_score(value: Any) -> float:
    try:
        if not isinstance(value, bool) and 0 <= float(value) <= 1:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"min_score is {value!r}; it must be a number from 0 to 1.")


def _read_names(value: Any) -> list[str]:
    names = value if isinstance(value, list) else [value]
    _check_size(len(names), MAX_NAMES, "names in about")
    if not all(isinstance(n, str) and 0 < len(n.strip()) <= MAX_NAME_CHARACTERS for n in names):
        raise ValueError(
            f'about must be a list of names, such as ["battery"], each of 1 to '
            f"{MAX_NAME_CHARACTERS} characters."
        )
    return [name.strip() for name in names]


def _check_size(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise TooLargeError(
            f"The request has {count:,} {things}, above the limit of {limit:,}. "
            "Split it into several requests."
        )


class EndpointHandler:
    """Inference Endpoints makes one with the repository's folder, and calls it with each body.

    It sends whatever this raises as `{"error": message}`, with status 400.
    """

    def __init__(self, path: str = "") -> None:
        from transformers import pipeline

        self.analyze = pipeline("target-sentiment", model=path or ".", trust_remote_code=True)  # type: ignore[call-overload]

    def __call__(self, data: Any) -> Any:
        query = read_query(data)
        return query.answer(self.analyze(query.reviews, **query.parameters))
