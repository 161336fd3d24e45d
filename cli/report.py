"""Say what customers complain of, what it costs, what is getting worse, and where."""

import argparse
from pathlib import Path

from .options import add_output, fraction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE", help="records, as JSON Lines or Parquet")
    add_output(parser, "a .html page, a .json file or the tree as .csv; the terminal without it")
    parser.add_argument("--title", help="the page's heading; the file's name by default")
    columns = parser.add_argument_group("columns")
    columns.add_argument(
        "--where",
        action="append",
        metavar="CONDITION",
        help='keep the rows that pass, such as "Rating<=2" or "language=en"; may be repeated',
    )
    columns.add_argument(
        "--group-by",
        action="append",
        metavar="COLUMN",
        help="compare the values of a column, and find its hot spots; may be repeated",
    )
    columns.add_argument("--rating-column", metavar="COLUMN", help="if its name is not obvious")
    columns.add_argument("--date-column", metavar="COLUMN", help="if its name is not obvious")
    columns.add_argument(
        "--date-order", choices=("dmy", "mdy", "ymd"), help="how to read dates such as 03/04/2026"
    )
    columns.add_argument(
        "--period",
        choices=("day", "week", "month", "quarter", "year"),
        help="the chart's period, and the groups of a --group-by column of dates",
    )
    counting = parser.add_argument_group("counting")
    counting.add_argument(
        "--synonyms", metavar="FILE", help='JSON such as {"wifi": ["internet", "connection"]}'
    )
    counting.add_argument(
        "--themes",
        metavar="FILE",
        help='JSON such as {"Sleep": {"names": ["bed", "pillow"], "topics": ["comfort"]}}',
    )
    counting.add_argument(
        "--min-score",
        type=fraction,
        default=0.0,
        help="ignore targets and opinions that score lower",
    )


def run(args: argparse.Namespace) -> None:
    output = Path(args.output) if args.output else None
    if output and output.suffix.lower() not in (".html", ".htm", ".json", ".csv"):
        args.parser.error("the name after -o must end in .html, .json or .csv")
    from ..formats.files import check_output, replacing
    from ..formats.outputs import save_table
    from ..formats.records import iter_records
    from ..reporting import read_synonyms, read_themes, roll_up, to_html
    from ..reporting.terminal import describe_input, print_summary

    if output:
        inputs = [path for path in (args.path, args.synonyms, args.themes) if path]
        check_output(output, inputs, args.overwrite)
    summary = roll_up(
        iter_records(args.path, need_mentions=False),
        group_by=args.group_by,
        period=args.period,
        synonyms=read_synonyms(args.synonyms) if args.synonyms else None,
        min_score=args.min_score,
        where=args.where,
        themes=read_themes(args.themes) if args.themes else None,
        date_column=args.date_column,
        date_order=args.date_order,
        rating_column=args.rating_column,
    )
    if output is None:
        print_summary(summary)
        return
    with replacing(output) as scratch:
        if output.suffix.lower() == ".csv":
            save_table(summary.table(), scratch)
        elif output.suffix.lower() == ".json":
            with scratch.open("w", encoding="utf-8", errors="replace") as file:
                summary.write_json(file)
        else:
            page = to_html(summary, args.title or Path(args.path).stem)
            scratch.write_text(page, encoding="utf-8", errors="replace")
    print(f"Wrote {output}, from {summary.reviews:,} reviews.", *describe_input(summary), sep="\n")
