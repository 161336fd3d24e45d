"""Export a model's encoder for --backend openvino, which otherwise does so on first use."""

import argparse

from .options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)


def run(args: argparse.Namespace) -> None:
    from ..prediction.loading import ModelOptions, load_pipeline

    print(load_pipeline(ModelOptions(args.model, backend="openvino")).runner.encoder.folder)
