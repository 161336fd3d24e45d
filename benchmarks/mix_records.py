"""Writes a training file that is to be read for one epoch.

    python benchmarks/mix_records.py runs/mix.jsonl real_all=2.5 real_more=1 --silence 700

Each source is a config of the dataset or a file of records, with the number of passes over it.
A review without opinion labels teaches less for the same cost, so it is shown at most once.
Some of the repeats lose their capitals or their punctuation, as hurried reviews do.
"""

import argparse
import random
import re
from collections.abc import Iterator
from pathlib import Path

from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.records import read_records
from dtsa_coref.formats.splits import load_split
from dtsa_coref.records_dtsa_coref import Record, naming_mention

OTHER_LANGUAGES = ("real_multilingual", "languages")
LOWER_CASE, UNPUNCTUATED = 0.2, 0.08


def retyped(record: Record, text: str, shift: int = 0) -> Record:
    """The record's labels on another text, in which they stand `shift` characters later."""

    def move(span: Record) -> Record:
        start, end = span["start"] + shift, span["end"] + shift
        return {**span, "start": start, "end": end, "text": text[start:end]}

    entities = [
        {
            **entity,
            "name": move(naming_mention(entity) or entity["mentions"][0])["text"],
            "mentions": list(map(move, entity["mentions"])),
        }
        for entity in record["entities"]
    ]
    return {"text": text, "entities": entities, "opinions": list(map(move, record["opinions"]))}


def hurried(record: Record, rng: random.Random) -> Record:
    """Now and then, the review in lower case, and more rarely with no punctuation either."""
    text, draw = record["text"].lower(), rng.random()
    if draw > LOWER_CASE or len(text) != len(record["text"]):
        return record
    if draw < UNPUNCTUATED:
        spans = [*record["opinions"], *(m for e in record["entities"] for m in e["mentions"])]
        labelled = {place for span in spans for place in range(span["start"], span["end"])}
        text = re.sub(r"[.,;!](?=\s|$)", lambda x: x[0] if x.start() in labelled else " ", text)
    return retyped(record, text)


def repeated(records: list[Record], passes: float, rng: random.Random) -> Iterator[Record]:
    for record in records:
        count = int(passes + rng.random())
        if count:
            yield record
        if record.get("opinions") is not None:
            yield from (hurried(record, rng) for _ in range(count - 1))


def silence(
    foreign: list[str], english: list[Record], count: int, rng: random.Random
) -> Iterator[Record]:
    """Reviews in other languages with nothing judged, alone and beside an English review."""
    texts = rng.sample(foreign, count)
    yield from ({"text": text, "entities": [], "opinions": []} for text in texts)
    short = [r for r in english if r.get("opinions") is not None and len(r["text"]) <= 300]
    for record in rng.sample(short, count // 6):
        text, gap = rng.choice(texts), rng.choice(" \n")
        before, after = rng.choice([(text + gap, ""), ("", gap + text)])
        yield retyped(record, before + record["text"] + after, len(before))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("sources", nargs="+", metavar="SOURCE=PASSES")
    parser.add_argument(
        "--silence", type=int, default=0, help="how many reviews in other languages judge nothing"
    )
    parser.add_argument("--silence-bytes", type=int, default=240, help="the longest of those")
    parser.add_argument("--data-dir", help="the source files of the real configs")
    args = parser.parse_args()

    def load(source: str) -> list[Record]:
        if source.endswith(".jsonl"):
            return read_records(source)
        return load_split(source, "train", args.data_dir)

    rng, mix = random.Random(0), []
    for source, _, passes in (argument.rpartition("=") for argument in args.sources):
        mix += repeated(load(source), float(passes), rng)
    if args.silence:
        foreign = [record["text"] for config in OTHER_LANGUAGES for record in load(config)]
        foreign = [text for text in foreign if len(text.encode()) <= args.silence_bytes]
        mix += list(silence(foreign, mix, args.silence, rng))
    write_records(mix.copy, args.output)
    print(f"Wrote {len(mix):,} records of {sum(len(r['text']) for r in mix):,} characters.")
