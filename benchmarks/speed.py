"""Times dtsa-coref and its peers on the same reviews, and prints Markdown. Use an idle machine.

    python benchmarks/speed.py --output-dir runs/speed [--setfit-python PYTHON] [--dual-path FOLDER]

Each system runs in a process of its own. The slow ones read every eighth review in order of
length, and their rate is scaled by words.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import evaluate
import torch
from datasets import load_dataset
from transformers import AutoModel

import dtsa_coref
from dtsa_coref.checkpoints import NAMES
from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.splits import load_split
from dtsa_coref.metrics.cluster_f1.scoring import score
from dtsa_coref.prediction.loading import ModelOptions, load_pipeline

HERE = Path(__file__).parent
COMMAND = [sys.executable, "-m", "dtsa_coref"]
BACKENDS = {
    "torch": ("torch", "auto"),
    "openvino": ("openvino", "auto"),
    "int8": ("openvino", "int8"),
}


def seconds(action: Callable[[], Any]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def run(*command: Any, check: bool = True) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if check and done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def make_workloads(data_dir: str | None) -> dict[str, list[str]]:
    texts = list(load_dataset("dtsa_coref", "real_unlabelled", data_dir=data_dir)["train"]["text"])
    random.Random(1).shuffle(texts)
    words = " ".join(texts[-1000:]).split()
    return {
        "ordinary": texts[:1024],
        "short": [text for text in texts if len(text.split()) <= 20][:1024],
        "long": [" ".join(words[start : start + 5000]) for start in range(0, 20_000, 5000)],
    }


def compare_systems(args: argparse.Namespace, workloads: dict[str, list[str]]) -> None:
    folder = args.output_dir
    validation = load_split("real_all", "validation", args.data_dir)
    data = {**workloads, "scored": [record["text"] for record in validation]}
    (folder / "workloads.json").write_text(json.dumps(data))
    systems = {"yardstick": [sys.executable, "yardstick"]}
    for model in args.models:
        for name in args.backends:
            backend, dtype = BACKENDS[name]
            load_pipeline(ModelOptions(model, dtype, backend=backend))  # Exports, untimed.
            systems[f"{model}, {name}"] = [sys.executable, "ours", model, backend, dtype]
    if args.dual_path:
        systems["dual path"] = [sys.executable, "ours", args.dual_path, *BACKENDS["torch"]]
    if args.setfit_python:
        if not (folder / "setfit" / "polarity").is_dir():
            write_records(
                load_split("real_all", "train", args.data_dir).copy, folder / "train.jsonl"
            )
            run(
                args.setfit_python,
                HERE / "setfit_peer.py",
                folder / "train.jsonl",
                folder / "setfit",
            )
        systems["SetFit"] = [args.setfit_python, "setfit", folder / "setfit"]

    print(
        "| System | Ordinary /s | × yardstick | % of own encoder | Short /s | 5,000 words /s",
        end="",
    )
    print(
        " | One review, ms | Start, s | Peak MB | Flat F1 | Strict F1 |",
        "|---" * 11 + "|",
        sep="\n",
    )
    yardstick = 0.0
    for name, (python, *system) in systems.items():
        printed = run(python, HERE / "time_system.py", folder / "workloads.json", *system)
        result = json.loads(printed.splitlines()[-1])
        yardstick = yardstick or result["ordinary"]
        scores = {}
        if "entities" in result:
            scores = score(result["entities"], [record["entities"] for record in validation])
        cells = [
            f"{result['ordinary']:.1f}",
            f"{result['ordinary'] / yardstick:.1f}",
            f"{100 * result['ordinary'] / result['bare']:.0f}" if "bare" in result else "",
            f"{result['short']:.0f}",
            f"{result['long']:.2f}",
            f"{1000 * result['latency']:.0f}",
            f"{result['start']:.1f}",
            f"{result['megabytes']:.0f}",
            *(f"{100 * scores[key]:.1f}" if scores else "" for key in ("flat_f1", "strict_f1")),
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def time_interfaces(args: argparse.Namespace, workloads: dict[str, list[str]]) -> None:
    def predict(name: str, texts: list[str]) -> Callable[[], str]:
        file = args.output_dir / f"{name}.jsonl"
        write_records(lambda: ({"text": text} for text in texts), file)
        return lambda: run(
            *COMMAND, "predict", file, "-o", file.with_suffix(".out.jsonl"), "--overwrite"
        )

    model = AutoModel.from_pretrained(dtsa_coref.checkpoint("small")).train()
    records = load_split("all", "train")
    gold = [record["entities"] for record in records]
    batch = dtsa_coref.DtsaCorefProcessor(model.tokenizer, model.config)(records[:8])
    optimizer, metric = (
        torch.optim.AdamW(model.parameters(), fused=True),
        evaluate.load("cluster_f1"),
    )

    def step() -> None:
        model(**batch).loss.backward()
        optimizer.step()

    step()
    imports = "from transformers import AutoModel, AutoTokenizer, BertModel, Pipeline"
    actions = {
        "`--help`": lambda: run(*COMMAND, "--help"),
        "A usage error": lambda: run(*COMMAND, "predict", "--dtype", check=False),
        "Importing the transformers classes": lambda: run(sys.executable, "-c", imports),
        "`predict --text`": lambda: run(*COMMAND, "predict", "--text", workloads["short"][0]),
        **{f"`predict`, {len(t):,} {n} reviews": predict(n, t) for n, t in workloads.items()},
        "`predict`, ten times the short reviews": predict("many", workloads["short"] * 10),
        "`load_dataset`, `all`, cached": lambda: load_dataset("dtsa_coref", "all"),
        f"The metric, {len(gold):,} reviews": lambda: metric.compute(
            predictions=gold, references=gold
        ),
        f"A float32 training step of `small`, {batch['input_ids'].numel()} tokens": step,
    }
    analyze = load_pipeline(ModelOptions())
    for text in ("It broke. " * 1000, "It broke. " * 10_000):
        actions[f"The pipeline, one review of {len(text):,} characters"] = lambda t=text: analyze(t)
    print("\n| With `small` | Seconds |\n|---|---|")
    for name, action in actions.items():
        print(f"| {name} | {seconds(action):.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", type=Path, required=True)
    parser.add_argument("--data-dir", help="the source files of the real configs")
    parser.add_argument("--models", nargs="+", default=NAMES)
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    parser.add_argument("--setfit-python", help="an interpreter with setfit[absa], en_core_web_sm")
    parser.add_argument("--dual-path", help="a trained dual-path checkpoint")
    arguments = parser.parse_args()
    arguments.output_dir.mkdir(parents=True, exist_ok=True)
    reviews = make_workloads(arguments.data_dir)
    compare_systems(arguments, reviews)
    if "small" in arguments.models:
        time_interfaces(arguments, reviews)
