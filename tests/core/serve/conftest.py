import threading
from contextlib import ExitStack

import httpx
import pytest

from labelling_page import TOPICS, texts_on, write_texts
from padless.serve.server import Service, claim_port, listen
from toy import Toy, reviews


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    toy = Toy(out=tmp_path_factory.mktemp("served") / "run")
    toy.train(reviews(signals=(("<b>差</b>", "awful"), ("good", "lovely"))))
    return toy


@pytest.fixture(scope="module")
def serve():
    """Start a real server on loopback for a predictor, and return a client of it."""
    with ExitStack() as stack:

        def start(predictor, policy=None):
            listener = stack.enter_context(claim_port("127.0.0.1", 0))
            service = Service(predictor, "a <run>", policy)
            client = httpx.Client(base_url=listen(listener), trust_env=False, timeout=60)
            thread = threading.Thread(target=service.run, args=[listener])
            thread.start()
            stack.callback(thread.join)
            stack.callback(service.stop)
            return stack.enter_context(client)

        yield start


@pytest.fixture(scope="module")
def client(serve, model):
    return serve(model.predictor)


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A file of texts to label."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_texts(tmp_path / "texts.csv", texts_on(TOPICS))
