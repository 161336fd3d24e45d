"""The opinion_f1 metric."""
