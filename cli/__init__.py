"""The `dtsa-coref` command. Each subcommand imports what it needs only once it runs."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from .. import __version__
from . import annotate, convert, evaluate, export, predict, publish, report, serve, train

COMMANDS = (predict, report, train, evaluate, convert, annotate, export, serve, publish)
FAILED, INTERRUPTED = 2, 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dtsa-coref",
        description="Find what reviews judge, as a tree, with each thing's sentiment and mentions.",
        epilog="Exit status: 0 done; 1 done, but some rows hold an error; 2 failed.",
    )
    parser.add_argument("--version", action="version", version=f"dtsa-coref {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. `DTSA_COREF_DEBUG=1` shows tracebacks."""
    args, others = build_parser().parse_known_args(argv)
    if others and args.command != "train":
        args.parser.error(f"unrecognized arguments: {' '.join(others)}")
    args.trainer_flags = others
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if _may_download(args) else "1")
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    logger, handler = logging.getLogger("dtsa_coref"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        status = args.run(args) or 0
        # A process that exits with its group's threads alive can abort, failing a finished job.
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            distributed.destroy_process_group()
        return status
    except KeyboardInterrupt:
        advice = " Add --resume to continue." if args.command == "predict" and args.output else ""
        print(f"\nInterrupted.{advice}", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (ValueError, OSError, ImportError, LookupError) as fault:
        if os.environ.get("DTSA_COREF_DEBUG") or isinstance(fault, KeyError | IndexError):
            raise
        print(f"dtsa-coref {args.command}: {fault}", file=sys.stderr)
        return FAILED
    finally:
        logger.removeHandler(handler)


def _may_download(args: argparse.Namespace) -> bool:
    """Progress bars of the libraries help only where a download may take a while."""
    is_local = getattr(args, "model", None) in (None, "small") and not getattr(
        args, "encoder", None
    )
    return sys.stderr.isatty() and not is_local
