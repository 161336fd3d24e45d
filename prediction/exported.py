"""The encoder in OpenVINO, under the unchanged head and decoding."""

import copy
import logging
import sys
import threading
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..checkpoints.cache import cached
from ..formats.files import replacing

# OpenVINO reports its use to its maker unless this import fails.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
try:
    import openvino
except ImportError as fault:
    raise ImportError("--backend openvino needs the openvino extra of dtsa-coref.") from fault

logger = logging.getLogger(__name__)


class _States(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask)[0]


class ExportedEncoder(nn.Module):
    """Stands in for a model's encoder. It has two streams, for two batches at a time."""

    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        super().__init__()
        self.folder = folder
        threads = torch.get_num_threads()
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if dtype == torch.bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": min(2, threads),
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": 64,
        }
        self.compiled = openvino.Core().compile_model(folder / "encoder.xml", "CPU", settings)
        self.requests = threading.local()

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor]:
        if not hasattr(self.requests, "own"):
            self.requests.own = self.compiled.create_infer_request()
        states = self.requests.own.infer([input_ids.numpy(), attention_mask.numpy()])[0]
        return (torch.from_numpy(states),)


def export_encoder(model: Any, folder: Path, in_int8: bool) -> None:
    """Write a model's encoder in OpenVINO's format, for batches of any shape."""
    traced = copy.deepcopy(model.encoder).float()
    traced.set_attn_implementation("eager")
    traced.loss_type = "ForMaskedLM"  # Unused, but tracing reads it, and warns if it is unset.
    mask = torch.tensor([[1] * 8, [1] * 5 + [0] * 3])
    with replacing(folder) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        converted = openvino.convert_model(
            _States(traced).eval(), example_input=(mask * 5, mask), input=[[-1, -1], [-1, -1]]
        )
        if in_int8:
            from .quantizing import quantize

            converted = quantize(converted, model)
        openvino.save_model(converted, scratch / "encoder.xml", compress_to_fp16=False)


def use_exported_encoder(analyze: Any, model: str, digest: str, in_int8: bool) -> None:
    """Make a pipeline run on the export of its checkpoint, whose files have that `digest`."""

    def export(folder: Path) -> None:
        logger.info("Exporting the encoder to %s, once.", folder)
        export_encoder(analyze.model, folder, in_int8)

    folder = cached("int8" if in_int8 else "openvino", model, digest, export)
    dtype = analyze.runner.dtype
    del analyze.runner.encoder
    analyze.runner.encoder = ExportedEncoder(folder, dtype)
