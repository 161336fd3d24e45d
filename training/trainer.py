"""A `Trainer` that batches by tokens, gives the head its own rate, and scores whole records."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from torch.utils.data import DataLoader
from transformers import EvalPrediction, Trainer
from transformers.trainer import TRAINING_ARGS_NAME
from transformers.trainer_utils import PredictionOutput, number_of_arguments

from ..batching_dtsa_coref import find_labels, limit_kernel_caches
from ..evaluation.analysis import score_records
from ..pipeline_dtsa_coref import as_review
from ..processing_dtsa_coref import DtsaCorefProcessor, token_batches
from ..records_dtsa_coref import Record
from ..validation import validate_record
from . import defaults
from .data import languages_taught
from .sampler import TokenBatchSampler
from .settings import BATCH_TOKENS

logger = logging.getLogger(__name__)

# Arguments that cannot work here, and why.
REFUSED = {
    "label_smoothing_factor": "the model computes its own losses",
    "batch_eval_metrics": "scores are computed on whole records",
    "auto_find_batch_size": "batches are sized by tokens; lower --batch-tokens instead",
    "fsdp": "processes pass the encoder different numbers of times",
}


def _check_arguments(args: Any, given: dict[str, Any]) -> None:
    for name, reason in REFUSED.items():
        if getattr(args, name):
            raise ValueError(f"--{name.replace('_', '-')} cannot be used, as {reason}.")
    for name in ("compute_loss_func", "preprocess_logits_for_metrics"):
        if given.get(name):
            raise ValueError(f"{name} cannot be used, as the model has no one tensor of logits.")


class DtsaCorefTrainer(Trainer):
    """Trains a `DtsaCorefModel` on records: lists of them, or a `Dataset`.

    ```python
    trainer = DtsaCorefTrainer(model, args, train_dataset=train, eval_dataset=validation)
    trainer.train()
    ```

    Without `args`, it has the defaults of `dtsa-coref train`. `args.learning_rate` is the
    encoder's, and `args.per_device_train_batch_size` caps the reviews in a batch of `batch_tokens`
    tokens. `compute_metrics` is given the predicted records as `predictions`, and the labelled
    ones as `label_ids`.
    """

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        *,
        head_learning_rate: float | None = None,
        batch_tokens: int = BATCH_TOKENS,
        train_embeddings: bool = False,
        **kwargs: Any,
    ) -> None:
        if args is None:
            args = defaults.training_arguments(
                model or kwargs["model_init"](*[None] * number_of_arguments(kwargs["model_init"])),
                kwargs.get("train_dataset") or (),
                kwargs.get("eval_dataset") is not None,
                batch_tokens,
                output_dir="tmp_trainer",
            )
        _check_arguments(args, kwargs)
        if args.hub_private_repo is None:
            args.hub_private_repo = True
        if args.n_gpu > 1:
            logger.warning(
                "Training on one of %d GPUs. To use them all, start with `accelerate launch`.",
                args.n_gpu,
            )
            # DataParallel would cut a batch in pieces whose outputs it cannot join.
            args._n_gpu = 1
        self.batch_tokens, self.train_embeddings = batch_tokens, train_embeddings
        self.own_collator = kwargs.get("data_collator")
        super().__init__(model, args, **kwargs)
        self.data_collator = self.own_collator or self.processor
        if head_learning_rate is None:
            head_learning_rate = defaults.head_learning_rate(self.model)
        self.head_learning_rate = head_learning_rate
        if self.args.device.type == "cpu":
            limit_kernel_caches()

    @property
    def processor(self) -> DtsaCorefProcessor:
        """That of the current model, which `model_init` makes anew for each run."""
        model = self.accelerator.unwrap_model(self.model)
        return DtsaCorefProcessor(model.tokenizer, model.config)

    def _checked(self, dataset: Any, name: str) -> list[Record]:
        config = self.processor.config
        return [
            validate_record(
                row,
                f"{name} record {number}",
                config.sentiment_labels,
                False,
                config.topic_labels or None,
            )
            for number, row in enumerate(dataset, start=1)
        ]

    def train(self, *args: Any, **kwargs: Any) -> Any:
        """Train, with the word embeddings frozen unless `train_embeddings` is set."""
        self._freeze(self.model)
        return super().train(*args, **kwargs)

    def call_model_init(self, trial: Any = None) -> Any:
        return self._freeze(super().call_model_init(trial))

    def _freeze(self, model: Any) -> Any:
        model.get_input_embeddings().requires_grad_(self.train_embeddings)
        return model

    def get_train_dataloader(self) -> DataLoader:
        records = self._checked(self.train_dataset or (), "training")
        config = self.processor.config
        if config.languages is not None:
            # Or else the commands would keep from the model the languages that it now learns.
            config.languages = sorted({*config.languages, *languages_taught(records)})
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
            collate_fn=self.own_collator or self.processor,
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
        texts = [record["text"] for record in records[rank::ranks]]
        with self._evaluating() as model:
            share = find_labels(model, self.processor, texts, **options)
        shares = gather_object([share])
        return [shares[row % ranks][row // ranks] for row in range(len(records))]

    def predict(  # type: ignore[override]
        self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test"
    ) -> PredictionOutput:
        """A record for each row, as `predictions`; with scores, if the rows are labelled."""
        output = self._predict(test_dataset, metric_key_prefix)
        self.control = self.callback_handler.on_predict(
            self.args, self.state, self.control, output.metrics
        )
        return output

    def evaluate(  # type: ignore[override]
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The loss, the scores of `cluster_f1` and `opinion_f1`, and those of `compute_metrics`.

        `overall_f1` is strict F1 or, where opinions are scored, its mean with linked F1.
        """
        own: Any = self.eval_dataset
        chosen = own if eval_dataset is None else eval_dataset
        chosen = own[chosen] if isinstance(chosen, str) else chosen
        if chosen is None:
            raise ValueError("There is nothing to evaluate on. Give an eval_dataset.")
        if isinstance(chosen, dict):
            results = (
                self.evaluate(v, None, f"{metric_key_prefix}_{k}") for k, v in chosen.items()
            )
            return {key: value for result in results for key, value in result.items()}
        metrics = self._predict(chosen, metric_key_prefix).metrics or {}
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(
            self.args, self.state, self.control, metrics
        )
        return metrics

    def _predict(self, dataset: Any, prefix: str) -> PredictionOutput:
        started, rows = time.perf_counter(), list(dataset)
        references: Any = self._checked(rows, prefix) if rows and "entities" in rows[0] else None
        reviews = [as_review(row, index) for index, row in enumerate(rows)]
        records: Any = [{**a, **b} for a, b in zip(reviews, self.find_labels(reviews), strict=True)]
        scores: dict[str, float] = {}
        if references:
            scores = {"loss": self._loss(references), **score_records(records, references)}
            both = ["strict_f1", *(["linked_f1"] if "opinions" in records[0] else [])]
            scores["overall_f1"] = fmean(scores[key] for key in both if key in scores)
            if self.compute_metrics:
                scores.update(self.compute_metrics(EvalPrediction(records, references)))
        scores.update(samples=len(rows), runtime=round(time.perf_counter() - started, 2))
        metrics = {f"{prefix}_{k.removeprefix(prefix + '_')}": v for k, v in scores.items()}
        return PredictionOutput(records, references, metrics)

    @torch.no_grad()
    def _loss(self, records: Sequence[Record]) -> float:
        """The training loss over all records, as if they were one batch."""
        share = records[self.args.process_index :: self.args.world_size]
        processor, total, spans = self.processor, 0.0, 0
        lengths = [len(encoding) for encoding in processor.encode([r["text"] for r in share])]
        with self._evaluating() as model:
            for rows in token_batches(lengths, self.batch_tokens, self.batch_tokens):
                batch = self._prepare_inputs(processor([share[row] for row in rows]))
                total += model(**batch, num_items_in_batch=1).loss.item()
                spans += int((batch["labels"] >= 0).sum())
        totals, counts = zip(*gather_object([(total, spans)]), strict=True)
        return sum(totals) / max(1, sum(counts))

    @contextmanager
    def _evaluating(self) -> Iterator[Any]:
        model = self.accelerator.unwrap_model(self.model)
        was_training = model.training
        try:
            yield model.eval()
        finally:
            model.train(was_training)

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        """Refuse a checkpoint that lacks a tensor, as the model would keep a stale one."""
        if load_result.missing_keys:
            raise OSError(f"The checkpoint lacks {', '.join(sorted(load_result.missing_keys))}.")
        super()._issue_warnings_after_load(load_result)

    def push_to_hub(  # type: ignore[override]
        self, commit_message: str | None = "End of training", **kwargs: Any
    ) -> str | None:
        """Upload the model with its code and card, and nothing else of the output folder."""
        from ..publishing.upload import upload_trained

        if not self.is_world_process_zero():
            return None
        output = Path(self.args.output_dir or ".")
        return upload_trained(
            self.model,
            output,
            self.hub_model_id or self.args.hub_model_id or output.resolve().name,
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
