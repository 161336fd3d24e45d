"""Saves the gradients of one global batch, as the weight changes of one step of plain SGD."""

import os
import sys

import torch
from helpers import lesson, opinion_lesson
from safetensors.torch import save_file
from transformers import TrainingArguments

from dtsa_coref import DtsaCorefModel
from dtsa_coref.training.trainer import DtsaCorefTrainer

encoder, folder = sys.argv[1:]
ranks = int(os.environ.get("WORLD_SIZE", 1))
for accumulation in (1, 4 // ranks):
    torch.manual_seed(0)
    model = DtsaCorefModel.from_encoder(encoder)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
    args = TrainingArguments(
        folder,
        use_cpu=True,
        max_steps=1,
        optim="sgd",
        learning_rate=1.0,
        max_grad_norm=0,
        save_strategy="no",
        gradient_accumulation_steps=accumulation,
        per_device_train_batch_size=4 // ranks // accumulation,
    )
    assert args.world_size == ranks
    DtsaCorefTrainer(
        model,
        args,
        head_learning_rate=1.0,
        batch_tokens=10_000,
        train_embeddings=True,
        train_dataset=lesson()[:2] + opinion_lesson()[:2],
    ).train()
    if args.should_save:
        changes = {
            name: before[name] - weight.detach() for name, weight in model.named_parameters()
        }
        save_file(changes, f"{folder}/{ranks}x{accumulation}.safetensors")
if ranks > 1:
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
