"""Runs a model over many texts: in batches of similar length, and on a CPU two at a time."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from .processing_dtsa_coref import DtsaCorefProcessor, Encoding, token_batches
from .records_dtsa_coref import Record, derive_targets

# The most tokens in a batch, and the most that are padding. On a CPU, one more batch costs about
# as much as 100 tokens.
CPU_BATCH, ACCELERATOR_BATCH = (1536, 100), (16_384, None)
_SETTING_THREADS = threading.Lock()


def limit_kernel_caches() -> None:
    """Make torch keep few compiled CPU kernels, unless the user has chosen how many.

    Batches of reviews seldom repeat a shape, so the default caches take gigabytes and save no time.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")


def two_at_a_time(work: Callable[[Any], object], batches: Sequence[Any]) -> None:
    """Run batches in two threads, each with half of torch's threads.

    One batch's Python and small operations then overlap with the other's matrix products.
    """
    # torch's count of threads is each thread's own, but setting it also sets the count that new
    # threads start with. So that is put back at once, and no other call looks meanwhile.
    with _SETTING_THREADS:
        threads = torch.get_num_threads()
        pool = _halved_pool(threads) if threads > 1 and len(batches) > 1 else None
    try:
        list((pool.map if pool else map)(work, batches))
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _halved_pool(threads: int) -> ThreadPoolExecutor:
    both_started = threading.Barrier(2)

    def take_half(_: int) -> None:
        torch.get_num_threads()  # A thread's first use of torch would undo the next line.
        torch.set_num_threads(threads // 2)
        both_started.wait()

    pool = ThreadPoolExecutor(2)
    try:
        list(pool.map(take_half, range(2)))
    finally:
        torch.set_num_threads(threads)
    return pool


def find_labels(
    model: Any,
    processor: DtsaCorefProcessor,
    texts: Sequence[str],
    batch_size: int | None = None,
    min_score: float | None = None,
) -> list[Record]:
    """Each text's entities, targets and opinions, computed in batches of similar length."""
    encodings, device = processor.encode(texts), model.device
    budget, padding = CPU_BATCH if device.type == "cpu" else ACCELERATOR_BATCH
    lengths = [len(encoding) for encoding in encodings]
    batches = list(token_batches(lengths, budget, batch_size or budget, padding))
    found: list[Record] = [{} for _ in texts]

    @torch.inference_mode()
    def analyse(rows: list[int]) -> None:
        batch: list[Encoding] = [encodings[row] for row in rows]
        inputs = {name: tensor.to(device) for name, tensor in processor.pad(batch).items()}
        decoded = model.decode(model(**inputs), batch, min_score)
        for row, labels in zip(rows, decoded, strict=True):
            found[row] = {**labels, "targets": derive_targets(labels["entities"])}

    if device.type == "cpu":
        two_at_a_time(analyse, batches)
    else:
        for rows in batches:
            analyse(rows)
    return found
