"""Makes the Hugging Face libraries know the model, pipeline, dataset and metric by name."""

import hashlib
import sys
from functools import cache
from pathlib import Path
from typing import Any

import wrapt

ROOT = Path(__file__).parent
DATASET, METRICS = "dtsa_coref", ("cluster_f1", "opinion_f1")


def is_own_command() -> bool:
    """Whether this process is `dtsa-coref`, which registers the model only if it needs it."""
    if sys.argv[:1] == ["-m"]:
        return sys.orig_argv[-len(sys.argv)] in ("dtsa_coref", "-mdtsa_coref")
    return bool(sys.argv) and Path(sys.argv[0]).stem == "dtsa-coref"


@cache
def register_model() -> None:
    """Register with `AutoConfig`, `AutoModel`, `AutoProcessor` and `pipeline`."""
    from transformers import AutoConfig, AutoModel, AutoProcessor
    from transformers.pipelines import PIPELINE_REGISTRY

    from .configuration_dtsa_coref import TASK, DtsaCorefConfig
    from .modeling_dtsa_coref import DtsaCorefModel
    from .pipeline_dtsa_coref import TargetSentimentPipeline
    from .processing_dtsa_coref import DtsaCorefProcessor

    AutoConfig.register(DtsaCorefConfig.model_type, DtsaCorefConfig, exist_ok=True)
    AutoModel.register(DtsaCorefConfig, DtsaCorefModel, exist_ok=True)
    AutoProcessor.register(DtsaCorefConfig, DtsaCorefProcessor, exist_ok=True)
    PIPELINE_REGISTRY.register_pipeline(
        TASK,
        pipeline_class=TargetSentimentPipeline,
        pt_model=AutoModel,
        default={"model": (str(ROOT / "checkpoints" / "small"), "main")},
        type="text",
    )


@cache
def register_names() -> None:
    """Make `load_dataset("dtsa_coref")` and `evaluate.load` of our metrics resolve to this package.

    Neither library has a registry, so each one's lookup is wrapped when it is imported. All
    other names pass through.
    """
    for name in ("datasets.load", "datasets.inspect"):
        wrapt.register_post_import_hook(
            lambda module: wrapt.wrap_function_wrapper(
                module, "dataset_module_factory", _find_dataset
            ),
            name,
        )
    wrapt.register_post_import_hook(
        lambda module: wrapt.wrap_function_wrapper(
            module, "evaluation_module_factory", _find_metric
        ),
        "evaluate.loading",
    )


def _find_dataset(lookup: Any, _: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (args[0] if args else kwargs.get("path")) != DATASET:
        return lookup(*args, **kwargs)
    from datasets.load import DatasetModule

    return DatasetModule(f"{__package__}.dataset_scripts.{DATASET}", _dataset_hash(), {})


def _find_metric(lookup: Any, _: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (name := args[0] if args else kwargs.get("path")) not in METRICS:
        return lookup(*args, **kwargs)
    kwargs = {key: value for key, value in kwargs.items() if key != "path"}
    return lookup(str(ROOT / "metrics" / str(name)), *args[1:], **kwargs)


@cache
def _dataset_hash() -> str:
    """Changes with the builder or its data, so that no cache goes stale."""
    digest = hashlib.sha256((ROOT / "records_dtsa_coref.py").read_bytes())
    for file in sorted((ROOT / "dataset_scripts").rglob("*")):
        if file.suffix in (".py", ".json", ".jsonl"):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
