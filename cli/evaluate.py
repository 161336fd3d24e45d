"""Score a model, or a file of predictions, against labelled records."""

import argparse
import json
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
    from ..formats.files import check_output, replacing
    from ..formats.records import load_split, pair_predictions, read_records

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

    if args.predictions:
        predictions = pair_predictions(args.predictions, records)
        if args.min_score:
            predictions = [keep_sure(record, args.min_score) for record in predictions]
    else:
        predictions = load_pipeline(from_flags(ModelOptions, args))(records)
    result = analyse(predictions, records, args.worst)
    if args.output:
        with replacing(Path(args.output)) as scratch:
            scratch.write_text(json.dumps(result, indent=2) + "\n")
    if args.json:
        print(json.dumps(result, indent=2))
    else:
        print_evaluation(result, args.errors)
