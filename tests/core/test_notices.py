import io
import json
import signal
import time

import pytest

from padless import notices
from padless.cli.command import new_app, printed_json
from toy import Toy, reviews


@pytest.fixture
def app():
    return new_app("any", "")


def test_a_long_wait_is_reported_by_the_innermost_work(monkeypatch, caplog):
    monkeypatch.setattr(notices, "_FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(notices.logger, "propagate", True)
    with notices.waiting("Reading"), notices.waiting("Tokenising", 5000) as advance:
        monkeypatch.setattr(notices, "_NEXT_WAIT_SECONDS", 0.001)
        advance(2000)
        for _ in range(10_000):
            if "2,000 of 5,000 rows" in caplog.text:
                break
            time.sleep(0.001)
        assert caplog.messages[-1].startswith("Tokenising: 2,000 of 5,000 rows")


def test_quick_work_says_nothing(capsys):
    with notices.waiting("Reading"):
        pass
    assert capsys.readouterr().err == ""


def test_an_escape_character_in_a_label_stays_inert(tmp_path, capsys):
    label = "\x1b[2Jgood\x9b1m"
    toy = Toy(out=tmp_path, epochs=1, task="single-label")
    toy.train(reviews(41, signals=(("bad", "awful"), (label, "lovely"))))
    card = (tmp_path / "best_model/README.md").read_text()
    for shown in (card, capsys.readouterr().err, printed_json(toy.labels)):
        assert "good" in shown and not {"\x1b", "\x9b"} & set(shown)
    assert label in json.loads(printed_json(toy.labels))


def test_sigterm_unwinds_a_command(app, command):
    unwound, before = [], signal.getsignal(signal.SIGTERM)

    @app.default
    def verb():
        try:
            assert signal.getsignal(signal.SIGTERM) != before
            signal.raise_signal(signal.SIGTERM)
        finally:
            unwound.append(True)

    assert command() == (130, "", "Interrupted.\n")
    assert unwound and signal.getsignal(signal.SIGTERM) == before


def test_a_message_in_the_middle_of_another_is_not_lost(tmp_path, monkeypatch):
    class Interrupted(io.FileIO):
        """As if Ctrl-C came during a write."""

        def write(self, data):
            if b"step" in bytes(data):
                notices.say("Saving a checkpoint.")
            return super().write(data)

    with io.TextIOWrapper(io.BufferedWriter(Interrupted(tmp_path / "err", "w"))) as stream:
        monkeypatch.setattr("sys.stderr", stream)
        notices.say("step 1")
    assert {*(tmp_path / "err").read_text().splitlines()} == {"Saving a checkpoint.", "step 1"}
