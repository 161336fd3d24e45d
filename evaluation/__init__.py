"""Scoring records, explaining their mistakes, and calibrating scores. Nothing here needs torch."""
