"""Convert other tools' labels to records, or records to their formats."""

import argparse
import sys
from pathlib import Path

from .options import add_output, add_source_options, from_flags

KINDS = ("records", "paper", "semeval", "semeval2014", "semeval2016", "uima", "label-studio")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="a file, or a folder of UIMA CAS files")
    add_output(parser, "the converted file", required=True)
    parser.add_argument(
        "--from",
        dest="source",
        choices=(*KINDS, "aste", "dmaste", "acos"),
        help="found from the file by default",
    )
    parser.add_argument(
        "--to",
        dest="target",
        choices=KINDS,
        help="by default semeval2016 for .xml, uima for .zip, and otherwise records",
    )
    add_source_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..formats.convert import config_beside, convert
    from ..formats.reviews import ReviewSource

    source, output = from_flags(ReviewSource, args), Path(args.output)
    count, notes = convert(source, output, args.source, args.target, args.overwrite)
    print(f"Wrote {count:,} records to {output}.", file=sys.stderr)
    if args.target == "label-studio":
        print(f"Their labelling config is {config_beside(output)}.", file=sys.stderr)
    for note, times in notes.most_common():
        print(f"{times:>8,}  {note}", file=sys.stderr)
