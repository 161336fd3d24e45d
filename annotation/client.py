"""Requests to the endpoint that the user named: retried, and never paid for twice."""

import hashlib
import json
import sqlite3
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tenacity
from huggingface_hub import InferenceClient, get_token

Messages = list[dict[str, str]]
_back_off = tenacity.wait_exponential_jitter(initial=1, max=60)


@dataclass(frozen=True)
class Endpoint:
    """A language model at `base_url`, or at a Hub `provider`. There is no default."""

    model: str
    base_url: str | None = None
    provider: str | None = None
    api_key: str | None = field(default=None, repr=False)
    concurrency: int = 4
    max_tokens: int = 1024
    timeout: float = 120.0
    attempts: int = 6

    def __post_init__(self) -> None:
        if bool(self.base_url) == bool(self.provider):
            raise ValueError("Say where the reviews may go: give either --base-url or --provider.")
        if self.base_url and not self.base_url.startswith(("http://", "https://")):
            raise ValueError("--base-url must start with http:// or https://.")


class RequestFailed(Exception):
    """No reply came. The message holds nothing that the server wrote, which may echo a key."""

    def __init__(self, fault: Exception) -> None:
        response = getattr(fault, "response", None)
        self.status: int | None = getattr(response, "status_code", None)
        self.retry_after: str = "" if response is None else response.headers.get("Retry-After", "")
        super().__init__(f"HTTP {self.status}" if self.status else type(fault).__name__)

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
        self._key = endpoint.api_key or ("none" if endpoint.base_url else get_token())
        self._client = InferenceClient(
            base_url=endpoint.base_url,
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
        request = json.dumps([self.endpoint.model, self.endpoint.max_tokens, messages])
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
        try:
            choice = self._client.chat_completion(
                messages,  # type: ignore[arg-type]
                model=self.endpoint.model,
                max_tokens=self.endpoint.max_tokens,
                temperature=0,
            ).choices[0]
        except Exception as fault:  # The client passes on the errors of its HTTP library.
            raise RequestFailed(fault) from None
        reply = choice.message.content or ""
        return reply.replace(self._key, "[key]") if self._key and len(self._key) > 7 else reply
