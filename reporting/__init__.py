"""Showing records: one review with its tree, or many rolled up into a report."""

from .names import read_synonyms
from .nodes import Node
from .own_themes import read_themes
from .page import to_html
from .review import render
from .rollup import roll_up
from .summary import Summary
from .themes import Theme

__all__ = [
    "Node",
    "Summary",
    "Theme",
    "read_synonyms",
    "read_themes",
    "render",
    "roll_up",
    "to_html",
]
