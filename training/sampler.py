"""The order in which a run sees its records."""

import random
from collections.abc import Iterator, Sequence

from ..processing_dtsa_coref import token_batches


class TokenBatchSampler:
    """Batches of similar length under a token budget: as many each epoch, but never the same."""

    def __init__(self, lengths: Sequence[int], max_tokens: int, max_rows: int, seed: int) -> None:
        self.lengths, self.seed, self.epoch = lengths, seed, 0
        self.sizes = [len(batch) for batch in token_batches(lengths, max_tokens, max_rows)]
        self.steps = len(self.sizes)

    def even_out(self, ranks: int) -> None:
        """Split the fullest batches until each rank has as many, so that no review is repeated."""
        if len(self.lengths) < ranks:
            raise ValueError(f"{ranks} processes need at least {ranks} training records.")
        while len(self.sizes) % ranks and (size := max(self.sizes)) > 1:
            fullest = self.sizes.index(size)
            self.sizes[fullest : fullest + 1] = [size - size // 2, size // 2]
        # With one review in every batch, a few sit out each epoch.
        self.steps = len(self.sizes) // ranks * ranks

    @property
    def sampler(self) -> "TokenBatchSampler":
        """Where accelerate looks for `set_epoch`, once it has wrapped this for several ranks."""
        return self

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[list[int]]:
        rng = random.Random(f"{self.seed} {self.epoch}")
        keys = [-length * rng.uniform(0.98, 1.02) for length in self.lengths]
        order = iter(sorted(range(len(keys)), key=keys.__getitem__))
        batches = [[next(order) for _ in range(size)] for size in self.sizes]
        rng.shuffle(batches)
        return iter(batches[: self.steps])
