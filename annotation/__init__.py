"""Labelling by a language model: the paper's two prompts, and one for whole records."""
