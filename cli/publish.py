"""Publish a model, the dataset, the metric or a demo to the Hugging Face Hub."""

import argparse
from pathlib import Path

from .options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("what", choices=("model", "dataset", "metric", "demo", "all"))
    add("repo", metavar="NAME[/REPO]", help="your Hub account, and a repository's name if not ours")
    add_model(parser)
    add("--model-repo", metavar="NAME/REPO", help="for demo: the published model that it runs")
    add("--public", action="store_true", help="repositories are private without this")
    add("--dry-run", metavar="DIR", type=Path, help="write the repositories here; upload nothing")


def run(args: argparse.Namespace) -> None:
    from ..publishing import publish

    for place in publish(
        args.what,
        args.repo,
        model=args.model,
        model_repo=args.model_repo,
        public=args.public,
        dry_run=args.dry_run,
    ):
        print(place)
