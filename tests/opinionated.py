"""Records with opinions, roles and a language."""

import helpers
from helpers import random_record, record

from dtsa_coref.records_dtsa_coref import ROLES, SENTIMENTS, TOPICS, make_opinion


def with_opinions(row, *opinions):
    """Each opinion is `(words, entity, sentiment, topic)`, at the words' first place."""
    return helpers.with_opinions(row, [None] * len(row["entities"]), *opinions)


def overpriced(**fields):
    text = "Overpriced, and the room was not very clean."
    row = record(text, ("room", "negative", None), language="en", **fields)
    row["entities"][0]["role"] = "part"
    return with_opinions(
        row,
        ("Overpriced", None, "negative", "price"),
        ("not very clean", 0, "negative", "cleanliness"),
    )


def random_opinionated(rng):
    """Opinions that overlap mentions and each other, or are shared; some records have none."""
    row = random_record(rng)
    for entity in row["entities"]:
        if entity["parent"] is None and rng.random() < 0.7:
            entity["role"] = rng.choice(ROLES)
    if rng.random() < 0.5:
        row["language"] = rng.choice(["en", "zh"])
    if rng.random() < 0.2:
        return row
    owners, length = [None, *range(len(row["entities"]))], len(row["text"])
    spans = {tuple(sorted(rng.sample(range(length + 1), 2))) for _ in range(rng.randrange(4))}
    row["opinions"] = [
        make_opinion(row["text"], span, owner, rng.choice(SENTIMENTS), rng.choice([None, *TOPICS]))
        for span in sorted(spans)
        for owner in sorted(
            rng.sample(owners, rng.randint(1, min(2, len(owners)))), key=owners.index
        )
    ]
    return row
