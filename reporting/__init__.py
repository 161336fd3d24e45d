"""Showing records: one review with its tree, or many rolled up into one."""

from .names import read_synonyms
from .page import to_html
from .review import render
from .rollup import Node, Summary, roll_up

__all__ = ["Node", "Summary", "read_synonyms", "render", "roll_up", "to_html"]
