"""Document-level target sentiment analysis with coreference.

Importing this package registers its model, pipeline, dataset and metrics with the Hugging Face
libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import registration
from .checkpoints import checkpoint
from .records_dtsa_coref import derive_targets
from .validation import RecordError, validate_record

if TYPE_CHECKING:
    from .configuration_dtsa_coref import DtsaCorefConfig
    from .mapping import map_dataset
    from .modeling_dtsa_coref import DtsaCorefModel
    from .pipeline_dtsa_coref import TargetSentimentPipeline
    from .processing_dtsa_coref import DtsaCorefProcessor

__version__ = "0.1.0"
__all__ = [
    "DtsaCorefConfig",
    "DtsaCorefModel",
    "DtsaCorefProcessor",
    "RecordError",
    "TargetSentimentPipeline",
    "checkpoint",
    "derive_targets",
    "map_dataset",
    "validate_record",
]

# Loaded on use, so that the command answers `--help` without importing torch.
_LAZY = {
    "DtsaCorefConfig": "configuration_dtsa_coref",
    "DtsaCorefModel": "modeling_dtsa_coref",
    "DtsaCorefProcessor": "processing_dtsa_coref",
    "TargetSentimentPipeline": "pipeline_dtsa_coref",
    "map_dataset": "mapping",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)


registration.register_names()
if not registration.is_own_command():
    registration.register_model()
