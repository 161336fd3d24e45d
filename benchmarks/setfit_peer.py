"""SetFit's `AbsaModel` as a peer. It runs in its own environment, without dtsa-coref.

    python benchmarks/setfit_peer.py train.jsonl FOLDER

SetFit works on sentences, so reviews are split, and a name's verdicts are merged afterwards.
"""

import json
import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datasets import Dataset
from setfit import AbsaModel, AbsaTrainer, TrainingArguments

ENCODER, SPACY = "sentence-transformers/all-MiniLM-L6-v2", "en_core_web_sm"
REVIEWS, STEPS = 500, 200
SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.MULTILINE)


def train(file: Path, folder: Path) -> None:
    """Learn the naming mention and the sentiment of each judged entity."""
    records = random.Random(0).sample(
        list(map(json.loads, file.read_bytes().splitlines())), REVIEWS
    )
    rows = []
    for record in records:
        for entity in (entity for entity in record["entities"] if entity["sentiment"]):
            name = entity["name"]
            start = next(m["start"] for m in entity["mentions"] if m["text"] == name)
            for sentence in SENTENCE.finditer(record["text"]):
                if sentence.start() <= start <= sentence.end() - len(name):
                    ordinal = record["text"][sentence.start() : start].count(name)
                    label = entity["sentiment"]
                    rows.append(
                        {"text": sentence[0], "span": name, "label": label, "ordinal": ordinal}
                    )
    model = AbsaModel.from_pretrained(ENCODER, ENCODER, spacy_model=SPACY)
    args = TrainingArguments(
        str(folder / "work"),
        max_steps=STEPS,
        num_iterations=2,
        save_strategy="no",
        report_to="none",
    )
    AbsaTrainer(model, args, train_dataset=Dataset.from_list(rows)).train()
    model.save_pretrained(folder / "aspect", folder / "polarity")


def load(folder: Path) -> Callable[[list[str]], list[dict[str, Any]]]:
    model = AbsaModel.from_pretrained(str(folder / "aspect"), str(folder / "polarity"), SPACY)

    def analyse(texts: list[str]) -> list[dict[str, Any]]:
        sentences = [(row, s) for row, text in enumerate(texts) for s in SENTENCE.findall(text)]
        verdicts: list[dict[str, set[str]]] = [defaultdict(set) for _ in texts]
        for (row, _), aspects in zip(
            sentences, model.predict([s for _, s in sentences]), strict=True
        ):
            for aspect in aspects:
                verdicts[row][aspect["span"].casefold()].add(aspect["polarity"])
        return [
            {
                "entities": [
                    {"name": name, "sentiment": "mixed" if len(labels) > 1 else min(labels)}
                    for name, labels in found.items()
                ]
            }
            for found in verdicts
        ]

    return analyse


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:]))
