"""Trains the paper's systems, and prints its Tables 1 to 5 and Figure 3 as Markdown.

    python benchmarks/paper_tables.py --output-dir runs/paper

The defaults are of the paper's size, and need a GPU. Finished runs are skipped, and a stopped
one resumes. `--corpus DIR` reads DIR/DOMAIN/{train,validation,test}.jsonl in place of our data.
"""

import argparse
import json
import re
import runpy
import shutil
import time
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from statistics import mean
from typing import Any

from dtsa_coref.checkpoints import SUMMARY
from dtsa_coref.evaluation.analysis import has_coreference, paired_bootstrap
from dtsa_coref.evaluation.pairing import pair_predictions
from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.records import read_records
from dtsa_coref.formats.splits import load_split
from dtsa_coref.metrics.cluster_f1.scoring import score
from dtsa_coref.prediction.loading import ModelOptions, load_pipeline
from dtsa_coref.records_dtsa_coref import Record
from dtsa_coref.training.run import train
from dtsa_coref.training.settings import TrainingSettings

SPLITS = ("train", "validation", "test")
OTHER_CLUSTERS = "dual_path-other-clusters"
ENCODER_SYSTEMS = ("entity", "dual_path", "seq2struct")
GENERATIVE_SYSTEMS = (
    "bart-seq2seq",
    "bart-extraction",
    "bart-paraphrase",
    "t5-extraction",
    "t5-paraphrase",
)
Splits = dict[str, list[Record]]
Corpus = dict[str, Splits]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--output-dir", type=Path, required=True)
    add("--corpus", type=Path, help="your own converted files")
    add("--data-dir", help="the source files of our real configs")
    add("--domains", nargs="+", default=["book", "clothing", "restaurant", "hotel"])
    systems = [*ENCODER_SYSTEMS, *GENERATIVE_SYSTEMS]
    add("--systems", nargs="*", choices=systems, default=systems)
    add("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    add("--epochs", type=float, default=30)
    add("--pooled", action="store_true", help="train once on all domains, and score them apart")
    add("--encoder", default="FacebookAI/roberta-base")
    add("--bart", default="facebook/bart-base")
    add("--t5", default="google-t5/t5-base")
    for family in ("bart", "t5"):
        add(f"--{family}-epochs", type=float, help="--epochs by default")
        add(f"--{family}-learning-rate", type=float)
        add(f"--{family}-last-epoch", action="store_true", help="do not validate, which is slow")
    add("--learning-rate", type=float, default=3e-5, help="of the encoder systems")
    add("--head-learning-rate", type=float)
    add("--encoder-dropout", type=float, help="of the generative systems too")
    add("--lora-rank", type=int, default=0)
    add("--coref-weight", type=float, default=0.1, help="alpha")
    add("--other-clusters", type=Path, help="DIR/DOMAIN/train.jsonl from annotate, for Figure 3")
    add("--llm", type=Path, help="DIR/DOMAIN/test.jsonl from annotate --task targets")
    return parser.parse_args()


def load_corpus(args: argparse.Namespace) -> Corpus:
    def load(domain: str, split: str) -> list[Record]:
        if args.corpus:
            return read_records(args.corpus / domain / f"{split}.jsonl")
        return load_split(f"real_{domain}", split, args.data_dir)

    return {domain: {split: load(domain, split) for split in SPLITS} for domain in args.domains}


def run_encoder(
    system: str, splits: Splits, folder: Path, seed: int, args: argparse.Namespace
) -> list[Record]:
    for split in ("train", "validation"):
        write_records(splits[split].copy, folder / f"{split}.jsonl")
    if not (folder / "model" / SUMMARY).is_file():
        settings = TrainingSettings(
            output_dir=str(folder / "model"),
            train_file=[str(folder / "train.jsonl")],
            validation_file=[str(folder / "validation.jsonl")],
            encoder=args.encoder,
            head="entity" if system == "entity" else "dual_path",
            coref_weight={"entity": None, "seq2struct": 0.0}.get(system, args.coref_weight),
            lora_rank=args.lora_rank,
            head_learning_rate=args.head_learning_rate,
            encoder_dropout=args.encoder_dropout,
        )
        train(settings, num_train_epochs=args.epochs, learning_rate=args.learning_rate, seed=seed)
    # The paper filters nothing by score, so no system does here.
    return load_pipeline(ModelOptions(str(folder / "model"), min_score=0.0))(splits["test"])


def run_generator(
    system: str, splits: Splits, folder: Path, seed: int, args: argparse.Namespace
) -> list[Record]:
    family, _, template = system.partition("-")
    name, epochs, rate = (vars(args)[family + key] for key in ("", "_epochs", "_learning_rate"))
    if vars(args)[f"{family}_last_epoch"]:
        splits = {**splits, "validation": []}
    script = Path(__file__).parent.parent / "examples" / "generative_baselines.py"
    settings = (folder / "model", epochs or args.epochs, seed, rate, args.encoder_dropout)
    records = runpy.run_path(str(script))["run"](name, template, splits, *settings)
    shutil.rmtree(folder / "model")
    return records


def run_once(
    system: str, splits: Splits, folder: Path, seed: int, args: argparse.Namespace
) -> tuple[list[Record], float]:
    """Test predictions and seconds taken, from an earlier run where there is one."""
    ignored = ("output_dir", "systems", "seeds", "llm", "other_clusters", "data_dir")
    ignored += ("coref_weight",) * (not system.startswith("dual_path"))
    ignored += tuple(family for family in ("bart", "t5") if not system.startswith(family))
    settings = {key: str(value) for key, value in vars(args).items() if not key.startswith(ignored)}
    note, predictions = folder / "run.json", folder / "predictions.jsonl"
    if not note.is_file():
        started = time.perf_counter()
        run = run_generator if system in GENERATIVE_SYSTEMS else run_encoder
        records = run(system, splits, folder, seed, args)
        write_records(records.copy, predictions)
        note.write_text(
            json.dumps({"settings": settings, "seconds": time.perf_counter() - started})
        )
    stored = json.loads(note.read_bytes())
    if stored["settings"] != settings:
        raise ValueError(f"{folder} was run with other settings. Choose another --output-dir.")
    return pair_predictions(predictions, splits["test"]), stored["seconds"]


def run_system(
    system: str, corpus: Corpus, args: argparse.Namespace
) -> tuple[dict[str, list[list[Record]]], float]:
    """For each domain, the test predictions of each seed; and the mean seconds of a seed."""
    pools = {"pooled": list(corpus)} if args.pooled else {domain: [domain] for domain in corpus}
    found: dict[str, list[list[Record]]] = {domain: [] for domain in corpus}
    total = 0.0
    for seed in args.seeds:
        for name, domains in pools.items():
            splits = {s: [record for d in domains for record in corpus[d][s]] for s in SPLITS}
            folder = args.output_dir / system / name / str(seed)
            records, seconds = run_once(system, splits, folder, seed, args)
            total += seconds
            remaining = iter(records)
            for domain in domains:
                found[domain].append([next(remaining) for _ in corpus[domain]["test"]])
    return found, total / len(args.seeds)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    cells = [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in x] for x in lines]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in cells), sep="\n")


def print_corpus(corpus: Corpus, other: Corpus) -> None:
    def clusters(domain: str, source: str, records: list[Record]) -> list[Any]:
        sizes = [len(e["mentions"]) for r in records for e in r["entities"] if e["mentions"][1:]]
        count = sum(has_coreference(record["entities"]) for record in records)
        return [domain, source, count, 100 * count / len(records), float(mean(sizes or [0]))]

    rows = [clusters(d, "corpus", sum(splits.values(), [])) for d, splits in corpus.items()]
    rows += [clusters(d, "other, training only", splits["train"]) for d, splits in other.items()]
    header = ("Domain", "Source", "Reviews with a cluster", "%", "Mentions a cluster")
    print_table("Table 1: clusters", header, rows)

    def sentences(splits: Splits) -> float:
        texts = [record["text"].strip() for records in splits.values() for record in records]
        return float(mean(len(re.split(r"(?<=[.!?])\s+", text)) for text in texts))

    rows = [[d, *map(len, splits.values()), sentences(splits)] for d, splits in corpus.items()]
    print_table("Table 2: splits", ("Domain", *SPLITS, "Sentences a review"), rows)


def print_results(corpus: Corpus, results: dict[str, Any], seconds: dict[str, float]) -> None:
    def row(system: str, key: str = "strict_f1", clustered: bool | None = None) -> list[float]:
        means = []
        for domain, splits in corpus.items():
            gold = [record["entities"] for record in splits["test"]]
            rows = [i for i, g in enumerate(gold) if clustered in (None, has_coreference(g))]
            runs = [[run[i]["entities"] for i in rows] for run in results[system][domain]]
            means.append(100 * mean(score(run, [gold[i] for i in rows])[key] for run in runs))
        return [*means, mean(means)]

    columns = (*corpus, "Average")
    minutes = {system: value / 60 for system, value in seconds.items()}
    rows = [[system, *row(system), minutes.get(system, "")] for system in results]
    print_table("Table 3: strict F1", ("System", *columns, "Minutes a seed"), rows)
    compared = [system for system in ENCODER_SYSTEMS if system in results]
    kinds = {"with": True, "without": False}
    rows = [[s, k, *row(s, clustered=v)] for s in compared for k, v in kinds.items()]
    print_table("Table 4: strict F1 by coreference", ("System", "Clusters", *columns), rows)
    rows = [[system, key, *row(system, key)] for system in compared for key in ("strict_f1", "f1")]
    print_table("Table 5: strict against cluster F1", ("System", "Metric", *columns), rows)
    if OTHER_CLUSTERS in results:
        rows = [[s, *row(s)] for s in ("seq2struct", "dual_path", OTHER_CLUSTERS) if s in results]
        print_table("Figure 3: strict F1 by the source of clusters", ("System", *columns), rows)

    def first_seed(system: str) -> list[Any]:
        return [record["entities"] for domain in corpus for record in results[system][domain][0]]

    gold = [record["entities"] for splits in corpus.values() for record in splits["test"]]
    rows = [
        [f"{a} less {b}", *(100 * x for x in paired_bootstrap(first_seed(a), first_seed(b), gold))]
        for a, b in combinations(compared, 2)
    ]
    title = "Paired bootstrap, 95%: strict F1 over all test reviews, first seed"
    print_table(title, ("Systems", "Difference", "From", "To"), rows)


def main() -> None:
    args = parse_arguments()
    corpus = load_corpus(args)
    other: Corpus = {
        domain: {**splits, "train": read_records(args.other_clusters / domain / "train.jsonl")}
        for domain, splits in (corpus.items() if args.other_clusters else ())
    }
    results, seconds = {}, {}
    for system in [*args.systems, *([OTHER_CLUSTERS] if other else [])]:
        data = other if system == OTHER_CLUSTERS else corpus
        results[system], seconds[system] = run_system(system, data, args)
    if args.llm:
        results["five-shot LLM"] = {
            domain: [pair_predictions(args.llm / domain / "test.jsonl", splits["test"])]
            for domain, splits in corpus.items()
        }
    print_corpus(corpus, other)
    print_results(corpus, results, seconds)


if __name__ == "__main__":
    main()
