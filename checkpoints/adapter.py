"""A model stored as a LoRA adapter and a head, without the encoder that they were trained on."""

import hashlib
import json
from pathlib import Path
from typing import Any

import peft
import torch
from safetensors.torch import load_file, save_file
from transformers.utils import logging

from ..configuration_dtsa_coref import DtsaCorefConfig
from ..modeling_dtsa_coref import DtsaCorefModel

HEAD, ENCODER = "head.safetensors", "encoder.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"


def fingerprint(model: DtsaCorefModel) -> str:
    """SHA-256 of the encoder's weights and vocabulary, whatever files they came in."""
    digest = hashlib.sha256(json.dumps(sorted(model.tokenizer.get_vocab().items())).encode())
    for _, weight in sorted(model.encoder.named_parameters()):
        digest.update(weight.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def add_lora(model: DtsaCorefModel, rank: int) -> Any:
    """Freeze the encoder and adapt its linear layers, in place. Returns peft's handle."""
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    return peft.get_peft_model(model.encoder, config)


def continue_lora(model: DtsaCorefModel, folder: Path) -> Any:
    """Turn the model merged from `folder` back into its encoder and a trainable adapter."""
    model.encoder.load_state_dict(_plain_model(folder).encoder.state_dict())
    return peft.PeftModel.from_pretrained(model.encoder, str(folder), is_trainable=True)


def rank_of(folder: Path) -> int | None:
    """The rank of the folder's adapter, if it holds one."""
    return peft.LoraConfig.from_pretrained(str(folder)).r if (folder / ENCODER).is_file() else None


def encoder_of(folder: Path) -> dict[str, str]:
    return json.loads((folder / ENCODER).read_bytes())


def save_adapter(model: DtsaCorefModel, lora: Any, encoder: dict[str, str], folder: Path) -> None:
    """Write the trained weights alone, in 16 bits. `encoder` has a `name` and a `fingerprint`."""
    folder.mkdir(parents=True, exist_ok=True)
    adapter = peft.get_peft_model_state_dict(lora, save_embedding_layers=False)
    for name, weights in ((ADAPTER_WEIGHTS, adapter), (HEAD, model.head.state_dict())):
        save_file({k: w.cpu().half() for k, w in weights.items()}, folder / name, {"format": "pt"})
    lora.peft_config["default"].save_pretrained(str(folder))
    model.config.save_pretrained(folder)
    (folder / ENCODER).write_text(json.dumps(encoder, indent=2) + "\n", encoding="utf-8")


def _plain_model(folder: Path) -> DtsaCorefModel:
    """Fetch the adapter's encoder, and check that it is the one that was trained on."""
    encoder = encoder_of(folder)
    # The report of unused tensors would only alarm: the fingerprint checks all that are used.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        plain = DtsaCorefModel.from_encoder(encoder["name"])
    except OSError as fault:
        raise OSError(
            f"This model needs the encoder {encoder['name']}, which could not be fetched. Connect "
            "to the Hugging Face Hub once, or use --model small, which needs no network."
        ) from fault
    finally:
        logging.set_verbosity(verbosity)
    if fingerprint(plain) != encoder["fingerprint"]:
        raise OSError(
            f"{encoder['name']} is not the encoder that this model was trained on: its weights or "
            "vocabulary differ. Delete its cached copy and try again, or use --model small."
        )
    return plain


def merge_adapter(folder: Path) -> DtsaCorefModel:
    """An ordinary model, from an adapter's folder and the encoder that it names."""
    plain = _plain_model(folder)
    with torch.device("meta"):
        model = DtsaCorefModel(DtsaCorefConfig.from_pretrained(folder))
    model.head.load_state_dict(
        {k: w.float() for k, w in load_file(folder / HEAD).items()}, assign=True
    )
    model.encoder = peft.PeftModel.from_pretrained(plain.encoder, str(folder)).merge_and_unload()
    model.tokenizer = plain.tokenizer
    return model.eval()
