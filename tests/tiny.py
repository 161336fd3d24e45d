"""Tiny encoders and models, made without a network."""

import torch
from helpers import lesson
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

from dtsa_coref import DtsaCorefModel, DtsaCorefProcessor

FAMILIES = ("bert", "roberta", "modernbert")
SPECIAL = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}


def save_encoder(family, folder):
    """WordPiece for BERT, and byte-level BPE for the others, as in the real families."""
    options = {"vocab_size": 400, "special_tokens": list(SPECIAL.values()), "show_progress": False}
    if family == "bert":
        tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(
            initial_alphabet=list("abcdefghijklmnopqrstuvwxyz"), **options
        )
    else:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.post_processor = processors.ByteLevel(trim_offsets=family == "roberta")
        trainer = trainers.BpeTrainer(
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options
        )
    tokenizer.train_from_iterator([row["text"] for row in lesson()], trainer)
    tokenizer.enable_truncation(16)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **SPECIAL).save_pretrained(folder)
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        family,
        vocab_size=400,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=66,
        bos_token_id=0,
        cls_token_id=0,
        pad_token_id=1,
        eos_token_id=2,
        sep_token_id=2,
    )
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def overfit(encoder, records, steps=120, **settings):
    torch.manual_seed(0)
    layers = dict.fromkeys(("finds_opinions", "finds_roles"), "opinions" in records[0])
    model = DtsaCorefModel.from_encoder(encoder, head_size=32, **layers, **settings).eval()
    batch = DtsaCorefProcessor(model.tokenizer, model.config)(records)
    optimizer = torch.optim.AdamW(model.parameters(), 6e-3)
    for _ in range(steps):
        loss = model(**batch).loss
        assert loss.isfinite()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return model
