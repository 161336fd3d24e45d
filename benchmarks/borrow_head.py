"""Puts a trained model's head on a plain encoder, as an adapter that is ready to be trained.

    python benchmarks/borrow_head.py large FacebookAI/xlm-roberta-base runs/start --lora-rank 32

The head reads the encoder through one linear layer. That layer is fitted so that, at the edges of
words, the new encoder gives the head what the old one gave, as nearly as a linear map can.
"""

import argparse
import random
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from dtsa_coref import DtsaCorefModel
from dtsa_coref.checkpoints import adapter
from dtsa_coref.formats.splits import load_split
from dtsa_coref.prediction.loading import ModelOptions, load_pipeline
from dtsa_coref.processing_dtsa_coref import DtsaCorefProcessor, token_batches

REVIEWS, RIDGE = 300, 0.05


@torch.no_grad()
def word_states(model: DtsaCorefModel, texts: list[str]) -> dict[tuple[int, int, int], Tensor]:
    """The encoder's states by review, side (a word's start or its end) and character offset."""
    processor, found = DtsaCorefProcessor(model.tokenizer, model.config), {}
    encodings = processor.encode(texts)
    for rows in token_batches([len(encoding) for encoding in encodings], 1024, 64):
        batch = processor.pad([encodings[row] for row in rows])
        states = model.encoder(batch["input_ids"], batch["attention_mask"])[0].float()
        for at, token, side in batch["word_ids"].nonzero().tolist():
            found[rows[at], side, int(encodings[rows[at]].offsets[token, side])] = states[at, token]
    return found


def fit_linear(inputs: Tensor, outputs: Tensor) -> dict[str, Tensor]:
    """A linear layer's weights, by ridge regression."""
    centred = inputs - inputs.mean(0)
    penalty = RIDGE * len(inputs) * centred.var(0).median() * torch.eye(inputs.shape[1])
    weight = torch.linalg.solve(centred.T @ centred + penalty, centred.T @ outputs).T
    return {"weight": weight, "bias": outputs.mean(0) - weight @ inputs.mean(0)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lender")
    parser.add_argument("encoder")
    parser.add_argument("output", type=Path)
    parser.add_argument("--lora-rank", type=int, required=True)
    parser.add_argument("--lora-from-layer", type=int, default=0)
    parser.add_argument("--data-dir", help="the source files of the real configs")
    args = parser.parse_args()

    torch.manual_seed(0)
    lender = load_pipeline(ModelOptions(args.lender)).runner.eval()
    model = DtsaCorefModel.from_encoder(args.encoder, head_size=lender.config.head_size).eval()
    splits = (load_split(name, "train", args.data_dir) for name in ("real_all", "real_feedback"))
    short = [record["text"] for split in splits for record in split if len(record["text"]) < 600]
    texts = random.Random(0).sample(short, REVIEWS)
    old, new = word_states(lender, texts), word_states(model, texts)
    shared = sorted(old.keys() & new.keys())
    inputs = torch.stack([new[edge] for edge in shared])
    with torch.no_grad():
        wanted = lender.head.float().project[0](torch.stack([old[edge] for edge in shared]))
        wanted = F.layer_norm(wanted, wanted.shape[1:])
        layer = fit_linear(inputs, wanted)
    fitted = {f"project.0.{name}": values for name, values in layer.items()}
    model.head.load_state_dict({**lender.head.state_dict(), **fitted})
    left = (F.linear(inputs, **layer) - wanted).var(0).sum() / wanted.var(0).sum()
    print(f"The fit explains {1 - left:.0%} of the variance, at {len(shared):,} edges of words.")

    encoder = {"name": args.encoder, "fingerprint": adapter.fingerprint(model)}
    lora = adapter.add_lora(model, args.lora_rank, args.lora_from_layer)
    adapter.save_adapter(model, lora, encoder, args.output)
