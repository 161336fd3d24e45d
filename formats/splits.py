"""Labelled records from a config of the dataset."""

from ..records_dtsa_coref import Record


def load_split(config: str, split: str, data_dir: str | None = None) -> list[Record]:
    """One split of the `dtsa_coref` dataset. `data_dir` matters only to the real configs."""
    from datasets import load_dataset

    splits = load_dataset(
        "dtsa_coref", config, data_dir=data_dir if config.startswith("real_") else None
    )
    if split not in splits:
        raise ValueError(f"{config} has no {split} split, only {', '.join(map(str, splits))}.")
    if "entities" not in splits[split].column_names:
        raise ValueError(f"{config} has no labels. Label it with predict first.")
    return splits[split].to_list()
