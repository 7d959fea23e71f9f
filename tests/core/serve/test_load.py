"""Clients that leave or stall, and the end of a busy server."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from padless.classify.inputs import Inputs
from padless.models.base import ScorerModel
from padless.serve import server

HEAD = b"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"


def request(texts):
    body = json.dumps({"texts": texts}).encode()
    return HEAD % len(body) + body


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def held_server(model):
    """Its model waits for `release` at any text but the warm-up."""
    release, seen = threading.Event(), []

    def logits(texts, text_pairs=None):
        if texts != ["warm up"]:
            seen.extend(texts)
            release.wait(60)
        return model.predictor.model.scores(Inputs(texts)).logits

    def send(content):
        clients.append(socket.create_connection(listener.getsockname(), timeout=20))
        clients[-1].sendall(content)
        return clients[-1]

    clients = []
    service = server.Service(
        replace(model.predictor, model=ScorerModel(SimpleNamespace(logits=logits))), "x"
    )
    with server.claim_port("127.0.0.1", 0) as listener, ThreadPoolExecutor(1) as pool:
        server.listen(listener)
        running = pool.submit(service.run, listener)
        try:
            yield SimpleNamespace(
                service=service, send=send, release=release, seen=seen, running=running
            )
        finally:
            release.set()
            service.stop()
            for client in clients:
                client.close()


def is_closed(client):
    try:
        return client.recv(1) == b""
    except ConnectionResetError:
        return True


def test_the_work_of_a_client_that_hangs_up_is_dropped(model):
    with held_server(model) as held:
        first = held.send(request(["first"]))
        until(lambda: held.seen)
        leaving = held.send(request(["unwanted"] * 100))
        until(lambda: held.service.batcher.waiting == 100)
        leaving.close()
        until(lambda: held.service.batcher.waiting == 0)
        held.release.set()
        assert b" 200 " in first.recv(100)
    assert held.seen == ["first"]


@pytest.mark.parametrize("sent", [b"", b"POST /pre", HEAD % 99 + b"{"])
def test_a_client_that_stalls_is_cut_off_and_one_that_waits_is_not(model, monkeypatch, sent):
    monkeypatch.setattr(server, "_KEEP_ALIVE_SECONDS", 0.5)
    with held_server(model) as held:
        waiting = held.send(request(["first"]))
        until(lambda: held.seen)
        assert is_closed(held.send(sent))
        held.release.set()
        assert b" 200 " in waiting.recv(100)


def test_a_busy_server_ends_after_its_grace_without_a_traceback(model, monkeypatch, capfd):
    monkeypatch.setattr(server, "_GRACE_SECONDS", 0.3)
    with held_server(model) as held:
        stalled = held.send(HEAD % 99 + b"{")
        large = held.send(request(["an awful room " * 200] * 100))
        until(lambda: held.seen)
        held.service.stop()
        assert b" 503 " in large.recv(100)
        assert is_closed(stalled)
        held.release.set()
        held.running.result(20)
    assert len(held.seen) == 2
    assert "Traceback" not in capfd.readouterr().err
