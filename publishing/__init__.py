"""Publishing to the Hugging Face Hub: each repository is staged in a folder, then uploaded."""

from .upload import publish

__all__ = ["publish"]
