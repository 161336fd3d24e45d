"""A `Trainer` that batches by tokens, gives the head its own rate, and scores whole records."""

import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from torch.utils.data import DataLoader
from transformers import Trainer
from transformers.trainer import TRAINING_ARGS_NAME

from ..evaluation.analysis import score_records
from ..pipeline_dtsa_coref import find_labels, limit_kernel_caches
from ..processing_dtsa_coref import DtsaCorefProcessor, token_batches
from ..publishing.staging import stage_loaded_model
from ..publishing.upload import upload
from ..records_dtsa_coref import Record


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


class DtsaCorefTrainer(Trainer):
    """Trains a `DtsaCorefModel` on records: lists of them, or a `Dataset`.

    ```python
    trainer = DtsaCorefTrainer(model, args, train_dataset=train, eval_dataset=validation)
    trainer.train()
    ```

    `args.learning_rate` is the encoder's, and `args.per_device_train_batch_size` caps the reviews
    in a batch of `batch_tokens` tokens.
    """

    def __init__(
        self,
        model: Any,
        args: Any = None,
        *,
        head_learning_rate: float = 7e-4,
        batch_tokens: int = 768,
        **kwargs: Any,
    ) -> None:
        self.processor = DtsaCorefProcessor(model.tokenizer, model.config)
        self.head_learning_rate, self.batch_tokens = head_learning_rate, batch_tokens
        # Never called, as `evaluate` is replaced; the Trainer only checks that there is one.
        kwargs.setdefault("compute_metrics", lambda _: {})
        if args is not None and args.hub_private_repo is None:
            args.hub_private_repo = True
        super().__init__(model, args, **{"data_collator": self.processor, **kwargs})
        if self.args.device.type == "cpu":
            limit_kernel_caches()

    def get_train_dataloader(self) -> DataLoader:
        records: list[Record] = list(self.train_dataset or ())  # type: ignore[arg-type]
        sampler = TokenBatchSampler(
            [len(encoding) for encoding in self.processor.encode([r["text"] for r in records])],
            self.batch_tokens,
            self.args.per_device_train_batch_size,
            self.args.seed if self.args.data_seed is None else self.args.data_seed,
        )
        sampler.even_out(self.args.world_size)
        loader: DataLoader = DataLoader(
            records,  # type: ignore[arg-type]
            batch_sampler=sampler,
            collate_fn=self.data_collator,
            num_workers=self.args.dataloader_num_workers,
        )
        self.accelerator.even_batches = False
        return self.accelerator.prepare(loader)

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            model = model or self.model
            decayed = set(self.get_decay_parameter_names(model))
            groups: dict[tuple[bool, bool], list[torch.nn.Parameter]] = {}
            for name, weight in model.named_parameters():
                if weight.requires_grad:
                    groups.setdefault(("encoder." in name, name in decayed), []).append(weight)
            optimizer, settings = self.get_optimizer_cls_and_kwargs(self.args, model)
            self.optimizer = optimizer(
                [
                    {
                        "params": weights,
                        "lr": self.args.learning_rate if in_encoder else self.head_learning_rate,
                        "weight_decay": self.args.weight_decay if decays else 0.0,
                    }
                    for (in_encoder, decays), weights in groups.items()
                ],
                **settings,
            )
        return self.optimizer

    def find_labels(self, records: Sequence[Record], **options: Any) -> list[Record]:
        """Predictions for all records, in order. Each rank decodes its share, and all get all."""
        rank, ranks = self.args.process_index, self.args.world_size
        model = self.accelerator.unwrap_model(self.model)
        texts = [record["text"] for record in records[rank::ranks]]
        was_training = model.training
        share = find_labels(model.eval(), self.processor, texts, **options)
        model.train(was_training)
        shares = gather_object([share])
        return [shares[row % ranks][row // ranks] for row in range(len(records))]

    def evaluate(  # type: ignore[override]
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Score whole records with `cluster_f1`."""
        started = time.perf_counter()
        chosen: Any = self.eval_dataset if eval_dataset is None else eval_dataset
        records = list(chosen)
        scores = score_records(self.find_labels(records), records)
        has_opinions = self.processor.config.finds_opinions and "linked_f1" in scores
        scores["overall_f1"] = (
            scores["strict_f1"] + scores["linked_f1" if has_opinions else "strict_f1"]
        ) / 2
        scores.update(samples=len(records), runtime=round(time.perf_counter() - started, 2))
        metrics = {f"{metric_key_prefix}_{key}": value for key, value in scores.items()}
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(
            self.args, self.state, self.control, metrics
        )
        return metrics

    def push_to_hub(  # type: ignore[override]
        self, commit_message: str | None = "End of training", **kwargs: Any
    ) -> str | None:
        """Upload the model with its code and card, and nothing else of the output folder."""
        if not self.is_world_process_zero():
            return None
        output = Path(self.args.output_dir or ".")
        repo_id = self.hub_model_id or self.args.hub_model_id or output.resolve().name
        with tempfile.TemporaryDirectory() as folder:
            stage_loaded_model(Path(folder), repo_id, self.model, output)
            return upload(
                Path(folder),
                repo_id,
                "model",
                public=self.args.hub_private_repo is False,
                token=kwargs.get("token") or self.args.hub_token,
                commit_message=commit_message,
                revision=kwargs.get("revision") or self.args.hub_revision,
            )

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Checkpoints hold pickles, so only the finished model is pushed."""

    def _save(self, output_dir: str | None = None, state_dict: dict | None = None) -> None:
        """Save without the pickled arguments, which no loader needs."""
        super()._save(output_dir, state_dict)
        if self.args.should_save:
            Path(output_dir or self.args.output_dir or ".", TRAINING_ARGS_NAME).unlink(
                missing_ok=True
            )
