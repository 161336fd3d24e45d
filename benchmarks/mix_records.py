"""Writes the training file of an English model, to be read for one epoch.

    python benchmarks/mix_records.py runs/mix.jsonl --passes 4 --data-dir FOLDER

It holds each review that has opinions `--passes` times, and once each a sample of those that have
only entities. Reviews in other languages are there with nothing judged, alone and beside an
English review, so that the model gives no verdict on what it cannot read.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from datasets import load_dataset

from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.records import load_split
from dtsa_coref.prediction.languages import detect_language
from dtsa_coref.records_dtsa_coref import Record

ENGLISH = ("real_all", "real_feedback", "real_long", "real_extra", "real_more", "all", "hard")
OTHER_LANGUAGES = ("real_multilingual", "languages")


def beside(record: Record, before: str, after: str) -> Record:
    """The record, with text that judges nothing round it."""

    def shift(span: Record) -> Record:
        return {**span, "start": span["start"] + len(before), "end": span["end"] + len(before)}

    return {
        "text": before + record["text"] + after,
        "entities": [
            {**e, "mentions": list(map(shift, e["mentions"]))} for e in record["entities"]
        ],
        "opinions": list(map(shift, record["opinions"])),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--passes", type=int, default=4)
    parser.add_argument("--entities-only", type=int, default=5500, help="how many such reviews")
    parser.add_argument(
        "--short-cases",
        action="store_true",
        help="instead: `hard` three times, short foreign reviews, and a sample of the rest",
    )
    parser.add_argument("--data-dir", help="the source files of the real configs")
    args = parser.parse_args()

    english, foreign = (
        [record for config in configs for record in load_split(config, "train", args.data_dir)]
        for configs in (ENGLISH, OTHER_LANGUAGES)
    )
    rng = random.Random(0)
    whole = [record for record in english if record["opinions"] is not None]
    partial = [record for record in english if record["opinions"] is None]
    texts = [record["text"] for record in foreign if len(record["text"]) <= 400]
    mix = whole * args.passes + rng.sample(partial, args.entities_only)
    if args.short_cases:
        mix = load_split("hard", "train") * 3 + rng.sample(whole, 3500)
        unlabelled = load_dataset(
            "dtsa_coref", "real_unlabelled_multilingual", data_dir=args.data_dir
        )
        short = [text for text in unlabelled["train"]["text"] if len(text) <= 160]
        by_language = defaultdict(list)
        for text in rng.sample(short, len(short)):
            by_language[detect_language(text)].append(text)
        texts = [text for text in texts if len(text) <= 100]
        texts += [
            x
            for code, found in by_language.items()
            if code not in (None, "en")
            for x in found[:400]
        ]
    mix += [{"text": text, "entities": [], "opinions": []} for text in texts]
    for record in rng.sample([r for r in whole if len(r["text"]) <= 300], len(texts) // 6):
        text, gap = rng.choice(texts), rng.choice(" \n")
        mix.append(beside(record, *rng.choice([(text + gap, ""), ("", gap + text)])))
    write_records(mix.copy, args.output)
    print(f"Wrote {len(mix):,} records of {sum(len(r['text']) for r in mix):,} characters.")
