"""Answer HTTP requests, in the format of Hugging Face's Inference Endpoints."""

import argparse
import sys
from importlib.util import find_spec

from .options import add_model_options, from_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="by default, only this machine can connect")
    add("--port", type=int, default=8000, help="8000 by default; 0 for any free port")
    add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise ImportError('The server needs FastAPI and uvicorn: pip install ".[serve]"')
    from ..prediction.loading import ModelOptions, load_pipeline
    from ..serving.server import build_server, host_of, is_loopback, listen

    # A port that is taken is reported before the model is loaded.
    with listen(args.host, args.port) as listener:
        server = build_server(load_pipeline(from_flags(ModelOptions, args)), listener)
        if not is_loopback(listener):
            print("Whoever can reach this address can use the model.", file=sys.stderr)
        print(f"Listening on http://{host_of(listener)}:{listener.getsockname()[1]}", flush=True)
        server.run([listener])
