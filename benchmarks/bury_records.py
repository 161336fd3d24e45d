"""Writes short records again, each amid many sentences of the training data that name nothing.

    python benchmarks/bury_records.py pairs.jsonl buried.jsonl --data-dir FOLDER

Few training reviews are long, and in those that are, a verdict is seldom alone. Without these, a
small model lets a long, neutral text wash out a single complaint.
"""

import argparse
import random
import re
from pathlib import Path

from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.records import load_split, read_records
from dtsa_coref.records_dtsa_coref import Record, make_entity

SENTENCE = re.compile(r"(?<![^.!?] )(?<!\w)[A-Z][^.!?]{10,60}\.(?= |$)")
RECORDS, MOST_ON_A_SIDE = 600, 24


def plain_sentences(record: Record) -> list[str]:
    starts = [mention["start"] for entity in record["entities"] for mention in entity["mentions"]]
    return [
        f"{sentence[0]} "
        for sentence in SENTENCE.finditer(record["text"])
        if not any(sentence.start() <= start < sentence.end() for start in starts)
    ]


def bury(record: Record, filler: list[str], rng: random.Random) -> Record:
    # Some fillers are varied and some repetitive.
    pool = rng.sample(filler, rng.choice((2, 5, 50)))
    before, after = ("".join(rng.choices(pool, k=rng.randint(0, MOST_ON_A_SIDE))) for _ in range(2))
    text, shift = f"{before}{record['text']} {after}", len(before)
    entities = [
        make_entity(
            text,
            [(m["start"] + shift, m["end"] + shift) for m in entity["mentions"]],
            entity["sentiment"],
            entity["parent"],
        )
        for entity in record["entities"]
    ]
    return {"text": text, "entities": entities}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--data-dir", help="the source files of the real configs")
    args = parser.parse_args()

    training = load_split("real_all", "train", args.data_dir)
    sentences = [sentence for record in training for sentence in plain_sentences(record)]
    # Complaints are what gets washed out, so each of these holds one.
    complaints = [
        record
        for record in read_records(args.records)
        if any(entity["sentiment"] == "negative" for entity in record["entities"])
    ]
    chance = random.Random(0)
    buried = [bury(record, sentences, chance) for record in chance.sample(complaints, RECORDS)]
    write_records(buried.copy, args.output)
