"""Scoring records, explaining their mistakes, and calibrating scores."""
