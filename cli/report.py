"""Roll predictions up into one tree, led by the top complaints and praise."""

import argparse
from pathlib import Path

from .options import add_output, fraction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="records, as JSON Lines or Parquet")
    add_output(parser, "a .html page or a .csv table; a summary in the terminal without it")
    parser.add_argument("--group-by", metavar="COLUMN", help="compare the values of a column")
    parser.add_argument(
        "--period", choices=("month", "year"), help="group a column of ISO dates by month or year"
    )
    parser.add_argument(
        "--synonyms", metavar="FILE", help='JSON such as {"wifi": ["wi-fi", "internet"]}'
    )
    parser.add_argument("--min-score", type=fraction, default=0.0, help="ignore lower targets")
    parser.add_argument("--title", help="the page's heading; the file's name by default")


def run(args: argparse.Namespace) -> None:
    if args.output and Path(args.output).suffix.lower() not in (".html", ".htm", ".csv"):
        args.parser.error("the name after -o must end in .html or .csv")
    if args.period and not args.group_by:
        args.parser.error("--period goes with --group-by")
    from ..formats.files import check_output, replacing
    from ..formats.outputs import save_table
    from ..formats.records import iter_records
    from ..reporting import read_synonyms, roll_up, to_html
    from ..reporting.terminal import print_summary

    output = Path(args.output) if args.output else None
    if output:
        check_output(output, [args.path], args.overwrite)
    summary = roll_up(
        iter_records(args.path, need_mentions=False),
        group_by=args.group_by,
        period=args.period,
        synonyms=read_synonyms(args.synonyms) if args.synonyms else None,
        min_score=args.min_score,
    )
    if output is None:
        print_summary(summary)
        return
    with replacing(output) as scratch:
        if output.suffix.lower() == ".csv":
            save_table(summary.table(), scratch)
        else:
            page = to_html(summary, args.title or Path(args.path).stem)
            scratch.write_text(page, encoding="utf-8", errors="replace")
    print(f"Wrote {output}, from {summary.reviews:,} reviews.")
