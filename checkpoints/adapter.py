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
# Holds what those two files of weights would, with each matrix in 8 bits and a scale for each row.
PACKED = "packed.safetensors"


def fingerprint(model: DtsaCorefModel) -> str:
    """SHA-256 of the encoder's weights and vocabulary, whatever files they came in."""
    digest = hashlib.sha256(json.dumps(sorted(model.tokenizer.get_vocab().items())).encode())
    for _, weight in sorted(model.encoder.named_parameters()):
        digest.update(weight.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def add_lora(model: DtsaCorefModel, rank: int, from_layer: int = 0) -> Any:
    """Freeze the encoder and adapt its linear layers, in place. Returns peft's handle.

    The lowest `from_layer` layers get no adapter, so that no gradient has to reach them.
    """
    if from_layer >= (layers := model.config.encoder_config.num_hidden_layers):
        raise ValueError(f"--lora-from-layer is {from_layer}; the encoder has {layers} layers.")
    lowest = rf".*\.({'|'.join(map(str, range(from_layer)))})\..*" if from_layer else None
    config = peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", exclude_modules=lowest
    )
    return peft.get_peft_model(model.encoder, config)


def continue_lora(model: DtsaCorefModel, folder: Path) -> Any:
    """Turn the model merged from `folder` back into its encoder and a trainable adapter."""
    model.encoder.load_state_dict(_plain_model(folder).encoder.state_dict())
    return _load_lora(model.encoder, folder)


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


def pack(folder: Path) -> None:
    """Halve the size of an adapter's folder."""
    packed = {}
    for file in (ADAPTER_WEIGHTS, HEAD):
        for key, weight in _weights(folder, file).items():
            name = f"{file}/{key}"
            if weight.ndim == 2 and weight.numel() > 4096:
                scale = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
                packed.update({name: (weight / scale).round().char(), f"scales/{name}": scale})
            else:
                packed[name] = weight.half()
    save_file(packed, folder / PACKED, {"format": "pt"})
    for file in (ADAPTER_WEIGHTS, HEAD):
        (folder / file).unlink()


def _weights(folder: Path, file: str) -> dict[str, torch.Tensor]:
    if not (folder / PACKED).is_file():
        return {key: weight.float() for key, weight in load_file(folder / file).items()}
    packed = load_file(folder / PACKED)
    return {
        name.removeprefix(f"{file}/"): weight.float() * packed.get(f"scales/{name}", 1)
        for name, weight in packed.items()
        if name.startswith(f"{file}/")
    }


def _load_lora(encoder: Any, folder: Path) -> Any:
    config = peft.LoraConfig.from_pretrained(str(folder))
    config.inference_mode, config.base_model_name_or_path = False, None
    lora, weights = peft.get_peft_model(encoder, config), _weights(folder, ADAPTER_WEIGHTS)
    expected = peft.get_peft_model_state_dict(lora, save_embedding_layers=False)
    if missing := sorted(expected.keys() - weights.keys()):
        raise OSError(f"The adapter in {folder} lacks {missing[0]}. Copy or download it again.")
    peft.set_peft_model_state_dict(lora, weights)
    return lora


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
    model.head.load_state_dict(_weights(folder, HEAD), assign=True)
    model.encoder = _load_lora(plain.encoder, folder).merge_and_unload()
    model.tokenizer = plain.tokenizer
    return model.eval()
