"""Puts a finished run into the package as a bundled model, scores it, and writes its card.

    python benchmarks/bundle_model.py large runs/large --recipe TEXT --drawn-from real_all hard

The scores on each config's test split are also left in the run's folder, as `evaluate` gives them.
"""

import argparse
import json
import shutil
from pathlib import Path

from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from dtsa_coref.checkpoints import FOLDER, NAMES, SUMMARY, adapter
from dtsa_coref.evaluation.analysis import analyse, score_records
from dtsa_coref.formats.splits import load_split
from dtsa_coref.prediction.loading import ModelOptions, load_pipeline
from dtsa_coref.publishing.model_card import model_card

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("run", type=Path)
    parser.add_argument("--recipe", required=True, help="a paragraph for the card")
    parser.add_argument("--drawn-from", nargs="+", required=True, help="the configs trained on")
    parser.add_argument("--started-from", help="for the card, in place of a folder's name")
    parser.add_argument("--data-dir", help="the source files of the real configs")
    args = parser.parse_args()

    target = FOLDER / args.name
    if args.name != "small":
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(args.run / "adapter", target)
        adapter.pack(target)
    else:
        # The config still says float32, which is how it runs.
        weights = {k: w.half() for k, w in load_file(args.run / "model.safetensors").items()}
        save_file(weights, target / "model.safetensors", {"format": "pt"})
        for name in ("config.json", "tokenizer_config.json"):
            shutil.copyfile(args.run / name, target / name)
        Tokenizer.from_file(str(args.run / "tokenizer.json")).save(
            str(target / "tokenizer.json"), pretty=False
        )
    config = json.loads((target / "config.json").read_bytes())
    config = {k: v for k, v in config.items() if k not in ("auto_map", "custom_pipelines")}
    config["languages"] = None if args.name == "multilingual" else ["en"]
    if args.name == "small":
        # The package holds the code itself.
        kinds = ("Config", "Model", "Processor")
        config["auto_map"] = {f"Auto{kind}": f"installed.DtsaCoref{kind}" for kind in kinds}
    (target / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")

    summary = json.loads((args.run / SUMMARY).read_bytes())
    summary.update(license="apache-2.0", recipe=args.recipe, datasets=args.drawn_from, own_files=0)
    summary["started_from"] = args.started_from or summary["started_from"]
    analyze, found, test = load_pipeline(ModelOptions(args.name)), [], []
    for config in summary["validated_on"].split(", "):
        records = load_split(config, "test", args.data_dir)
        predictions = analyze(records)
        result = analyse(predictions, records, worst=0)
        (args.run / f"test-{config}.json").write_text(json.dumps(result, indent=2) + "\n")
        found, test = found + predictions, test + records
    summary["test"] = {"reviews": len(test), **score_records(found, test)}
    (target / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
    card = model_card(f"NAME/dtsa-coref-{args.name}", analyze.model.config, summary)
    card.save(target / "README.md")
