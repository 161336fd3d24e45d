"""Analyse one review, or a file of reviews."""

import argparse
import sys

from .options import add_model_options, add_output, add_source_options, from_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "path",
        nargs="?",
        metavar="FILE",
        help="CSV, TSV, xlsx, JSON, JSON Lines, Parquet or text, also in gzip or zip; "
        "- for standard input; or hf:NAME/DATASET[:CONFIG]",
    )
    what.add_argument("--text", help="one review; prints its tree")
    shape = parser.add_mutually_exclusive_group()
    shape.add_argument("--json", action="store_true", help="with --text: print the record")
    shape.add_argument("--html", action="store_true", help="with --text: print it as HTML")
    add_output(parser, ".jsonl, .parquet, .csv or .xlsx; JSON Lines on standard output without it")
    parser.add_argument("--resume", action="store_true", help="continue a run that was stopped")
    parser.add_argument(
        "--about",
        action="append",
        metavar="NAME",
        help="also say what each review makes of this thing; repeat it for several",
    )
    add_source_options(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.text is not None:
        if args.output:
            args.parser.error("--text prints its result; -o goes with a FILE")
        return _one_review(args)
    if args.path is None and (sys.stdin.isatty() or not sys.stdin.buffer.peek(1)):  # type: ignore[union-attr]
        args.parser.error("give a FILE or --text")
    if args.html:
        args.parser.error("--html goes with --text; for a FILE, run report on the output")
    from ..formats.reviews import ReviewSource
    from ..prediction.job import predict_file
    from ..prediction.loading import ModelOptions

    args.path = args.path or "-"
    output = None if args.output == "-" else args.output
    source, options = from_flags(ReviewSource, args), from_flags(ModelOptions, args)
    rows, bad = predict_file(source, output, options, resume=args.resume, overwrite=args.overwrite)
    if rows and output:
        print(f"Wrote {rows:,} reviews to {output}.", file=sys.stderr)
    if bad:
        print(
            f'{bad:,} of {rows:,} rows could not be analysed; see their "error".', file=sys.stderr
        )
    return 1 if bad else 0


def _one_review(args: argparse.Namespace) -> int:
    from ..formats.json_lines import to_line
    from ..prediction.languages import analyse_reviews
    from ..prediction.loading import ModelOptions, load_pipeline
    from ..records_dtsa_coref import check_text
    from ..reporting import render
    from ..reporting.tree import print_review

    try:
        check_text(args.text)
    except ValueError as fault:
        raise ValueError(f"The text {fault}.") from None
    [record] = analyse_reviews(load_pipeline(from_flags(ModelOptions, args)), [{"text": args.text}])
    if args.json:
        sys.stdout.buffer.write(to_line(record))
    elif args.html:
        sys.stdout.buffer.write(render(record).html.encode("ascii", "xmlcharrefreplace") + b"\n")
    else:
        print_review(record)
    return 0
