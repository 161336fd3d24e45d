"""Export a model's encoder for --backend openvino, which otherwise does so on first use."""

import argparse

from .options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--dtype", choices=("auto", "int8"), default="auto", help="int8 has an export of its own"
    )


def run(args: argparse.Namespace) -> None:
    from ..prediction.loading import ModelOptions, load_pipeline

    options = ModelOptions(args.model, dtype=args.dtype, backend="openvino")
    print(load_pipeline(options).runner.encoder.folder)
