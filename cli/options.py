"""Groups of flags that several commands share."""

import argparse
import dataclasses
from typing import Any, TypeVar

T = TypeVar("T")


def fraction(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return value


def positive(text: str) -> int:
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return value


def from_flags(kind: type[T], args: argparse.Namespace) -> T:
    """A dataclass whose fields are the flags of the same names, where those were given."""
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    given: dict[str, Any] = {field.name: getattr(args, field.name, None) for field in fields}
    return kind(**{name: value for name, value in given.items() if value is not None})


def add_model(parser: Any) -> None:
    parser.add_argument(
        "--model", default="small", help="small (the default), base, a folder or a Hub id"
    )


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    add_model(group)
    group.add_argument(
        "--min-score", type=fraction, help="leave out targets that score lower (0 keeps all)"
    )
    group.add_argument(
        "--dtype",
        choices=("auto", "float32", "bfloat16", "float16"),
        help="the fastest native precision by default; float32 for exact repeatability",
    )
    group.add_argument("--device", help="such as cpu or cuda:1; a GPU by default, if there is one")
    group.add_argument(
        "--backend", choices=("torch", "openvino"), help="openvino: see the export command"
    )
    group.add_argument("--batch-size", type=positive, help="the most reviews in one batch")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("input")
    group.add_argument("--text-column", help="the column that holds the reviews")
    group.add_argument(
        "--format",
        choices=("csv", "tsv", "xlsx", "json", "jsonl", "parquet", "txt"),
        help="where the file's name does not tell",
    )
    group.add_argument("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument("--split", help="the split of a Hub dataset")
    add_data_dir(group)


def add_data_dir(parser: Any) -> None:
    parser.add_argument("--data-dir", help="a folder with the real configs' source files")


def add_output(parser: argparse.ArgumentParser, help: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", required=required, help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
