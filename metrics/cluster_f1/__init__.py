"""The `cluster_f1` metric."""
