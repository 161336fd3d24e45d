"""Records with opinions, made to order for the report's tests."""

import random
from datetime import date, timedelta

from dtsa_coref.records_dtsa_coref import make_entity, make_opinion


def says(*opinions, **fields):
    """A sentence for each `(path, words, sentiment, topic)`, such as "The bed was hard."

    A path is "bed", or "room>bed", or None for an item that is not named. Its first name is a part,
    or else "item:hotel" or "other:Hilton".
    """
    text, entities, made, index = "", [], [], {None: None}
    for path, words, sentiment, topic in opinions:
        key = None
        for step in path.split(">") if path else ():
            parent, key = index[key], (key, step)
            role, _, name = step.rpartition(":")
            text += f"The {name} "
            if key not in index:
                index[key] = len(entities)
                entity = make_entity(
                    text, [(len(text) - len(name) - 1, len(text) - 1)], None, parent
                )
                entities.append(entity | {"role": (role or "part") if parent is None else None})
        if key:
            judged = entities[index[key]]
            judged["sentiment"] = sentiment if judged["sentiment"] in (None, sentiment) else "mixed"
            text += "was "
        text += f"{words}. "
        span = (len(text) - len(words) - 2, len(text) - 2)
        made.append(make_opinion(text, span, index[key], sentiment, topic))
    return {"text": text.strip(), "entities": entities, "opinions": made, **fields}


def bad(path, words="bad", topic="quality"):
    return path, words, "negative", topic


def good(path, words="good", topic="quality"):
    return path, words, "positive", topic


def shop(seed, count=2000, chance=lambda thing, product, month: 0.04, costs=None):
    """Reviews of 20 products of uneven sales, over 24 months of growing trade.

    Each complains of each of 12 things with the given chance. `costs` are the stars that some lose.
    """
    rng = random.Random(seed)
    things = ["zipper", "hood", "lining", *(f"part{n}" for n in range(9))]
    for _ in range(count):
        product, day = int(20 * rng.random() ** 2), int(730 * rng.random() ** 0.7)
        day = date(2024, 1, 1) + timedelta(days=day)
        month = 12 * (day.year - 2024) + day.month - 1
        faults = [thing for thing in things if rng.random() < chance(thing, product, month)]
        stars = rng.choice([4, 5, 5]) - sum((costs or {}).get(thing, 0) for thing in faults)
        meta = {"Product": product, "Date": str(day), "Rating": stars}
        yield says(*map(bad, faults), meta=meta)
