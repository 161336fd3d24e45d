"""Groups of flags that several commands share."""

import argparse
import dataclasses
from typing import Any, TypeVar

from ..checkpoints import NAMES

T = TypeVar("T")


class _Once(argparse.Action):
    """Stores a value, and refuses another for the same flag, where argparse keeps the last."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("_given", {})
        if given.setdefault(self.dest, values) != values:
            raise argparse.ArgumentError(
                self, f"takes one value, but was given {given[self.dest]} and {values}"
            )
        setattr(namespace, self.dest, values)


class Parser(argparse.ArgumentParser):
    """A parser that drops no flag. One that may be repeated has the action append or extend."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name in (None, "store"):
            self.register("action", name, _Once)

    def refuse_repeats(self, arguments: list[str]) -> None:
        """For the arguments that are passed on to another parser."""
        flags = [word.partition("=")[0].replace("_", "-") for word in arguments if word[:2] == "--"]
        for flag in flags:
            if flags.count(flag) > 1:
                self.error(f"argument {flag}: is given more than once")


def fraction(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return value


def positive(text: str) -> int:
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return value


def encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text} is no encoding that Python knows") from None
    return text


def from_flags(kind: type[T], args: argparse.Namespace) -> T:
    """A dataclass whose fields are the flags of the same names, where those were given."""
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    given: dict[str, Any] = {field.name: getattr(args, field.name, None) for field in fields}
    return kind(**{name: value for name, value in given.items() if value is not None})


def add_model(parser: Any) -> None:
    parser.add_argument(
        "--model", default="small", help=f"{', '.join(NAMES)}, a folder or a Hub id (small)"
    )


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    add_model(group)
    group.add_argument(
        "--min-score", type=fraction, help="leave out targets that score lower (0 keeps all)"
    )
    group.add_argument(
        "--dtype",
        choices=("auto", "float32", "bfloat16", "float16", "int8"),
        help="the fastest native precision by default; float32 for exact repeatability; "
        "int8 with --backend openvino",
    )
    group.add_argument("--device", help="such as cpu or cuda:1; a GPU by default, if there is one")
    group.add_argument(
        "--backend", choices=("torch", "openvino"), help="openvino: see the export command"
    )
    group.add_argument("--batch-size", type=positive, help="the most reviews in one batch")


def add_source_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("input")
    for flag, help in (
        ("--text-column", "the column that holds the reviews; repeat it to join several"),
        ("--liked-column", "a column of pros, which is read under the heading Liked:"),
        ("--disliked-column", "a column of cons, which is read under the heading Disliked:"),
    ):
        group.add_argument(flag, action="append", metavar="COLUMN", help=help)
    group.add_argument(
        "--format",
        choices=("csv", "tsv", "xlsx", "json", "jsonl", "parquet", "txt"),
        help="where the file's name does not tell",
    )
    group.add_argument("--encoding", type=encoding, help="if not UTF-8, UTF-16 or Windows-1252")
    group.add_argument("--sheet", help="the sheet of a workbook")
    group.add_argument("--split", help="the split of a Hub dataset")
    add_data_dir(group)


def add_data_dir(parser: Any) -> None:
    parser.add_argument("--data-dir", help="a folder with the real configs' source files")


def add_output(parser: argparse.ArgumentParser, help: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", required=required, help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
