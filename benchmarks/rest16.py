"""SemEval-2016 restaurants (Pontiki et al.): human labels, scored by the benchmark's own protocol.

    python benchmarks/rest16.py FOLDER --output-dir runs/rest16

FOLDER holds train.txt, dev.txt and test.txt of github.com/IsakZhang/Generative-ABSA at 8f4671b
(data/uabsa/rest16). The score is micro F1 over exact pairs of a span and a polarity.
"""

import argparse
import ast
import json
from itertools import accumulate
from pathlib import Path
from statistics import mean

from dtsa_coref.checkpoints import SUMMARY
from dtsa_coref.formats.outputs import write_records
from dtsa_coref.prediction.loading import ModelOptions, load_pipeline
from dtsa_coref.records_dtsa_coref import Record, make_entity
from dtsa_coref.training.run import train
from dtsa_coref.training.settings import TrainingSettings

LABELS = {"POS": "positive", "NEG": "negative", "NEU": "neutral"}


def read_split(path: Path) -> list[Record]:
    """Each pair is an entity of its own, at the top level."""
    records = []
    for line in filter(str.strip, path.read_text(encoding="utf-8").splitlines()):
        sentence, pairs = line.split("####")
        words = sentence.split()
        text, starts = " ".join(words), [0, *accumulate(len(word) + 1 for word in words)]
        entities = [
            make_entity(
                text, [(starts[indices[0]], starts[indices[-1] + 1] - 1)], LABELS[label], None
            )
            for indices, label in ast.literal_eval(pairs)
        ]
        records.append({"text": text, "entities": entities})
    return records


def pair_f1(predictions: list[Record], references: list[Record]) -> float:
    found, true = (
        [
            (row, mention["start"], mention["end"], entity["sentiment"])
            for row, record in enumerate(records)
            for entity in record["entities"]
            for mention in entity["mentions"]
            if entity["sentiment"]
        ]
        for records in (predictions, references)
    )
    return 200 * len(set(found) & set(true)) / (len(found) + len(true))


def about_accuracy(model: str, records: list[Record]) -> dict[str, float]:
    """How often `about=` gives a named target's polarity, with no training on this benchmark."""
    analyze = load_pipeline(ModelOptions(model))
    pairs = [
        (answer["sentiment"], entity["sentiment"].replace("neutral", "mixed"))
        for record in records
        if (entities := record["entities"])
        for answer, entity in zip(
            analyze(record["text"], about=[e["name"] for e in entities])["about"],
            entities,
            strict=True,
        )
    ]
    right = sum(ours == theirs for ours, theirs in pairs)
    answered = sum(ours is not None for ours, _ in pairs)
    return {"targets": len(pairs), "answered": answered, "right": right}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--output-dir", type=Path)
    job.add_argument("--about", metavar="MODEL", help="only score this model's `about=`")
    parser.add_argument("--starts", nargs="+", default=["base", "FacebookAI/roberta-base"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    args = parser.parse_args()
    if args.about:
        print(json.dumps(about_accuracy(args.about, read_split(args.folder / "test.txt"))))
        return

    for split in ("train", "dev"):
        write_records(
            read_split(args.folder / f"{split}.txt").copy, args.output_dir / f"{split}.jsonl"
        )
    test = read_split(args.folder / "test.txt")
    for start in args.starts:
        # Our models have seen most dev sentences, so they skip dev and keep the last epoch.
        is_ours = start in ("small", "base")
        scores = []
        for seed in args.seeds:
            folder = args.output_dir / f"{start.replace('/', '-')}-{seed}"
            settings = TrainingSettings(
                output_dir=str(folder),
                train_file=[str(args.output_dir / "train.jsonl")],
                validation_file=[] if is_ours else [str(args.output_dir / "dev.jsonl")],
                hold_out=False,
                model=start if is_ours else None,
                encoder=None if is_ours else start,
                labels=list(LABELS.values()),
                lora_rank=32,
                encoder_dropout=0.0,
                batch_tokens=384,
            )
            if not (folder / SUMMARY).is_file():
                train(settings, num_train_epochs=4, seed=seed)
            analyze = load_pipeline(ModelOptions(str(folder), min_score=0.0))
            scores.append(round(pair_f1(analyze(test), test), 2))
        print(
            json.dumps({"start": start, "f1": scores, "mean": round(mean(scores), 2)}), flush=True
        )


if __name__ == "__main__":
    main()
