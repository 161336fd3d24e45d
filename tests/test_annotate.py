import datetime
import json
import threading
import time
from collections import Counter

import openpyxl
import pytest
from helpers import BOOTS, boots, read_lines, record, serve, verdicts, write_lines
from opinionated import overpriced, with_opinions

from dtsa_coref.annotation.run import bundled_examples
from dtsa_coref.annotation.tasks import TASKS
from dtsa_coref.formats.records import read_records

TARGETS = "Sure! [boots##Positive, boots-zipper##Negative, boots-heel##Mixed]"
KEY = "secret-key-1234"


def completion(content, finish_reason="stop"):
    message = {"role": "assistant", "content": content}
    return 200, {}, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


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
    unspaced = with_opinions(
        record("房间很脏❤️great👍", ("房间", "negative", None)),
        ("很脏", 0, "negative", "cleanliness"),
        ("great", None, "positive", "general"),
        ("👍", None, "positive", "general"),
    )
    titled = with_opinions(record("The Lost Key drags.", ("The Lost Key", "negative", None)))
    domains = (None, "book", "clothing", "hotel", "other", "restaurant")
    for example in [
        unspaced,
        titled,
        *(r for name in domains for r in bundled_examples(name, True)),
    ]:
        reply = f"[Labels]\n```json\n{TASKS['full'].answer(example)}\n```"
        read = TASKS["full"].read(reply, example, Counter())
        assert read["opinions"] == example["opinions"]
        assert [{"role": None, **e} for e in read["entities"]] == [
            {"role": None, **e} for e in example["entities"]
        ]


def test_the_full_task_teaches_and_reads_opinions_and_roles(annotate):
    def opinion(words, entity, topic):
        return {"words": words, "entity": entity, "sentiment": "Negative", "topic": topic}

    room = {"id": "r", "mentions": [["the room", 1]], "sentiment": "negative", "role": "part"}
    opinions = [
        opinion(["not very clean", 1], "r", "Cleanliness"),
        opinion("overpriced", None, "money"),
        opinion(["filthy", 1], "r", "cleanliness"),
        opinion(["clean", 1], "bed", "cleanliness"),
    ]
    requests, expected = [], overpriced()
    reply = json.dumps({"entities": [room], "opinions": opinions})
    with serve(lambda *request: requests.append(request) or completion(reply)) as url:
        [row], printed = annotate(url, [{"text": expected["text"]}])
    expected["opinions"][0]["topic"] = None
    assert (row["entities"], row["opinions"]) == (expected["entities"], expected["opinions"])
    assert row["language"] == "en"
    for note in ("topics dropped", "opinions dropped: not in", "opinions dropped: unknown"):
        assert f"1  {note}" in printed.err
    system, *turns = (message["content"] for message in json.loads(requests[0][3])["messages"])
    assert "`cleanliness`" in system and '"entity": null' in turns[-2] and '"role"' in turns[1]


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


def test_as_many_requests_run_at_once_as_were_asked_for(annotate):
    running, peaks, lock = [], [], threading.Lock()
    three_at_once = threading.Barrier(3, timeout=20)

    def answer(*_):
        with lock:
            running.append(1)
            peaks.append(len(running))
        three_at_once.wait()
        time.sleep(0.03)
        running.pop()
        return completion("[]")

    with serve(answer) as url:
        annotate(url, [{"text": str(n)} for n in range(12)], "--concurrency", 3)
    assert len(peaks) == 12 and max(peaks) == 3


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


def test_options_that_a_model_refuses_are_learned_once(annotate):
    sent = []

    def answer(method, path, headers, body):
        sent.append(json.loads(body))
        if "max_tokens" in sent[-1]:
            said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        elif "temperature" in sent[-1]:
            said = "Unsupported value: 'temperature' does not support 0 with this model."
        else:
            return completion("[]")
        return 400, {}, {"error": {"message": said, "type": "invalid_request_error"}}

    with serve(answer) as url:
        annotate(url, [{"text": text} for text in "abcde"], "--concurrency", 1, "--max-tokens", 77)
    assert len(sent) == 2 + 5 and (sent[0]["max_tokens"], sent[0]["temperature"]) == (77, 0)
    assert sent[-1]["max_completion_tokens"] == 77


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        (
            (400, {}, [{"error": {"message": "No such \x1b[31mthing."}}]),
            "HTTP 400: No such [31mthing",
        ),
        ((400, {}, b"Bad day"), "HTTP 400: Bad day"),
        ((200, {}, {"error": {"message": "Out of credit"}}), "Out of credit"),
        ((200, {}, b"<html>"), "JSONDecodeError"),
        (completion("[", "length"), "raise --max-tokens"),
        (completion(None, "content_filter"), "content_filter"),
    ],
)
def test_a_run_that_gets_nothing_stops_early_and_says_why(reply, shown, annotate):
    calls = []
    with serve(lambda *_: calls.append(1) or reply) as url:
        printed = annotate(url, [{"text": str(n)} for n in range(100)], status=2)
    assert shown in printed.err and len(calls) < 20


@pytest.mark.parametrize(
    ("base", "path"),
    [
        ("", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/deployments/x?api-version=1", "/deployments/x/chat/completions?api-version=1"),
    ],
)
def test_the_base_url_is_taken_as_given(base, path, annotate):
    paths = []
    with serve(lambda method, path, *_: paths.append(path) or completion("[]")) as url:
        annotate(url + base, [{"text": "a"}])
    assert paths == [path]


def test_only_whole_replies_are_kept_and_each_for_its_own_endpoint(annotate):
    calls = []

    def answer(method, path, headers, body):
        calls.append(asked_review(body))
        is_cut = calls[-1] == "long" and json.loads(body)["max_tokens"] < 5000
        return completion("[]", "length" if is_cut else "stop")

    rows = [{"text": "short"}, {"text": "long"}]
    with serve(answer) as url:
        assert "--max-tokens" in annotate(url, rows, status=1)[0][1]["error"]
        annotate(url, rows, "--max-tokens", 8000)
        assert Counter(calls) == {"short": 1, "long": 2}
        annotate(f"{url}/another/v1", rows[:1])
    assert Counter(calls) == {"short": 2, "long": 2}


def test_content_may_be_a_list_of_parts(annotate):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "[heel##Mixed]"}]},
        {"type": "text", "text": "[boots##"},
        {"type": "text", "text": "Positive]"},
    ]
    with serve(lambda *_: completion(parts)) as url:
        [row], _ = annotate(url, [{"text": BOOTS}], "--task", "targets")
    assert verdicts(row) == {"boots": "positive"}


def test_a_provider_without_a_key_advises_logging_in(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("dtsa_coref.annotation.client.get_token", lambda: None)
    monkeypatch.setattr("dtsa_coref.annotation.client.InferenceClient", None)
    command = ["annotate", write_lines(tmp_path / "in.jsonl", ["a"]), "-o", tmp_path / "o.jsonl"]
    assert "hf auth login" in cli(*command, "--model", "llm", "--provider", "auto", status=2).err


def test_a_failed_row_keeps_its_labels_aside(annotate, tmp_path):
    with serve(lambda *_: completion("I cannot help.")) as url:
        annotate(url, [overpriced()], "--task", "coreference", status=1)
    [row] = read_records(tmp_path / "out.jsonl")
    assert row["meta"] == {key: overpriced()[key] for key in ("entities", "opinions")}


def test_a_workbooks_dates_reach_parquet(cli, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["text", "day"])
    book.active.append(["Hello", datetime.datetime(2026, 1, 2, 9, 30)])
    book.save(tmp_path / "dated.xlsx")
    with serve(lambda *_: completion("[]")) as url:
        output = ["-o", tmp_path / "out.parquet"]
        cli("annotate", tmp_path / "dated.xlsx", *output, "--model", "llm", "--base-url", url)
    assert read_records(tmp_path / "out.parquet")[0]["meta"] == {"day": "2026-01-02T09:30:00"}
