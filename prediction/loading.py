"""A pipeline from the options that the commands share."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..checkpoints import check_files, resolve_model
from ..registration import register_model


@dataclass(frozen=True)
class ModelOptions:
    """Each field is the command-line flag of the same name."""

    model: str = "small"
    dtype: str = "auto"
    device: str | None = None
    backend: str = "torch"
    min_score: float | None = None
    batch_size: int | None = None
    about: Sequence[str] | None = None


def local_folder(model: str) -> Path:
    """The checkpoint on disk. From the Hub, only weights and JSON are fetched, never code."""
    path = resolve_model(model)
    if not Path(path).is_dir():
        from huggingface_hub import snapshot_download

        wanted = ["*.json", "*.safetensors", "*.txt", "*.model"]
        path = snapshot_download(path, allow_patterns=wanted, ignore_patterns=["*/*"])
        check_files(Path(path))
    return Path(path)


def checkpoint_digest(folder: Path) -> str:
    """Changes with the weights, the config or the tokenizer."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix == ".safetensors" or path.name in ("config.json", "tokenizer.json"):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def load_pipeline(options: ModelOptions) -> Any:
    """The `target-sentiment` pipeline, from the installed code alone.

    ```python
    analyze = load_pipeline(ModelOptions("base", backend="openvino"))
    ```
    """
    folder = local_folder(options.model)
    register_model()
    from ..configuration_dtsa_coref import TASK, DtsaCorefConfig
    from ..modeling_dtsa_coref import DtsaCorefModel
    from ..pipeline_dtsa_coref import TargetSentimentPipeline

    kind = DtsaCorefConfig.get_config_dict(folder)[0].get("model_type")
    if kind != DtsaCorefConfig.model_type:
        raise ValueError(
            f"{options.model} is a {kind} model, not a dtsa-coref checkpoint. "
            "To build on an encoder, train with --encoder."
        )
    is_exported, in_int8 = options.backend != "torch", options.dtype == "int8"
    if in_int8 and not is_exported:
        raise ValueError("--dtype int8 needs --backend openvino.")
    device = options.device or ("cpu" if is_exported else None)
    if is_exported and (options.dtype == "float16" or not str(device).startswith("cpu")):
        raise ValueError("--backend openvino runs on the CPU, in bfloat16, float32 or int8.")
    try:
        model = DtsaCorefModel.from_pretrained(folder)
    except Exception as fault:  # A damaged tokenizer raises a bare `Exception`.
        raise ValueError(f"Cannot load the model in {folder}: {fault}") from fault
    if device:
        # Among several processes, a pipeline leaves its model wherever it finds it.
        try:
            model.to(device)
        except (RuntimeError, AssertionError) as fault:
            raise ValueError(f"Cannot use --device {device}: {fault}") from None
    analyze = TargetSentimentPipeline(
        model,
        task=TASK,
        dtype="auto" if in_int8 else options.dtype,
        device=device,
        batch_size=options.batch_size,
        min_score=options.min_score,
        about=options.about,
    )
    if is_exported:
        from .exported import use_exported_encoder

        use_exported_encoder(analyze, options.model, checkpoint_digest(folder), in_int8)
    return analyze
