"""What `trust_remote_code=True` loads. This folder is in the package, so the code is at hand."""

from dtsa_coref import DtsaCorefConfig, DtsaCorefModel, DtsaCorefProcessor

__all__ = ["DtsaCorefConfig", "DtsaCorefModel", "DtsaCorefProcessor"]
