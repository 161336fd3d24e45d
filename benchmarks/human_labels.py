"""Fine-tunes a model on a public benchmark, and scores it by that benchmark's own protocol.

    python benchmarks/human_labels.py FOLDER 14res rest16 --model large --output-dir runs/human

FOLDER holds the files that `benchmark_files.py` lists. Our models have seen many of these
benchmarks' dev sentences, so nothing is chosen on dev: the last epoch is kept.
"""

import argparse
import json
import shutil
from pathlib import Path
from statistics import mean

from benchmark_files import BENCHMARKS, Benchmark

from dtsa_coref.checkpoints import FOLDER, NAMES, adapter
from dtsa_coref.evaluation.calibration import UNCALIBRATED
from dtsa_coref.formats.outputs import write_records
from dtsa_coref.metrics.opinion_f1.scoring import score
from dtsa_coref.prediction.loading import ModelOptions, load_pipeline
from dtsa_coref.records_dtsa_coref import Record
from dtsa_coref.training.run import train
from dtsa_coref.training.settings import TrainingSettings


def pair_f1(predictions: list[Record], references: list[Record]) -> float:
    """Micro F1 over exact pairs of a span and a polarity."""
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
    return 2 * len(set(found) & set(true)) / (len(found) + len(true))


def measure(model: str, benchmark: Benchmark, tests: dict[str, list[Record]]) -> dict[str, float]:
    """F1 on each test file. A triplet counts if it is likelier than not, whatever its topic."""
    analyze = load_pipeline(ModelOptions(model))
    analyze.runner.config.update({**UNCALIBRATED, "topic_labels": []})
    scores = {}
    for name, records in tests.items():
        if benchmark.has_triplets:
            found = analyze(records, min_score=0.5)
            for record in () if benchmark.has_unnamed_targets else found:
                record["opinions"] = [o for o in record["opinions"] if o["entity"] is not None]
            f1 = score(found, records)["exact_f1"]
        else:
            f1 = pair_f1(analyze(records, min_score=0.0), records)
        scores[name] = round(100 * f1, 2)
    return scores


def fine_tune(records: list[Record], folder: Path, seed: int, args: argparse.Namespace) -> str:
    write_records(records.copy, folder.with_suffix(".jsonl"))
    is_ours = args.model in NAMES
    settings = TrainingSettings(
        output_dir=str(folder),
        train_file=[str(folder.with_suffix(".jsonl"))],
        hold_out=False,
        model=args.model if is_ours else None,
        encoder=None if is_ours else args.model,
        lora_rank=(adapter.rank_of(FOLDER / args.model) or 0) if is_ours else 32,
        encoder_dropout=0.0,
        batch_tokens=384,
        overwrite=True,
    )
    rate = {"learning_rate": args.learning_rate} if args.learning_rate else {}
    train(settings, num_train_epochs=args.epochs, seed=seed, save_strategy="no", **rate)
    return str(folder)


def about_accuracy(model: str, records: list[Record]) -> dict[str, float]:
    """How often `about=` gives a named target's polarity, with no training on the benchmark."""
    analyze = load_pipeline(ModelOptions(model))
    pairs = [
        (answer["sentiment"], entity["sentiment"])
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


def run(name: str, args: argparse.Namespace) -> dict[str, object]:
    benchmark = BENCHMARKS[name]
    tests = benchmark.read(args.folder, args.split)
    if args.about:
        return about_accuracy(args.model, [record for part in tests.values() for record in part])
    if not args.epochs:
        return {"f1": measure(args.model, benchmark, tests)}
    records = [record for part in benchmark.read(args.folder, "train").values() for record in part]
    results = []
    for seed in args.seeds:
        setting = f"{Path(args.model).name} {args.epochs} {args.learning_rate} {args.split}"
        note = args.output_dir / f"{name} {setting} {seed}.json".replace(" ", "-")
        if not note.is_file():
            model = fine_tune(records, args.output_dir / "model", seed, args)
            note.write_text(json.dumps(measure(model, benchmark, tests)))
            shutil.rmtree(model)
        results.append(json.loads(note.read_bytes()))
    return {"f1": results, "mean": round(mean(x for each in results for x in each.values()), 2)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("benchmarks", nargs="+", choices=BENCHMARKS)
    add("--model", required=True, help="a bundled model, or a plain encoder")
    add("--output-dir", type=Path, default=Path("runs/human"), help="finished runs are skipped")
    add("--epochs", type=int, default=3, help="0 scores the model as it is")
    add("--learning-rate", type=float)
    add("--seeds", nargs="+", type=int, default=[1, 2, 3])
    add("--split", choices=("dev", "test"), default="test")
    add("--about", action="store_true", help="score `about=` on the given targets instead")
    args = parser.parse_args()
    for name in args.benchmarks:
        print(json.dumps({"benchmark": name, "model": args.model, **run(name, args)}), flush=True)
