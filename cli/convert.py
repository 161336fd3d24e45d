"""Convert other tools' labels to records, or records to their formats."""

import argparse
import sys
from pathlib import Path

from .options import add_output

KINDS = ("records", "paper", "semeval2014", "semeval2016", "uima")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="a file, or a folder of UIMA CAS files")
    add_output(parser, "the converted file", required=True)
    parser.add_argument(
        "--from", dest="source", choices=(*KINDS, "semeval"), help="found from the file by default"
    )
    parser.add_argument(
        "--to",
        dest="target",
        choices=(*KINDS, "semeval"),
        help="by default semeval2016 for .xml, uima for .zip, and otherwise records",
    )


def run(args: argparse.Namespace) -> None:
    from ..formats.convert import convert
    from ..formats.files import check_output

    check_output(Path(args.output), [args.path], args.overwrite)
    count, notes = convert(Path(args.path), Path(args.output), args.source, args.target)
    print(f"Wrote {count:,} records to {args.output}.", file=sys.stderr)
    for note, times in notes.most_common():
        print(f"{times:>8,}  {note}", file=sys.stderr)
