"""Builders that the tests share."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import exp, log
from pathlib import Path

import pytest

from dtsa_coref.records_dtsa_coref import make_entity, make_opinion

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"
REAL_FILES = SHARED / "corpus" / "real" / "files"
BOOTS = "I love these boots. They're warm, but the zipper sticks."

needs_shared = pytest.mark.skipif(not REAL_FILES.is_dir(), reason="needs the corpus in ../shared")
needs_downloads = pytest.mark.skipif(
    not os.environ.get("DTSA_COREF_TEST_DOWNLOADS"),
    reason="downloads from the Hub; set DTSA_COREF_TEST_DOWNLOADS=1",
)


def record(text, *entities, **fields):
    """Each entity is `("boots|They", sentiment, parent)`; mentions are found from left to right."""
    built = []
    for words, sentiment, parent in entities:
        spans, position = [], 0
        for word in words.split("|"):
            start = text.index(word, position)
            position = start + len(word)
            spans.append((start, position))
        built.append(make_entity(text, spans, sentiment, parent))
    return {"text": text, "entities": built, **fields}


def boots(**fields):
    return record(BOOTS, ("boots|They", "positive", None), ("zipper", "negative", 0), **fields)


def lesson():
    """A short, a long and a target-free review, and a few more, for a tiny model to overfit."""
    return [
        record("Great soup today", ("soup", "positive", None)),
        record(
            "We arrived on Tuesday. " * 49 + "The shower was filthy.", ("shower", "negative", None)
        ),
        record("We arrived on Monday."),
        boots(),
        record(
            "The hotel was okay, but the bed was awful.",
            ("hotel", "mixed", None),
            ("bed", "negative", 0),
        ),
    ]


def with_opinions(row, roles, *opinions):
    """`roles` has one for each entity; each opinion is `("sticks", entity, sentiment, topic)`."""
    text = row["text"]
    entities = [
        {**entity, **({"role": role} if role else {})}
        for entity, role in zip(row["entities"], roles, strict=True)
    ]
    built = [
        make_opinion(text, (start := text.index(words), start + len(words)), *rest)
        for words, *rest in opinions
    ]
    return {**row, "entities": entities, "opinions": built}


def opinion_lesson():
    """Opinions that are shared, overlap a mention, are emoji, or judge an unmentioned item."""
    return [
        with_opinions(
            boots(),
            ("item", None),
            ("love", 0, "positive", "general"),
            ("warm", 0, "positive", "temperature"),
            ("sticks", 1, "negative", "function"),
        ),
        with_opinions(
            record(
                "The soup and bed were great", ("soup", "positive", None), ("bed", "positive", None)
            ),
            ("part", "part"),
            ("great", 0, "positive", "taste"),
            ("great", 1, "positive", "general"),
        ),
        with_opinions(
            record("Awful\nno shower", ("shower", "negative", None)),
            ("part",),
            ("Awful", None, "negative", "general"),
            ("no shower", 0, "negative", "features"),
        ),
        with_opinions(
            record("Monday's hotel ❌❌", ("hotel", "negative", None)),
            ("other",),
            ("❌❌", 0, "negative", "general"),
        ),
        with_opinions(record("We arrived on Monday."), ()),
    ]


def random_record(rng):
    """A valid record over awkward text, with up to six entities in a random forest."""
    pool = [
        "café",
        "room",
        "It",
        "they",
        "😍",
        "check-in",
        "İzmir",
        "a\r\nb",
        "<b>",
        "&",
        "x'y",
        "中文",
    ]
    words = [rng.choice(pool) for _ in range(rng.randint(1, 14))]
    text, position, groups = " ".join(words), 0, {}
    for word in words:
        if rng.random() < 0.6:
            groups.setdefault(rng.randrange(6), []).append((position, position + len(word)))
        position += len(word) + 1
    entities = [
        make_entity(
            text,
            spans,
            rng.choice(["positive", "negative", "mixed", None]),
            rng.choice([None, *range(index)]),
        )
        for index, spans in enumerate(groups.values())
    ]
    return {"id": str(rng.random()), "text": text, "entities": entities}


def structure(result, field="entities"):
    """A record's entities, or its opinions, without their scores."""
    return [{k: v for k, v in item.items() if k != "score"} for item in result[field]]


def verdicts(result):
    return {" > ".join(target["path"]): target["sentiment"] for target in result["targets"]}


def write_lines(path, records):
    path.write_text("".join(json.dumps(row) + "\n" for row in records))
    return str(path)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def python(*arguments, cwd=None, env=None, input=None, status=0):
    """Run another interpreter, check its exit status, and return the finished process."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=input,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert status is None or done.returncode == status, done.stderr[-4000:]
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launcher(config="multi_gpu"):
    """Arguments that start two processes through `accelerate launch`."""
    file = ROOT / "examples" / "accelerate" / f"{config}.yaml"
    return [
        "-m",
        "accelerate.commands.launch",
        "--config_file",
        file,
        "--main_process_port",
        free_port(),
    ]


@contextmanager
def serve(answer):
    """A loopback server. `answer(method, path, headers, body)` gives status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, content = answer(self.command, self.path, self.headers, body)
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for key, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(key, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def softplus(x):
    return log(1 + exp(x))


def surprise(logits, right):
    return log(sum(map(exp, logits))) - logits[right]
