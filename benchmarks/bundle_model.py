"""Puts a finished run into the package as `small` or `base`, scores it, and writes its card.

python benchmarks/bundle_model.py small runs/small --recipe TEXT --own-files TEXT
"""

import argparse
import json
import shutil
from pathlib import Path

from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from dtsa_coref.checkpoints import FOLDER, NAMES, SUMMARY
from dtsa_coref.evaluation.analysis import analyse
from dtsa_coref.formats.records import load_split
from dtsa_coref.prediction.loading import ModelOptions, load_pipeline
from dtsa_coref.publishing.model_card import model_card

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("run", type=Path)
    parser.add_argument("--recipe", required=True, help="a paragraph for the card")
    parser.add_argument("--own-files", required=True, help="what the run's --train-file held")
    parser.add_argument("--drawn-from", nargs="+", default=[], help="the configs behind that file")
    parser.add_argument("--data-dir", help="the source files of the real configs")
    args = parser.parse_args()

    target = FOLDER / args.name
    if args.name == "base":
        shutil.rmtree(target)
        shutil.copytree(args.run / "adapter", target)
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
    config["languages"] = ["en"]
    if args.name == "small":
        # The package holds the code itself.
        kinds = ("Config", "Model", "Processor")
        config["auto_map"] = {f"Auto{kind}": f"installed.DtsaCoref{kind}" for kind in kinds}
    (target / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")

    summary = json.loads((args.run / SUMMARY).read_bytes())
    summary.update(license="apache-2.0", recipe=args.recipe, own_files_are=args.own_files)
    summary["datasets"] += args.drawn_from
    configs = summary["validated_on"].split(", ")
    test = [row for config in configs for row in load_split(config, "test", args.data_dir)]
    analyze = load_pipeline(ModelOptions(args.name))
    result = analyse(analyze(test), test, worst=0)
    summary["test"] = result["overall"]
    (target / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
    card = model_card(f"NAME/dtsa-coref-{args.name}", analyze.model.config, summary)
    card.save(target / "README.md")
