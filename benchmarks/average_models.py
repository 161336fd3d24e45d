"""Moves a fine-tuned model's weights back toward those it started from, and calibrates it again.

    python benchmarks/average_models.py runs/student runs/tuned runs/entities --data-dir FOLDER

Epochs on the labelled reviews overfit a small model; part of the way back, it validates better
than at either end. Layers that the start lacks were fitted to weights that have now moved, so
`--refit` trains them alone for an epoch.
"""

import argparse
import json
from pathlib import Path

import torch

from dtsa_coref import DtsaCorefModel
from dtsa_coref.checkpoints import SUMMARY
from dtsa_coref.formats.records import load_split, read_records
from dtsa_coref.training.defaults import training_arguments
from dtsa_coref.training.run import calibrate_and_score
from dtsa_coref.training.trainer import DtsaCorefTrainer

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("start", "tuned", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--share", type=float, default=0.5, help="the start's share of the mean")
    parser.add_argument("--refit", metavar="FILE", help="records to train the new layers on")
    parser.add_argument("--data-dir", help="the source files of the real configs")
    args = parser.parse_args()

    model = DtsaCorefModel.from_pretrained(args.tuned)
    start = DtsaCorefModel.from_pretrained(args.start).state_dict()
    for name, weight in model.named_parameters():
        if name in start:
            weight.requires_grad_(False).lerp_(start[name], args.share)

    records = read_records(args.refit) if args.refit else []
    one_epoch = {"num_train_epochs": 1, "per_device_train_batch_size": 64, "save_strategy": "no"}
    arguments = training_arguments(model, records, output_dir=str(args.output), **one_epoch)
    trainer = DtsaCorefTrainer(model, arguments, train_dataset=records)
    if records:
        # The frozen encoder should give the states that it will give in use.
        for module in model.encoder.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
        trainer.train()

    summary = json.loads((args.tuned / SUMMARY).read_bytes())
    configs = summary["validated_on"].split(", ")
    validation = [row for name in configs for row in load_split(name, "validation", args.data_dir)]
    summary["validation"] = calibrate_and_score(trainer, model, validation)
    model.save_pretrained(args.output)
    (args.output / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
