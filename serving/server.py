"""An HTTP server with the routes and the request format of Inference Endpoints."""

import ipaddress
import json
import logging
import socket
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..formats.json_lines import to_line
from ..prediction.languages import analyse_reviews
from .batching import Batcher
from .handler import Query, TooLargeError, read_query

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 4_000_000
# With more connections than this, a request gets status 503 and does not wait.
MAX_CONNECTIONS = 512


def build_app(analyze: Any) -> FastAPI:
    """An app that answers with a `target-sentiment` pipeline, to be run or mounted in another.

    ```python
    app = build_app(pipeline("target-sentiment"))
    ```
    """
    app, batcher = FastAPI(openapi_url=None), Batcher(partial(analyse_reviews, analyze))

    async def health(request: Request) -> Response:
        return Response("Ok", media_type="text/plain")

    async def predict(request: Request) -> Response:
        try:
            query = await _read_request(request)
            return _as_json(query.answer(await batcher.analyze(query)))
        except ValueError as fault:
            return _as_json({"error": str(fault)}, 413 if isinstance(fault, TooLargeError) else 400)
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception:
            # Left to uvicorn, it would also close the connection under the client's next request.
            logger.exception("A request failed.")
            return _as_json({"error": "The model failed; the server's log has the cause."}, 500)

    for path in ("/", "/health"):
        app.add_route(path, health, methods=["GET"])
    for path in ("/", "/predict"):
        app.add_route(path, predict, methods=["POST"])
    app.add_exception_handler(HTTPException, _explain_routes)
    return app


async def _read_request(request: Request) -> Query:
    # Any web page may post a form or plain text to this machine, but not JSON.
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != "application/json":
        raise ValueError('Send JSON, with the header "Content-Type: application/json".')
    content = bytearray()
    async for piece in request.stream():
        content += piece
        if len(content) > MAX_BODY_BYTES:
            raise TooLargeError(
                f"The request is above the limit of {MAX_BODY_BYTES:,} bytes. "
                "Split it into several requests."
            )
    try:
        body = json.loads(content)
    except (ValueError, RecursionError) as fault:
        raise ValueError(f"The request is not JSON in UTF-8: {fault}.") from None
    if request.query_params and isinstance(body, dict):
        if "parameters" in body:
            raise ValueError("Give the parameters in the address or in the body, not in both.")
        given = request.query_params
        body["parameters"] = {k: given.getlist(k) if k == "about" else given[k] for k in given}
    return read_query(body)


def _as_json(value: Any, status: int = 200) -> Response:
    return Response(to_line(value), status, media_type="application/json")


async def _explain_routes(request: Request, fault: Any) -> Response:
    response = _as_json({"error": f"{fault.detail}. POST reviews to /."}, fault.status_code)
    response.headers.update(fault.headers or {})
    return response


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 is any free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as fault:
        raise OSError(
            f"Cannot listen on {host}, port {port}: {fault}. Choose another --port or --host."
        ) from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def host_of(listener: socket.socket) -> str:
    """Its address, as a URL spells it."""
    host = listener.getsockname()[0]
    return f"[{host}]" if listener.family == socket.AF_INET6 else host


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def build_server(analyze: Any, listener: socket.socket) -> uvicorn.Server:
    """`.run([listener])` serves until a signal, and then finishes the requests in hand."""
    app = build_app(analyze)
    if is_loopback(listener):
        # A web page could otherwise reach the model, by pointing its own name at this machine.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", host_of(listener)])
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, limit_concurrency=MAX_CONNECTIONS
    )
    return uvicorn.Server(config)
