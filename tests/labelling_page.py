"""The labelling page on a few texts, with an encoder that knows which word gives the label."""

import csv
import sys
import threading
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from padless.cli.command import new_app, run_app
from padless.cli.label import serve_page
from padless.data.options import ReadOptions
from padless.serve.labelling.app import create_app
from padless.serve.labelling.labeller import Labeller
from padless.serve.server import Server, claim_port, listen
from padless.studies.labelling.cache import TextEncoder
from padless.studies.labelling.journal import Journal, journal_path
from padless.studies.labelling.project import open_project

TOPICS = ["billing", "parcel", "体育"]


def texts_on(topics, each=30):
    return [
        f"{topic} is my {chr(97 + at // 26)}{chr(97 + at % 26)}x problem"
        for topic in topics
        for at in range(each)
    ]


def truth(text):
    return text.split()[0]


def write_texts(path, texts, labels=None):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        rows = [(text, (labels or {}).get(text)) for text in texts]
        csv.writer(file).writerows([("text", "label"), *rows])
    return Path(path)


def labels_in(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return {row["text"]: row["label"] for row in csv.DictReader(file) if row["label"]}


def encode(texts):
    vectors = np.zeros((len(texts), 64))
    for row, text in enumerate(texts):
        for at, word in enumerate(text.split()):
            vectors[row, zlib.crc32(word.encode()) % 64] += 1 if at else 4
    return vectors


def opened(data, labels=TOPICS, **options):
    encoder = TextEncoder("hf_trainer", "first word", lambda: encode)
    listed = labels and dict.fromkeys(labels, "")
    return open_project(data, ReadOptions(**options), listed, lambda _: encoder)


@contextmanager
def served(project, port=0):
    """A real server on loopback, and a client of it."""
    labeller = Labeller(Journal(journal_path(project.source), project))
    sheet = project.source.with_name("sheet.csv")
    app = create_app(labeller, project.source.name, lambda: project.write(sheet) or sheet)
    server = Server(app, labeller)
    with claim_port("127.0.0.1", port) as listener, client_of(listen(listener)) as client:
        thread = threading.Thread(target=server.run, args=[listener])
        thread.start()
        try:
            yield client
        finally:
            server.stop()
            thread.join()


def client_of(url):
    return httpx.Client(base_url=url, trust_env=False, timeout=60, verify=False)


def answer_rightly(client, count, tab=""):
    """Returns the answers that the server confirmed, by text."""
    given, text = {}, client.get("/api/next", params={"tab": tab}).json()["next"]
    while text and len(given) < count:
        body = {"id": text["id"], "labels": [truth(text["text"])]}
        reply = client.post("/api/answer", params={"tab": tab}, json=body).raise_for_status()
        given[text["text"]], text = truth(text["text"]), reply.json()["next"]
    return given


def status_once(client, is_ready):
    deadline = time.monotonic() + 60
    while not is_ready(status := client.get("/api/status").json()):
        assert time.monotonic() < deadline, status
        time.sleep(0.05)
    return status


if __name__ == "__main__":
    app = new_app("label", "")
    app.default(lambda: serve_page(opened(sys.argv[1]), 0, None, False, 0, False))
    run_app(app, [])
