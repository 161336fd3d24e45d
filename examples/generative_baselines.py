"""The paper's generative baselines: BART or T5 writes a review's targets in one of three forms.

    python examples/generative_baselines.py --model google-t5/t5-small --template extraction \
        --train train.jsonl --validation validation.jsonl --test test.jsonl --output-dir runs/t5

The files hold records. Predictions for the test file are left in `predictions.jsonl`, as records.
"""

import argparse
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)
from transformers.trainer_utils import get_last_checkpoint

from dtsa_coref.batching_dtsa_coref import limit_kernel_caches
from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.paper_labels import Target, entities_from_targets
from dtsa_coref.formats.records import read_records
from dtsa_coref.metrics.cluster_f1.scoring import score
from dtsa_coref.pipeline_dtsa_coref import fastest_dtype
from dtsa_coref.records_dtsa_coref import Entity, Record, derive_targets

OPINIONS = {"positive": "great", "negative": "bad", "mixed": "ok"}
SENTIMENT_OF = {word: sentiment for sentiment, word in OPINIONS.items()}
# Each template: how a target is written, what joins its names, and how it is read back.
TEMPLATES = {
    "seq2seq": ("[ {path} ] {sentiment}", " ] [ ", r"\[(.+)\] ?(positive|negative|mixed)"),
    "extraction": ("({path}, {sentiment})", " > ", r"\((.+), ?(positive|negative|mixed)\)"),
    "paraphrase": ("{path} is {opinion}", " of the ", r"(.+) is (great|bad|ok)"),
}


def spell(entities: Sequence[Entity], template: str) -> str:
    form, joint, _ = TEMPLATES[template]
    written = []
    for target in derive_targets(entities):
        path = joint.join(target["path"][:: -1 if template == "paraphrase" else 1])
        sentiment = target["sentiment"]
        written.append(form.format(path=path, sentiment=sentiment, opinion=OPINIONS[sentiment]))
    return " ; ".join(written) or "none"


def read(output: str, text: str, template: str) -> list[Entity]:
    """Entities from generated text. Names that the review lacks stay, and count against it."""
    _, joint, pattern = TEMPLATES[template]
    targets: list[Target] = []
    for piece in output.split(";"):
        if match := re.fullmatch(pattern, piece.strip()):
            names = match[1].split(joint)[:: -1 if template == "paraphrase" else 1]
            if path := [name.strip() for name in names if name.strip()]:
                targets.append((path, SENTIMENT_OF.get(match[2], match[2])))
    return entities_from_targets(text, targets, Counter(), keep_unfound=True)


def run(
    model_name: str,
    template: str,
    splits: dict[str, list[Record]],
    folder: Path,
    epochs: float = 30,
    seed: int = 42,
    learning_rate: float | None = None,
    dropout: float | None = None,
) -> list[Record]:
    """Train, keep the best epoch on validation if there is any, and label the test split."""
    set_seed(seed)
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    config = AutoConfig.from_pretrained(model_name)
    if dropout is not None:
        config.update({key: dropout for key in config.to_dict() if "dropout" in key})
    model = AutoModelForSeq2SeqLM.from_pretrained(model_name, config=config, dtype=torch.float32)
    # BART's defaults forbid repeated phrases, and paths repeat their ancestors.
    model.generation_config.update(no_repeat_ngram_size=0, num_beams=1, early_stopping=False)
    limit = getattr(model.config, "max_position_embeddings", None)

    def encode(records: list[Record]) -> list[dict[str, Any]]:
        rows = [
            dict(tokenizer(r["text"], text_target=spell(r["entities"], template))) for r in records
        ]
        if limit and any(len(row["input_ids"]) > limit for row in rows):
            raise ValueError(f"{model_name} cannot read reviews of more than {limit} tokens.")
        return rows

    def decode(generated: Any, records: list[Record]) -> list[list[Entity]]:
        ids = np.where(generated < 0, tokenizer.pad_token_id, generated)
        outputs = tokenizer.batch_decode(ids, skip_special_tokens=True)
        return [read(o, r["text"], template) for o, r in zip(outputs, records, strict=True)]

    # Generation is far faster on batches of similar length.
    validation = sorted(splits["validation"], key=lambda record: len(record["text"]))
    order = sorted(range(len(splits["test"])), key=lambda i: len(splits["test"][i]["text"]))
    test, train = [splits["test"][i] for i in order], encode(splits["train"])
    device = torch.accelerator.current_accelerator(True) or torch.device("cpu")
    has_bf16 = fastest_dtype(device) == torch.bfloat16
    limit_kernel_caches()
    trainer = Seq2SeqTrainer(
        model,
        Seq2SeqTrainingArguments(
            output_dir=str(folder),
            num_train_epochs=epochs,
            learning_rate=learning_rate or (3e-4 if model.config.model_type == "t5" else 5e-5),
            warmup_steps=0.06,
            per_device_train_batch_size=8,
            per_device_eval_batch_size=32,
            train_sampling_strategy="group_by_length",
            eval_strategy="epoch" if validation else "no",
            save_strategy="epoch",
            save_total_limit=1,
            load_best_model_at_end=bool(validation),
            metric_for_best_model="strict_f1" if validation else None,
            predict_with_generate=True,
            generation_max_length=max(len(row["labels"]) for row in train) + 8,
            use_cpu=device.type == "cpu",
            bf16=has_bf16,
            bf16_full_eval=has_bf16,
            report_to="none",
            seed=seed,
        ),
        data_collator=DataCollatorForSeq2Seq(tokenizer, model),
        train_dataset=train,
        eval_dataset=encode(validation),
        compute_metrics=lambda result: score(
            decode(result.predictions, validation), [record["entities"] for record in validation]
        ),
    )
    # The Trainer would also group evaluation by length, in an order of its own.
    trainer._get_eval_sampler = torch.utils.data.SequentialSampler
    trainer.train(resume_from_checkpoint=get_last_checkpoint(folder))
    trainer.compute_metrics = lambda _: {}
    found = dict(zip(order, decode(trainer.predict(encode(test)).predictions, test), strict=True))
    return [
        {**record, "entities": found[i], "targets": derive_targets(found[i])}
        for i, record in enumerate(splits["test"])
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="such as facebook/bart-base")
    parser.add_argument("--template", choices=TEMPLATES, required=True)
    for split in ("train", "validation", "test"):
        parser.add_argument(f"--{split}", required=True)
    parser.add_argument("--output-dir", type=Path, required=True)
    parser.add_argument("--epochs", type=float, default=30)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--dropout", type=float, help="0 is faster on a CPU")
    parser.add_argument("--seed", type=int, default=42)
    args = parser.parse_args()

    data = {split: read_records(vars(args)[split]) for split in ("train", "validation", "test")}
    settings = (args.output_dir, args.epochs, args.seed, args.learning_rate, args.dropout)
    predicted = run(args.model, args.template, data, *settings)
    write_records(lambda: predicted, args.output_dir / "predictions.jsonl")
    print(score(*([record["entities"] for record in side] for side in (predicted, data["test"]))))
