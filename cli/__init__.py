"""The `dtsa-coref` command. Each subcommand imports what it needs only once it runs."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from .. import __version__
from . import annotate, convert, evaluate, export, predict, publish, report, serve, train
from .options import Parser

COMMANDS = (predict, report, train, evaluate, convert, annotate, export, serve, publish)
FAILED, INTERRUPTED = 2, 130
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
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
    args.parser.refuse_repeats(others)
    args.trainer_flags = others
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if _may_download(args) else "1")
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    if hasattr(sys.stdout, "reconfigure"):
        # Redirected output has a code page on Windows, and most of those lack emoji.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger, handler = logging.getLogger("dtsa_coref"), logging.StreamHandler()
    handler.setFormatter(_Harmless())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        return _run(args)
    except KeyboardInterrupt:
        advice = " Add --resume to continue." if args.command == "predict" and args.output else ""
        print(f"\nInterrupted.{advice}", file=sys.stderr)
        return INTERRUPTED
    except Exception as fault:  # Python would exit with 1, which here means finished.
        if os.environ.get("DTSA_COREF_DEBUG"):
            raise
        logger.error("dtsa-coref %s: %s", args.command, _explain(fault))
        _drop_unwritable_output()
        return FAILED
    finally:
        logger.removeHandler(handler)


def _run(args: argparse.Namespace) -> int:
    from ..formats.files import claiming, naming_faults

    # `predict_file` claims its output itself, and only on the first of several processes.
    output = None if args.command == "predict" else getattr(args, "output", None)
    place = getattr(args, "output", None) or getattr(args, "output_dir", "to standard output")
    with naming_faults(place), claiming(Path(output)) if output else nullcontext():
        status = args.run(args) or 0
        sys.stdout.flush()
    # A process that exits with its group's threads alive can abort, failing a finished job.
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        distributed.destroy_process_group()
    return status


class _Harmless(logging.Formatter):
    """Shows the escape codes in a user's names as text, so that the terminal does not obey them."""

    def format(self, record: logging.LogRecord) -> str:
        return _CONTROL.sub(lambda found: repr(found[0])[1:-1], super().format(record))


def _explain(fault: Exception) -> str:
    if isinstance(fault, BrokenPipeError):
        return "Standard output was closed before everything was written."
    if isinstance(fault, OSError) and fault.filename:
        return f"{fault.filename}: {fault.strerror}."
    if isinstance(fault, ValueError | OSError | ImportError):
        return str(fault)
    return f"{type(fault).__name__}: {fault} (DTSA_COREF_DEBUG=1 shows where)."


def _drop_unwritable_output() -> None:
    """Python flushes again as it exits, and on failing there it would change the exit status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _may_download(args: argparse.Namespace) -> bool:
    """Progress bars of the libraries help only where a download may take a while."""
    is_local = getattr(args, "model", None) in (None, "small") and not getattr(
        args, "encoder", None
    )
    return sys.stderr.isatty() and not is_local
