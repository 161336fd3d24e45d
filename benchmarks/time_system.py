"""Times one system for speed.py, and prints JSON. Imports are late, as start-up is timed too."""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

System = Callable[[list[str]], Any]


def bare_encoder(encoder: Any, tokenizer: Any, window: int) -> Callable[[list[str]], System]:
    """Forward passes alone, on length-sorted batches; tokenising comes first and is not timed."""
    import torch

    from dtsa_coref.batching_dtsa_coref import CPU_BATCH, two_at_a_time
    from dtsa_coref.processing_dtsa_coref import token_batches

    def prepare(texts: list[str]) -> System:
        ids = tokenizer(texts, verbose=False)["input_ids"]
        rows = [row[start : start + window] for row in ids for start in range(0, len(row), window)]
        batches = [
            tokenizer.pad({"input_ids": [rows[i] for i in batch]}, return_tensors="pt")
            for batch in token_batches(list(map(len, rows)), CPU_BATCH[0], len(rows), CPU_BATCH[1])
        ]
        forward = torch.inference_mode()(lambda batch: encoder(**batch)[0].shape)
        return lambda _: two_at_a_time(forward, batches)

    return prepare


def rate(prepare: Callable[[list[str]], System], texts: list[str], every: int) -> float:
    """Reviews a second, from a sample of all lengths, scaled by its share of the words."""
    sample = sorted(texts, key=len)[min(every, len(texts)) // 2 :: every]
    system = prepare(sample)
    started = time.perf_counter()
    system(sample)
    elapsed = time.perf_counter() - started
    return len(texts) * len(" ".join(sample).split()) / len(" ".join(texts).split()) / elapsed


def main(workloads_file: str, kind: str, *options: str) -> None:
    started = time.perf_counter()
    workloads = json.loads(Path(workloads_file).read_bytes())
    analyse = bare = None
    if kind == "yardstick":
        from transformers import AutoModel, AutoTokenizer

        name = "FacebookAI/roberta-base"
        encoder = AutoModel.from_pretrained(name, add_pooling_layer=False)
        prepare = bare_encoder(encoder, AutoTokenizer.from_pretrained(name), 512)
    elif kind == "setfit":
        from setfit_peer import load

        analyse = load(Path(options[0]))
    else:
        from dtsa_coref.prediction.loading import ModelOptions, load_pipeline

        analyse = load_pipeline(ModelOptions(options[0], backend=options[1], dtype=options[2]))
        bare = bare_encoder(
            analyse.runner.encoder, analyse.tokenizer, analyse.model.config.window_size
        )
    if analyse:
        prepare = lambda _: analyse  # noqa: E731

    rate(prepare, workloads["short"][:1], 1)
    result: dict[str, Any] = {"start": time.perf_counter() - started}
    every = 1 if options[:1] == ("small",) else 8
    for name, passes in (("ordinary", 2), ("short", 1), ("long", 1)):
        result[name] = max(rate(prepare, workloads[name], every) for _ in range(passes))
    singles = [1 / rate(prepare, [text], 1) for text in workloads["ordinary"][:15]]
    result["latency"] = statistics.median(singles)
    # getrusage would give the parent's peak, if that is higher.
    [peak] = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    result["megabytes"] = int(peak) / 1024
    if bare:
        result["bare"] = max(rate(bare, workloads["ordinary"], every) for _ in range(2))
    if analyse:
        result["entities"] = [record["entities"] for record in analyse(workloads["scored"])]
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
