"""The `dtsa_coref` dataset: its builder, the bundled splits, and labels for real reviews."""
