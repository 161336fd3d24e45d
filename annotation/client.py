"""Requests to the endpoint that the user named: retried, and never paid for twice."""

import hashlib
import json
import re
import sqlite3
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tenacity
from huggingface_hub import InferenceClient, get_token

Messages = list[dict[str, str]]
_ROUTE = "/chat/completions"
_LONGEST_ERROR = 400
_back_off = tenacity.wait_exponential_jitter(initial=1, max=60)


@dataclass(frozen=True)
class Endpoint:
    """A language model at `base_url`, or at a Hub `provider`. There is no default."""

    model: str
    base_url: str | None = None
    provider: str | None = None
    api_key: str | None = field(default=None, repr=False)
    concurrency: int = 4
    max_tokens: int = 4096
    timeout: float = 120.0
    attempts: int = 6

    def __post_init__(self) -> None:
        if bool(self.base_url) == bool(self.provider):
            raise ValueError("Say where the reviews may go: give either --base-url or --provider.")
        if self.base_url and not self.base_url.startswith(("http://", "https://")):
            raise ValueError("--base-url must start with http:// or https://.")

    @property
    def url(self) -> str | None:
        """As with OpenAI's client, the base URL holds the version. A bare host gets /v1."""
        if not self.base_url:
            return None
        parts = urlsplit(self.base_url)
        path = parts.path.rstrip("/").removesuffix(_ROUTE) or "/v1"
        return parts._replace(path=path + _ROUTE).geturl()


class RequestFailed(Exception):
    """No whole reply came. `status` is None if the server did not answer."""

    def __init__(self, message: str, status: int | None = None, retry_after: str = "") -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status in (408, 429) or self.status >= 500

    @property
    def dooms_all(self) -> bool:
        return self.status in (401, 402, 403, 404)


def _wait(state: Any) -> float:
    asked = state.outcome.exception().retry_after
    return min(int(asked), 300) if asked.isdecimal() else _back_off(state)


class Chat:
    """Thread-safe. Each reply is stored in `cache` as it arrives, under a hash of its request."""

    def __init__(self, endpoint: Endpoint, cache: Path) -> None:
        self.endpoint = endpoint
        # Given no key, the client would send the user's Hugging Face token to any URL.
        self._key = endpoint.api_key or ("none" if endpoint.base_url else get_token() or "")
        if not self._key:
            raise ValueError("--provider needs a key. Run `hf auth login`, or give --api-key-env.")
        self._options: dict[str, Any] = {"max_tokens": endpoint.max_tokens, "temperature": 0}
        self._client = InferenceClient(
            base_url=endpoint.url,
            provider=endpoint.provider,  # type: ignore[arg-type]
            api_key=self._key,
            timeout=endpoint.timeout,
        )
        cache.parent.mkdir(parents=True, exist_ok=True)
        self._store = sqlite3.connect(cache, check_same_thread=False, isolation_level=None)
        self._store.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT)")
        self._lock = threading.Lock()
        self._in_flight: dict[str, threading.Lock] = {}
        self.stopped = threading.Event()

    def close(self) -> None:
        self._store.close()

    def ask(self, messages: Messages) -> str:
        # Only whole replies are stored, so they hold under any --max-tokens.
        request = json.dumps(
            [self.endpoint.url or self.endpoint.provider, self.endpoint.model, messages]
        )
        key = hashlib.sha256(request.encode()).hexdigest()
        with self._in_flight.setdefault(key, threading.Lock()):
            with self._lock:
                query = self._store.execute("SELECT reply FROM replies WHERE key = ?", (key,))
                stored = query.fetchone()
            if stored:
                return json.loads(stored[0])
            reply = tenacity.Retrying(
                retry=tenacity.retry_if_exception(lambda fault: getattr(fault, "may_pass", False)),
                stop=tenacity.stop_after_attempt(self.endpoint.attempts)
                | tenacity.stop_when_event_set(self.stopped),
                wait=_wait,
                sleep=tenacity.sleep_using_event(self.stopped),
                reraise=True,
            )(self._request, messages)
            with self._lock:
                self._store.execute("REPLACE INTO replies VALUES (?, ?)", (key, json.dumps(reply)))
            return reply

    def _request(self, messages: Messages) -> str:
        options = self._options
        try:
            answer = self._client.chat_completion(
                messages,  # type: ignore[arg-type]
                model=self.endpoint.model,
                extra_body=options,
            )
        except Exception as fault:  # The client passes on the errors of its HTTP library.
            failure = self._failure(fault)
            if failure.status in (400, 422) and (accepted := _adapt(options, str(failure))):
                self._options = accepted
                return self._request(messages)
            raise failure from None
        try:
            [choice] = answer["choices"]
            reply = _text_of(choice["message"]["content"])
        except (TypeError, ValueError, KeyError, AttributeError):
            cause = self._printable(_message_in(answer))
            raise RequestFailed(f"the answer is no chat completion: {cause}", 200) from None
        if choice["finish_reason"] == "length":
            limit = f"{self.endpoint.max_tokens:,}"
            raise RequestFailed(f"it was cut off by length; raise --max-tokens from {limit}", 200)
        if not reply.strip():
            cause = self._printable(choice["finish_reason"])
            raise RequestFailed(f"it is empty, with the finish reason {cause}", 200)
        return reply.replace(self._key, "[key]") if len(self._key) > 7 else reply

    def _failure(self, fault: Exception) -> RequestFailed:
        # The client itself fails on an error that is a JSON list, as Gemini's are.
        response = getattr(fault, "response", getattr(fault.__context__, "response", None))
        if response is None:
            # A ValueError is the client's own refusal, or an answer that is not JSON.
            status = 400 if isinstance(fault, ValueError) else None
            return RequestFailed(self._printable(f"{type(fault).__name__}: {fault}"), status)
        try:
            said = _message_in(response.json())
        except ValueError:
            said = response.text
        message = f"HTTP {response.status_code}: {self._printable(said)}".removesuffix(": ")
        return RequestFailed(message, response.status_code, response.headers.get("Retry-After", ""))

    def _printable(self, said: object) -> str:
        """A server's words on one line. They may echo the key, and the URL may hold one."""
        text = str(said)
        query = urlsplit(self.endpoint.url or "").query
        for secret, name in (
            (self.endpoint.url, "[url]"),
            (query, "[query]"),
            (self._key, "[key]"),
        ):
            text = text.replace(secret, name) if secret and secret != "none" else text
        words = "".join(c if c.isprintable() else " " for c in text[:_LONGEST_ERROR]).split()
        return " ".join(words).rstrip(".")


def _message_in(body: Any) -> Any:
    """The message of an error, in the shapes that OpenAI, Gemini, vLLM and the Hub give it."""
    if isinstance(body, list) and body:
        return _message_in(body[0])
    for key in ("error", "message", "detail"):
        if isinstance(body, dict) and body.get(key):
            return _message_in(body[key])
    return body


def _adapt(options: dict[str, Any], error: str) -> dict[str, Any] | None:
    """The options without one that the error refuses, as OpenAI's reasoning models do."""
    options = dict(options)
    if not re.search("support|deprecated", error, re.IGNORECASE):
        return None
    if "max_tokens" in options and "max_completion_tokens" in error:
        options["max_completion_tokens"] = options.pop("max_tokens")
        return options
    if "temperature" in options and "temperature" in error:
        del options["temperature"]
        return options
    return None


def _text_of(content: Any) -> str:
    """Some servers give a list of parts, with the model's thoughts among them."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content or "")
