import gzip
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from padless.classify.inputs import Inputs
from padless.models.base import ScorerModel
from padless.serve import batcher
from padless.serve.bodies import MAX_BYTES, MAX_CHARACTERS, MAX_TEXTS, PredictResponse
from toy import reviews


def ask(client, texts, **more):
    return client.post("/predict", json={"texts": texts, **more})


def of_task(model, **changes):
    head = model.predictor.head
    return replace(model.predictor, head=replace(head, schema=replace(head.schema, **changes)))


def test_the_answers_are_those_of_predict(client, model):
    texts = ["a lovely room", "", "酒店 awful 😀", "nul \0 inside", "x" * MAX_CHARACTERS]
    found = ask(client, texts).json()
    assert found == {"predictions": [one.as_json() for one in model.predict(texts)]}
    assert ask(client, []).json() == {"predictions": []}
    assert len(ask(client, ["a"] * MAX_TEXTS).json()["predictions"]) == MAX_TEXTS


@pytest.mark.parametrize("task", ["multi-label", "regression"])
def test_other_tasks_answer_in_the_documented_shape(serve, model, task):
    predictor = of_task(model, task=task)
    found = PredictResponse(**ask(serve(predictor), ["lovely"]).json()).predictions[0]
    expected = predictor.predict(Inputs(["lovely"]))[0]
    assert found.model_dump(exclude_unset=True) == expected.as_json()


def test_a_model_of_pairs_needs_and_reads_them(serve, model):
    client = serve(of_task(model, pairs=True))
    found = ask(client, ["it was"] * 2, text_pairs=["lovely", "awful"]).json()["predictions"]
    assert [one["prediction"] for one in found] == ["good", "<b>差</b>"]
    assert "has 1 for 2" in ask(client, ["a", "b"], text_pairs=["c"]).json()["detail"]
    assert ask(client, ["a"]).status_code == 422


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "empty"),
        (b'{"texts": ["a"', 400, "not valid JSON"),
        ('{"texts": ["酒店"]}'.encode("gbk"), 400, "not UTF-8"),
        (b'{"texts": ' + b"[" * 100_000, 400, "nested too deeply"),
        (b'{"texts": [' + b"9" * 5000 + b"]}", 400, "too many digits"),
        (b'["a"]', 422, "not a JSON object"),
        (b"{}", 422, "`texts` is missing"),
        (b'{"text": "a"}', 422, "'text' is unknown"),
        (b'{"\\ud800": 1}', 422, "is unknown"),
        (b'{"texts": [], "": 1}', 422, "'' is unknown"),
        (b'{"texts": "a"}', 422, "must be a list"),
        (b'{"texts": ["a", NaN]}', 422, "`texts[1]` must be a string"),
        (b'{"texts": ["a\\ud83d"]}', 422, "`texts[0]` holds a lone surrogate"),
        (b'{"texts": ["a"], "text_pairs": ["b"]}', 422, "single texts"),
        (json.dumps({"texts": ["a"] * (MAX_TEXTS + 1)}), 413, "over 1,000 texts"),
        (json.dumps({"texts": ["a" * (MAX_CHARACTERS + 1)]}), 413, "100,000 characters"),
        (b" " * (MAX_BYTES + 1), 413, "8 MiB"),
        ([b" " * 2**20] * 9, 413, "8 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_bad_request_is_told_its_cause_and_the_server_stays_up(client, body, status, cause):
    refused = client.post("/predict", content=iter(body) if isinstance(body, list) else body)
    assert refused.status_code == status
    assert cause in refused.json()["detail"]
    assert ask(client, ["lovely"]).json()["predictions"][0]["prediction"] == "good"


def test_chunks_a_bom_and_a_missing_content_type_are_accepted(client):
    chunks = iter([b'\xef\xbb\xbf{"texts": ["\xe5', b'\xa5\xbd lovely"]}'])
    assert client.post("/predict", content=chunks).json()["predictions"][0]["prediction"] == "good"


def test_a_compressed_body_is_named_as_such(client):
    body = gzip.compress(b'{"texts": ["a"]}')
    refused = client.post("/predict", content=body, headers={"Content-Encoding": "gzip"})
    assert refused.status_code == 415


def test_a_client_that_leaves_midway_is_no_error(client, capfd):
    with socket.create_connection((client.base_url.host, client.base_url.port)) as leaving:
        leaving.sendall(b"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
    assert ask(client, ["lovely"]).status_code == 200
    assert "Traceback" not in capfd.readouterr().err


def test_clients_of_a_busy_model_are_batched_and_then_turned_away(serve, model, monkeypatch):
    entered, release = threading.Event(), threading.Event()

    class Slow:
        def logits(self, texts, text_pairs=None):
            if texts == ["hold"]:
                entered.set()
                release.wait(60)
            if "poison" in texts:
                raise RuntimeError("a private detail")
            return model.predictor.model.scores(Inputs(texts)).logits

    monkeypatch.setattr(batcher, "WAITING_TEXTS", 32)
    client = serve(replace(model.predictor, model=ScorerModel(Slow())))
    texts = [text for text, _ in reviews(32)]
    with ThreadPoolExecutor(33) as pool:
        pool.submit(ask, client, ["hold"])
        assert entered.wait(60)
        replies = [pool.submit(ask, client, [text]) for text in texts]
        while client.get("/health").json()["waiting"] < 32:
            time.sleep(0.01)
        refused = ask(client, ["one too many"])
        release.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    for reply, wanted in zip(replies, model.predict(texts), strict=True):
        found = reply.result().json()["predictions"][0]
        assert found["probabilities"] == pytest.approx(wanted.probabilities)
    assert client.get("/health").json().items() >= {"requests": 33, "batches": 2}.items()
    failed = ask(client, ["poison"])
    assert failed.status_code == 500
    assert "private" not in failed.text


def test_openapi_states_the_request_and_its_limits(client):
    operation = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    body = operation["requestBody"]["content"]["application/json"]
    assert body["schema"]["properties"]["texts"]["maxItems"] == MAX_TEXTS
    assert client.post("/predict", json=body["example"]).status_code == 200
