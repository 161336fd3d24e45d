"""Averages a fine-tuned model's weights with those it started from, and calibrates it again.

    python benchmarks/average_models.py runs/student runs/tuned runs/entities --data-dir FOLDER

Epochs on the labelled reviews overfit a small model; halfway back, it validates better than at
either end.
"""

import argparse
import json
from pathlib import Path

from transformers import TrainingArguments

from dtsa_coref import DtsaCorefModel
from dtsa_coref.checkpoints import SUMMARY
from dtsa_coref.formats.records import load_split
from dtsa_coref.training.run import calibrate_scores
from dtsa_coref.training.trainer import DtsaCorefTrainer

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("start", "tuned", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--data-dir", help="the source files of the real configs")
    args = parser.parse_args()

    model = DtsaCorefModel.from_pretrained(args.tuned)
    start = DtsaCorefModel.from_pretrained(args.start).state_dict()
    model.load_state_dict({name: (w + start[name]) / 2 for name, w in model.state_dict().items()})

    summary = json.loads((args.tuned / SUMMARY).read_bytes())
    validation = load_split(summary["validated_on"], "validation", args.data_dir)
    trainer = DtsaCorefTrainer(model, TrainingArguments(str(args.output), use_cpu=True))
    calibrate_scores(trainer, model, validation)
    scores = trainer.evaluate(validation)
    summary["validation"] = {key.removeprefix("eval_"): value for key, value in scores.items()}
    model.save_pretrained(args.output)
    (args.output / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
