import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from helpers import BOOTS, FIXTURES, lesson, structure, verdicts
from transformers import pipeline

from dtsa_coref.records_dtsa_coref import MAX_CHARACTERS
from dtsa_coref.serving.batching import SHARED_CHARACTERS, Batcher
from dtsa_coref.serving.handler import read_query

httpx = pytest.importorskip("httpx")
server = pytest.importorskip("dtsa_coref.serving.server", exc_type=ImportError)
MODEL = str(FIXTURES / "format_2" / "checkpoint")
JSON = {"Content-Type": "application/json"}


@contextmanager
def running(analyze):
    with server.listen("127.0.0.1", 0) as listener:
        uvicorn = server.build_server(analyze, listener)
        thread = threading.Thread(target=uvicorn.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                client.server = uvicorn
                yield client
        finally:
            uvicorn.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def analyze():
    return pipeline("target-sentiment", model=MODEL, dtype="float32")


@pytest.fixture(scope="module")
def client(analyze):
    with running(analyze) as client:
        yield client


@pytest.mark.parametrize(
    "inputs", [BOOTS, [BOOTS], [], "", [{"id": 7, "text": BOOTS, "meta": {"stars": 2}}, "😍 é"]]
)
def test_the_answer_is_the_pipelines(client, analyze, inputs):
    def as_list(answer):
        records = answer if isinstance(inputs, list) else [answer]
        return [{key: record[key] for key in record.keys() - {"language"}} for record in records]

    assert as_list(client.post("/", json={"inputs": inputs}).json()) == as_list(analyze(inputs))


def test_a_language_that_the_model_does_not_read_is_named(client):
    spanish = "La habitación estaba sucia y el anfitrión fue muy grosero."
    inputs = [{"id": 1, "text": spanish}, {"text": BOOTS, "error": "a column of the caller's"}]
    skipped, read = client.post("/", json={"inputs": inputs}).json()
    assert (skipped["id"], skipped["language"], skipped["skipped"]) == ("1", "es", "language")
    assert not skipped["targets"] and read["targets"] and read["opinions"]


def test_the_routes_are_those_of_inference_endpoints(client):
    assert client.get("/health").text == client.get("/").text == "Ok"
    assert client.post("/predict", json={"inputs": BOOTS, "parameters": None}).json()["targets"]
    assert "POST reviews to /" in client.post("/v1/reviews", json={}).json()["error"]


def test_parameters_come_in_the_body_or_the_address(client):
    strict = {"inputs": BOOTS, "parameters": {"min_score": 1}}
    assert client.post("/", json=strict).json()["targets"] == []
    assert client.post("/?min_score=1.0", json={"inputs": BOOTS}).json()["targets"] == []
    for asked in (
        client.post("/", json={"inputs": BOOTS, "parameters": {"about": ["zipper", "sole"]}}),
        client.post("/?about=zipper&about=sole", json={"inputs": BOOTS}),
    ):
        assert [answer["sentiment"] for answer in asked.json()["about"]] == ["negative", None]
    assert "both" in client.post("/?min_score=0", json=strict).json()["error"]


def test_it_can_be_mounted_in_another_app(analyze):
    from fastapi.testclient import TestClient

    app = server.FastAPI()
    app.mount("/reviews", server.build_app(analyze))
    with TestClient(app) as client:
        assert client.post("/reviews/predict", json={"inputs": BOOTS}).json()["targets"]


def test_half_an_emoji_is_answered(client):
    body = json.dumps({"inputs": "Great soup today \ud83d"})
    assert client.post("/", content=body, headers=JSON).json()["text"].endswith("\ud83d")


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"text": BOOTS}, 400, 'no "inputs"'),
        ([BOOTS], 400, 'no "inputs"'),
        ({"inputs": BOOTS, "min_score": 0.5}, 400, 'unknown key "min_score"'),
        ({"inputs": [BOOTS, None]}, 400, "Input 1"),
        ({"inputs": [[BOOTS]]}, 400, "Input 0"),
        ({"inputs": BOOTS, "parameters": [1]}, 400, "not an object"),
        ({"inputs": BOOTS, "parameters": {"batch_size": 1}}, 400, '"batch_size"'),
        ({"inputs": BOOTS, "parameters": {"min_score": "high"}}, 400, "'high'"),
        ({"inputs": BOOTS, "parameters": {"min_score": 50}}, 400, "from 0 to 1"),
        ({"inputs": BOOTS, "parameters": {"about": [3]}}, 400, "list of names"),
        ({"inputs": BOOTS, "parameters": {"about": ["a" * 101]}}, 400, "100 characters"),
        ({"inputs": ["", "a" * (MAX_CHARACTERS + 1)]}, 413, f"limit of {MAX_CHARACTERS:,}"),
        ({"inputs": BOOTS, "parameters": {"about": ["a"] * 51}}, 413, "51 names"),
        ({"inputs": [""] * 1025}, 413, "1,025 reviews"),
        ({"inputs": ["a" * 90_000] * 6}, 413, "540,000 characters"),
        ({"inputs": "a" * 4_000_000}, 413, "4,000,000 bytes"),
    ],
)
def test_a_bad_request_is_told_why(client, body, status, words):
    response = client.post("/", json=body)
    assert response.status_code == status and words in response.json()["error"]


def test_only_json_of_a_limited_size_is_read(client):
    for content in (b"", b"{'inputs': 'a'}", b'{"inputs": "caf\xe9"}', b"[" * 100_000):
        assert "not JSON" in client.post("/", content=content, headers=JSON).json()["error"]
    assert "Content-Type" in client.post("/", content=b'{"inputs": "a"}').json()["error"]
    without_length = (b" " * 100_000 for _ in range(41))
    assert client.post("/", content=without_length, headers=JSON).status_code == 413


def test_on_loopback_it_answers_only_to_its_own_name(client):
    assert client.get("/", headers={"Host": "localhost:8000"}).status_code == 200
    assert client.get("/", headers={"Host": "elsewhere.test"}).status_code == 400


def test_32_clients_each_get_their_own_answer(client, analyze):
    texts = [row["text"] for row in lesson()]
    expected = [structure(record) for record in analyze(texts)]

    def ask(number):
        body = {"inputs": {"id": number, "text": texts[number % len(texts)]}}
        return client.post("/", json=body).json()

    with ThreadPoolExecutor(32) as pool:
        for number, record in enumerate(pool.map(ask, range(96))):
            assert (record["id"], structure(record)) == (str(number), expected[number % len(texts)])


def answer_together(bodies):
    """The texts of each call of the pipeline, and what each request got."""
    calls = []

    def echo(reviews, **parameters):
        calls.append([review["text"] for review in reviews])
        if "bad" in calls[-1]:
            raise ValueError("bad")
        return [{**review, **parameters} for review in reviews]

    async def ask():
        batcher = Batcher(echo)
        asking = [batcher.analyze(read_query(body)) for body in bodies]
        return await asyncio.gather(*asking, return_exceptions=True)

    return calls, asyncio.run(ask())


def test_waiting_requests_share_a_call_if_their_parameters_and_sizes_allow():
    large, strict = "x" * SHARED_CHARACTERS, {"min_score": 0.5}
    bodies = [{"inputs": inputs} for inputs in ("a", large, [], ["b", "c"])]
    calls, answers = answer_together([*bodies, {"inputs": "d", "parameters": strict}])
    assert calls == [["a", "b", "c"], [large], ["d"]]
    assert answers[2:] == [[], [{"text": "b"}, {"text": "c"}], [{"text": "d", **strict}]]


def test_one_requests_fault_stays_its_own():
    _, (before, fault, after) = answer_together([{"inputs": t} for t in ("a", "bad", "b")])
    assert (before, type(fault), after) == ([{"text": "a"}], ValueError, [{"text": "b"}])


def test_a_failure_of_the_model_shows_no_details_and_stops_nothing(analyze):
    def fragile(reviews):
        if not reviews:
            raise RuntimeError("out of memory in /private/folder")
        return analyze(reviews)

    fragile.model = analyze.model
    with running(fragile) as client:
        failed = client.post("/", json={"inputs": []})
        assert failed.status_code == 500 and "private" not in failed.json()["error"]
        assert client.post("/", json={"inputs": BOOTS}).status_code == 200


def test_a_busy_server_is_healthy_and_finishes_before_it_stops(analyze):
    started, may_finish = threading.Event(), threading.Event()

    def slow(reviews):
        started.set()
        may_finish.wait(60)
        return analyze(reviews)

    slow.model = analyze.model
    with running(slow) as client, ThreadPoolExecutor(1) as pool:
        asked = pool.submit(client.post, "/", json={"inputs": BOOTS})
        assert started.wait(60) and client.get("/health").status_code == 200
        client.server.should_exit = True
        threading.Timer(0.5, may_finish.set).start()
        assert asked.result().json()["targets"]


def test_the_command_serves_on_loopback(cli, monkeypatch):
    run, answers = server.uvicorn.Server.run, []

    def run_for_one_request(uvicorn, sockets):
        def ask():
            url = "http://{}:{}".format(*sockets[0].getsockname())
            try:
                answers.append((url, httpx.post(url, json={"inputs": BOOTS}, trust_env=False)))
            finally:
                uvicorn.should_exit = True

        threading.Thread(target=ask).start()
        run(uvicorn, sockets)

    monkeypatch.setattr(server.uvicorn.Server, "run", run_for_one_request)
    printed = cli("serve", "--port", 0, "--model", MODEL)
    [(url, response)] = answers
    assert url.startswith("http://127.0.0.1:") and printed.out == f"Listening on {url}\n"
    assert verdicts(response.json())["boots > zipper"] == "negative"


def test_a_port_in_use_is_named(cli, client):
    port = client.base_url.port
    assert f"port {port}" in cli("serve", "--port", port, status=2).err
