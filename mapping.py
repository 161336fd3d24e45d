"""Adds the record's columns to a Hugging Face dataset."""

from typing import Any

from datasets import DatasetDict, Features, IterableDatasetDict

from .formats.schema import record_schema


def map_dataset(analyze: Any, dataset: Any, text_column: str = "text", **map_options: Any) -> Any:
    """The dataset with `entities`, `targets` and, if the model finds them, `opinions`.

    ```python
    analysed = map_dataset(analyze, load_dataset("NAME/reviews"), text_column="body")
    ```

    `Dataset.map` alone takes the columns' types from its first batch, which may have no parent or
    no opinion to take them from. `map_options` go to it; its `fn_kwargs` are the pipeline's
    options, of which `about` and `on_error="keep"` each add their column.
    """
    if isinstance(dataset, DatasetDict | IterableDatasetDict):
        return type(dataset)(
            {k: map_dataset(analyze, v, text_column, **map_options) for k, v in dataset.items()}
        )
    if dataset.column_names is not None and text_column not in dataset.column_names:
        raise ValueError(
            f'The dataset has no column "{text_column}". Its columns are: '
            f"{', '.join(dataset.column_names)}. Choose one with text_column=."
        )
    options = analyze.options(**map_options.pop("fn_kwargs", None) or {})
    wanted = {
        "entities": True,
        "targets": True,
        "opinions": analyze.model.config.finds_opinions,
        "about": options.get("about") is not None,
        "error": options.get("on_error") == "keep",
    }
    types = Features.from_arrow_schema(record_schema())
    added = {column: types[column] for column, is_wanted in wanted.items() if is_wanted}
    if dataset.features is not None:
        removed = map_options.get("remove_columns") or ()
        removed = [removed] if isinstance(removed, str) else removed
        kept = {column: kind for column, kind in dataset.features.items() if column not in removed}
        map_options.setdefault("features", Features({**kept, **added}))

    def analyse(texts: Any) -> dict[str, list[Any]]:
        records = analyze(list(texts), **options)
        return {column: [record.get(column) for record in records] for column in added}

    return dataset.map(analyse, input_columns=text_column, **{**map_options, "batched": True})
