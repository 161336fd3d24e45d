"""Label reviews with a language model, at an endpoint that you name."""

import argparse
import os
import sys
from pathlib import Path

from .options import add_output, add_source_options, from_flags, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="FILE", help="reviews, as for predict; records for --task coreference")
    add_output(parser, "records, as .jsonl or .parquet", required=True)
    add(
        "--task",
        choices=("full", "targets", "coreference"),
        default="full",
        help="whole records (the default), targets alone, or clusters for given targets",
    )
    add("--model", required=True, help="the language model's name at the endpoint")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--base-url", help="an OpenAI-compatible URL, such as http://HOST/v1")
    where.add_argument("--provider", help="a Hugging Face inference provider, or auto")
    add("--api-key-env", metavar="NAME", help="the environment variable that holds the key")
    add("--examples", metavar="FILE", help="records to show; five bundled ones by default")
    add("--concurrency", type=positive, help="requests at a time (4)")
    add("--max-tokens", type=positive, help="the longest reply, with any reasoning (4096)")
    add("--timeout", type=float, help="seconds to wait for a reply (120)")
    add("--attempts", type=positive, help="tries of a request on 429 and 5xx (6)")
    add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..annotation.client import Endpoint
    from ..annotation.run import annotate_file
    from ..formats.reviews import ReviewSource

    if args.api_key_env:
        args.api_key = os.environ.get(args.api_key_env, "").strip()
        if not args.api_key:
            raise ValueError("The environment variable that --api-key-env names is not set.")
    rows, bad, notes = annotate_file(
        from_flags(ReviewSource, args),
        Path(args.output),
        from_flags(Endpoint, args),
        task=args.task,
        examples=args.examples,
        overwrite=args.overwrite,
    )
    print(f"Wrote {rows:,} model-labelled records to {args.output}.", file=sys.stderr)
    for note, times in notes.most_common():
        print(f"{times:>8,}  {note}", file=sys.stderr)
    if bad:
        print(f'{bad:,} rows have no labels; see their "error".', file=sys.stderr)
    return 1 if bad else 0
