import json
import threading
import time
from collections import Counter

import pytest
from helpers import BOOTS, boots, read_lines, serve, verdicts, write_lines

from dtsa_coref.annotation.run import bundled_examples
from dtsa_coref.annotation.tasks import TASKS

TARGETS = "Sure! [boots##Positive, boots-zipper##Negative, boots-heel##Mixed]"
KEY = "secret-key-1234"


def completion(text):
    return 200, {}, {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]}


def asked_review(body):
    return json.loads(json.loads(body)["messages"][-1]["content"])["review"]


@pytest.fixture
def annotate(cli, tmp_path):
    def run(url, rows, *flags, status=0):
        command = [
            "annotate",
            write_lines(tmp_path / "in.jsonl", rows),
            "-o",
            tmp_path / "out.jsonl",
        ]
        printed = cli(
            *command, "--overwrite", "--model", "llm", "--base-url", url, *flags, status=status
        )
        return printed if status == 2 else (read_lines(tmp_path / "out.jsonl"), printed)

    return run


def test_whole_records_come_back_from_their_own_answers():
    for example in bundled_examples(None) + bundled_examples("hotel"):
        read = TASKS["full"].read(
            f"```json\n{TASKS['full'].answer(example)}\n```", example, Counter()
        )
        assert read["entities"] == example["entities"]


def test_targets_are_five_shot_aligned_and_credited(annotate):
    requests = []
    with serve(lambda *request: requests.append(request) or completion(TARGETS)) as url:
        [row], printed = annotate(url, [{"text": BOOTS}], "--task", "targets")
    assert len(json.loads(requests[0][3])["messages"]) == 1 + 2 * 5 + 1
    assert verdicts(row) == {"boots": "positive", "boots > zipper": "negative"}
    assert (row["labelled_by"], row["unlabelled"]) == ("llm (targets)", ["coreference"])
    assert "1  targets dropped" in printed.err


def test_clusters_are_stripped_aligned_and_counted(annotate):
    given = boots(unlabelled=["coreference"])
    given["entities"][0]["mentions"].pop()
    reply = json.dumps({"boots": ["these boots", "they", "my shoes"], "zipper": ["the zipper"]})
    with serve(lambda *_: completion(reply)) as url:
        [row], printed = annotate(url, [given], "--task", "coreference")
    assert (row["entities"], row["unlabelled"]) == (boots()["entities"], [])
    assert "1  mentions dropped" in printed.err


def test_failures_are_retried_or_marked_and_no_reply_is_paid_for_twice(annotate):
    calls = Counter()

    def answer(method, path, headers, body):
        review = asked_review(body)
        calls[review] += 1
        if review == "down" or (review == "busy" and calls[review] < 3):
            return (503 if review == "down" else 429), {"Retry-After": 0}, {"error": "later"}
        return completion("I cannot help." if review == "garbled" else "[]")

    rows = [{"text": text} for text in ("fine", "busy", "garbled", "down", "fine", "")]
    with serve(answer) as url:
        found, _ = annotate(url, rows, "--attempts", 3, status=1)
        assert calls == {"fine": 1, "busy": 3, "garbled": 1, "down": 3}
        assert annotate(url, rows, "--attempts", 3, status=1)[0] == found
    assert calls == {"fine": 1, "busy": 3, "garbled": 1, "down": 6}
    assert [row.get("error", "")[:5] for row in found] == ["", "", "Row 3", "Row 4", "", ""]


def test_concurrency_is_bounded(annotate):
    running, peaks, lock = [], [], threading.Lock()

    def answer(*_):
        with lock:
            running.append(1)
            peaks.append(len(running))
        time.sleep(0.03)
        running.pop()
        return completion("[]")

    with serve(answer) as url:
        annotate(url, [{"text": str(n)} for n in range(12)], "--concurrency", 3)
    assert len(peaks) == 12 and max(peaks) <= 3


def test_keys_go_only_where_asked_and_are_never_printed(annotate, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_private")
    monkeypatch.setenv("MY_KEY", KEY)
    sent = []

    def refuse(method, path, headers, body):
        sent.append(headers["Authorization"])
        return 401, {}, {"error": f"bad key {sent[-1]}"}

    with serve(refuse) as url:
        annotate(url, [{"text": "a"}], status=2)
        printed = annotate(url, [{"text": "a"}], "--api-key-env", "MY_KEY", status=2)
    assert sent == ["Bearer none", f"Bearer {KEY}"]
    assert "HTTP 401" in printed.err and KEY not in printed.err


def test_there_is_no_default_endpoint(cli):
    with pytest.raises(SystemExit):
        cli("annotate", "in.jsonl", "-o", "out.jsonl", "--model", "llm")
