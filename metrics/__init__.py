"""Metric scripts, each in the folder that `evaluate.load` takes."""
