"""Training and evaluation. `training.run.train` is what `dtsa-coref train` calls."""
