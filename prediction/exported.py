"""The encoder in ONNX Runtime, with 8-bit weights, under the unchanged head and decoding."""

import copy
import logging
import os
import warnings
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import constants
from torch import Tensor, nn

from ..formats.files import replacing

# ONNX Runtime would otherwise report its use to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
try:
    import onnxruntime
except ImportError as fault:
    raise ImportError('--backend onnx needs an extra: pip install "dtsa-coref[onnx]".') from fault

logger = logging.getLogger(__name__)

INPUTS = ("input_ids", "attention_mask")


class _States(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask)[0]


class ExportedEncoder(nn.Module):
    """Stands in for a model's encoder."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Idle threads would spin on the cores that the head is about to use.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor]:
        feed = dict(zip(INPUTS, (input_ids.numpy(), attention_mask.numpy()), strict=True))
        return (torch.from_numpy(self.session.run(None, feed)[0]),)


def export_encoder(encoder: Any, path: Path) -> None:
    """Write a float32 encoder as one quantised ONNX file."""
    from onnxruntime.quantization import quantize_dynamic

    traced = copy.deepcopy(encoder)
    traced.set_attn_implementation("eager")
    mask = torch.tensor([[1] * 8, [1] * 5 + [0] * 3])
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        plain = scratch.with_name("float32.onnx")
        torch.onnx.export(
            _States(traced).eval(),
            (mask * 5, mask),
            plain,
            input_names=INPUTS,
            output_names=["states"],
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in (*INPUTS, "states")},
            dynamo=False,
        )
        quantize_dynamic(plain, scratch, op_types_to_quantize=["MatMul"], per_channel=True)


def use_exported_encoder(analyze: Any, digest: str) -> None:
    """Make a pipeline run on the export of the checkpoint `digest`, exporting it if need be."""
    path = Path(constants.HF_HOME, "dtsa_coref", f"encoder-{digest[:16]}.onnx")
    if not path.is_file():
        logger.info("Exporting the encoder to %s, once.", path)
        export_encoder(analyze.model.encoder, path)
    analyze.runner.encoder = ExportedEncoder(path)
