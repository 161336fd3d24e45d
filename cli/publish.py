"""Publish a model, the dataset, the metrics or a demo to the Hugging Face Hub."""

import argparse
import sys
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


def run(args: argparse.Namespace) -> int:
    from ..publishing import PublishError, publish

    try:
        places = publish(
            args.what,
            args.repo,
            model=args.model,
            model_repo=args.model_repo,
            public=args.public,
            dry_run=args.dry_run,
        )
    except PublishError as fault:
        if not fault.published:
            raise
        print(*fault.published, sep="\n", flush=True)
        print(fault, file=sys.stderr)
        return 1
    print(*places, sep="\n")
    return 0
