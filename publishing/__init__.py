"""Publishing to the Hugging Face Hub: each repository is staged in a folder, then uploaded."""

from .upload import PublishError, publish

__all__ = ["PublishError", "publish"]
