"""Score a model, or a file of predictions, against labelled records."""

import argparse
import json
import sys
from pathlib import Path

from .options import add_data_dir, add_model_options, add_output, from_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    against = parser.add_mutually_exclusive_group(required=True)
    against.add_argument("file", nargs="?", metavar="FILE", help="labelled records")
    against.add_argument("--dataset", metavar="CONFIG", help="a config of the dtsa_coref dataset")
    parser.add_argument("--split", default="test", help="the split of --dataset (test)")
    add_data_dir(parser)
    parser.add_argument("--predictions", metavar="FILE", help="score these records, not a model")
    parser.add_argument("--errors", action="store_true", help="also print breakdowns and causes")
    parser.add_argument(
        "--worst", type=int, default=0, metavar="N", help="list the N worst reviews"
    )
    parser.add_argument("--json", action="store_true", help="print everything as JSON")
    add_output(parser, "also save the JSON here")
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..evaluation.pairing import pair_predictions
    from ..formats.files import check_output, replacing
    from ..formats.records import read_records
    from ..formats.splits import load_split

    if args.output:
        inputs = [path for path in (args.file, args.predictions) if path]
        check_output(Path(args.output), inputs, args.overwrite)
    if args.file:
        records = read_records(args.file, need_mentions=False)
    else:
        records = load_split(args.dataset, args.split, args.data_dir)
    if not records:
        raise ValueError(f"{args.file} holds no records.")

    from ..evaluation.analysis import analyse
    from ..prediction.loading import ModelOptions, load_pipeline
    from ..records_dtsa_coref import keep_sure
    from ..reporting.evaluation import print_evaluation

    labelled = [i for i, row in enumerate(records) if not (row.get("error") or row.get("skipped"))]
    if not labelled:
        raise ValueError(f"Every record of {args.file} holds an error, or was not analysed.")
    if left_out := len(records) - len(labelled):
        print(
            f"Left out {left_out:,} records that have no labels, as they were not analysed.",
            file=sys.stderr,
        )
    stored = pair_predictions(args.predictions, records) if args.predictions else None
    records = [records[index] for index in labelled]
    if stored is None:
        predictions = load_pipeline(from_flags(ModelOptions, args))(records)
    else:
        predictions = [stored[index] for index in labelled]
        if args.min_score:
            predictions = [
                keep_sure(
                    {"entities": r["entities"], "opinions": r.get("opinions")}, args.min_score
                )
                for r in predictions
            ]
    result = analyse(predictions, records, args.worst)
    if args.output:
        with replacing(Path(args.output)) as scratch:
            scratch.write_text(json.dumps(result, indent=2) + "\n")
    if args.json:
        print(json.dumps(result, indent=2))
    else:
        print_evaluation(result, args.errors)
