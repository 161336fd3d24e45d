"""An exported encoder in 8 bits. Import it after `exported`, which turns telemetry off."""

import logging
import random
import re
import sys
from contextlib import redirect_stdout
from typing import Any

import nncf
from torch import nn

from ..formats.splits import load_split
from ..processing_dtsa_coref import DtsaCorefProcessor

# How many bundled reviews of each config set the ranges of the activations.
CALIBRATION = {"all": 24, "languages": 8}
# How much of each outlying activation's size SmoothQuant moves into the weights.
SMOOTHING = 0.6


def quantize(exported: Any, model: Any) -> Any:
    """An int8 form of `exported`, the OpenVINO graph of the `model`'s encoder.

    Attention, and the layer that closes each feed-forward block, keep their precision: their
    inputs have outliers, and in 8 bits they cost about a point of F1.
    """
    rng = random.Random(0)
    texts = [
        record["text"]
        for config, count in CALIBRATION.items()
        for record in rng.sample(load_split(config, "train"), count)
    ]
    processor, window = DtsaCorefProcessor(model.tokenizer, model.config), model.config.window_size
    batches = [processor.pad([encoding]) for encoding in processor.encode(texts)]
    keys = ("input_ids", "attention_mask")
    inputs = [[batch[key][:, :window].numpy() for key in keys] for batch in batches]
    narrowing = [
        f".*{re.escape(name)}/.*"
        for name, layer in model.encoder.named_modules()
        if isinstance(layer, nn.Linear) and layer.in_features > layer.out_features
    ]
    nncf.set_log_level(logging.ERROR)
    # NNCF shows its progress on standard output, where records may be going.
    with redirect_stdout(sys.stderr):
        return nncf.quantize(
            exported,
            nncf.Dataset(inputs),
            subset_size=len(inputs),
            model_type=nncf.ModelType.TRANSFORMER,
            ignored_scope=nncf.IgnoredScope(
                patterns=[".*aten::matmul.*", *narrowing], validate=False
            ),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=SMOOTHING),
                # Weights get 7 bits, or else sums would saturate on CPUs without VNNI.
                overflow_fix=nncf.OverflowFix.ENABLE,
            ),
        )
