"""docs/guide.md as it is printed, with a tiny encoder that knows a word for each label."""

import json
import shlex
import threading
from pathlib import Path

import httpx
import openpyxl
import pytest

from manual import blocks, commands
from padless.runs.record import read_record
from padless.serve.server import Service
from toy import reviews

WORDS = {"card_arrival": "lovely", "card_not_working": "awful", "exchange_rate": "cheap"}
WORDS |= {"refund": "slow", "stolen_card": "four"}


def write(name, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(name)


def label_the_top(name):
    book = openpyxl.load_workbook(name)
    for text, label in book.active.iter_rows(2, 51, max_col=2):
        label.value = next(one for one, word in WORDS.items() if word in text.value)
    book.save(name)


@pytest.mark.slow
def test_the_guide_leads_from_no_labels_to_a_server_that_meets_the_target(
    command, encoder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    signals = [*WORDS.items()]
    write("messages.xlsx", [["message"], *([text] for text, _ in reviews(200, 0, signals))])
    write("check.xlsx", [["message", "label"], *reviews(200, 1, signals)])
    *steps, serve = commands("hf-trainer", "docs/guide.md")
    printed = {}
    for verb, *arguments in steps:
        tiny = ["--model", encoder] * (verb != "predict")
        status, printed[verb], errors = command(verb, *arguments, *tiny)
        assert status == 0, errors
        if verb == "label":
            label_the_top(arguments[arguments.index("--out") + 1])
    (target,) = read_record(Path("runs/router")).results.targets
    assert target["promised"] and target["sentence"] in printed["train"]
    assert "like line" in printed["predict"] and Path("runs/router/report.html").is_file()

    stolen = [text for text, _ in reviews(100, 2, signals[-1:])]
    curl = shlex.split(blocks("docs/guide.md", "sh")[-1].splitlines()[-1])
    replies, run = [], Service.run

    def ask_and_stop(service, listener):
        thread = threading.Thread(target=run, args=[service, listener])
        thread.start()
        try:
            url = curl[1].replace("8000", str(listener.getsockname()[1]))
            for body in (json.loads(curl[-1]), {"texts": stolen, "min_familiarity": 0}):
                replies.append(httpx.post(url, json=body, trust_env=False, timeout=60).json())
        finally:
            service.stop()
            thread.join()

    monkeypatch.setattr(Service, "run", ask_and_stop)
    assert command(*serve, "--port", 0)[0] == 0
    (unknown_words,), found = (reply["predictions"] for reply in replies)
    assert unknown_words["abstained_for"] == "familiarity"
    assert sum(one["prediction"] == "stolen_card" for one in found) >= 90
