"""The labelling page's routes and its journal, as a script uses them."""

import errno
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import labelling_page
from labelling_page import (
    TOPICS,
    answer_rightly,
    client_of,
    labels_in,
    opened,
    served,
    status_once,
    texts_on,
    truth,
    write_texts,
)
from padless import UserError
from padless.data.label_sheet import PICKED, RANDOM
from padless.serve.labelling import labeller, serving
from padless.studies.labelling.journal import Journal, journal_path
from padless.studies.labelling.rounds import next_round


@pytest.fixture
def client(data):
    with served(opened(data)) as client:
        yield client


def shown(client, tab=""):
    return client.get("/api/next", params={"tab": tab}).json()["next"]


def answer(client, text, *labels, tab="", **more):
    body = {"id": text["id"], "labels": labels, **more}
    return client.post("/api/answer", params={"tab": tab}, json=body)


def finished(client):
    return labels_in(client.post("/api/finish").json()["sheet"])


def restored(data, **options):
    project = Journal(journal_path(data), opened(data, **options)).project
    return {project.text(row): ", ".join(one.labels) for row, one in project.answers.items()}


def test_answers_give_an_estimate_and_a_sheet_and_leave_the_data_alone(client, data):
    before, first = data.read_bytes(), shown(client)
    assert first["labels"][0]["label"] == truth(first["text"])
    assert texts_on(TOPICS)[first["line"] - 2] == first["text"]
    given = answer_rightly(client, 70)
    status = status_once(
        client,
        lambda now: now["estimate"] and [p for p in now["estimate"]["curve"] if p["labels"] == 70],
    )
    now, scored = status["estimate"]["curve"][-1], status["estimate"]["scored_rows"]
    assert (status["labelled"], status["texts"], status["needy"]) == (70, 90, [])
    assert 0.5 < now["low"] < now["score"] == 1 and 10 <= scored < 70

    end = client.post("/api/finish").json()
    assert labels_in(end["sheet"]) == given and end["sheet"] in end["command"]
    sheet = client.get("/sheet").text
    assert PICKED in sheet and sheet.count(f",{RANDOM},") == scored
    assert data.read_bytes() == before


def test_undo_brings_back_each_text_of_its_own_tab_in_turn(client, data):
    first = shown(client)
    second = answer(client, first, "billing").json()["next"]
    third = client.post("/api/skip", json={"id": second["id"]}).json()["next"]
    others = answer_rightly(client, 1, tab="other")
    replies = [client.post("/api/undo").json() for _ in range(3)]
    assert [one["next"]["id"] for one in replies] == [second["id"], first["id"], first["id"]]
    assert [one["status"]["can_undo"] for one in replies] == [True, False, False]
    assert restored(data) == others
    assert answer(client, first, "parcel").json()["next"]["id"] == second["id"]
    assert answer(client, second, "parcel").json()["next"]["id"] == third["id"]


def test_every_text_is_offered_once_and_skipped_ones_on_request(data):
    texts = [*texts_on(TOPICS, 2), "parcel IS MY aax problem!"]
    with served(opened(write_texts(data, texts))) as client:
        skipped = shown(client)
        client.post("/api/skip", json={"id": skipped["id"]})
    with served(opened(data)) as client:
        assert sorted([*answer_rightly(client, 99), skipped["text"]]) == sorted(texts)
        assert client.post("/api/unskip").json()["next"]["id"] == skipped["id"]


def test_a_new_label_is_learned_and_a_mistyped_one_goes_with_its_undo(data):
    with served(opened(data, TOPICS[:2])) as client:
        text = shown(client)
        assert '"new": true' in answer(client, text, "体育").json()["detail"]
        assert answer(client, text, " ", new=True).status_code == 422
        assert len(answer(client, text, "tyop", new=True).json()["status"]["labels"]) == 3
        assert len(client.post("/api/undo").json()["status"]["labels"]) == 2
        project = opened(data)
        sport, other = [project.key(at) for at in range(90) if "体育" in project.text(at)][:2]
        answer(client, {"id": sport}, "体育", new=True)
        answer(client, text, "Billing ", new=True)
        route = f"/api/texts/{other}"
        status_once(client, lambda _: client.get(route).json()["labels"][0]["label"] == "体育")
    assert set(restored(data, labels=TOPICS[:2]).values()) == {"体育", "billing"}


def test_a_multi_label_answer_may_have_several_labels_or_none(data):
    with served(opened(data, task="multi-label")) as client:
        first = shown(client)
        second = answer(client, first, "billing", "体育").json()["next"]
        answer(client, second, *[])
        assert finished(client) == {first["text"]: "billing, 体育", second["text"]: "[]"}
    with pytest.raises(UserError, match="--task multi-label"):
        restored(data)


def test_a_doubted_label_of_the_file_can_be_corrected_or_kept(data):
    texts = texts_on(TOPICS)
    wrong = {texts[0]: "parcel", texts[30]: "体育"}
    write_texts(data, texts, {text: truth(text) for text in texts[::2]} | wrong)
    with served(opened(data)) as client:
        kept, corrected = status_once(client, lambda now: now["doubted"])["doubted"]
        assert {one["text"]: one["answer"][0] for one in (kept, corrected)} == wrong
        assert corrected["suggested"] == [truth(corrected["text"])]
        answer(client, kept, *kept["answer"])
        assert answer(client, corrected, *corrected["suggested"]).json()["status"]["doubted"] == []
        labels = finished(client)
        assert [labels[one["text"]] == truth(one["text"]) for one in (kept, corrected)] == [0, 1]
        assert client.post("/api/undo").json()["next"]["answer"] == corrected["answer"]


def test_answers_do_not_wait_for_the_model(client, monkeypatch):
    released = threading.Event()
    predict = labeller.predict
    monkeypatch.setattr(labeller, "predict", lambda found: released.wait(60) and predict(found))
    try:
        assert len(answer_rightly(client, 40)) == 40
    finally:
        released.set()


def test_a_model_that_fails_is_reported_and_loses_no_answer(client, monkeypatch):
    monkeypatch.setattr(labeller, "predict", lambda _: 1 / 0)
    given = answer_rightly(client, 2)
    assert "ZeroDivisionError" in status_once(client, lambda now: now["problem"])["problem"]
    assert finished(client) == given


def test_two_tabs_share_no_text_and_lose_no_answer(client):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda tab: answer_rightly(client, 20, tab), "ab")
    assert len(first | second) == 40 and finished(client) == first | second


def test_the_text_of_a_closed_tab_goes_to_another(data, monkeypatch):
    monkeypatch.setattr(labeller, "_RELOAD_SECONDS", -1)
    with served(opened(write_texts(data, texts_on(TOPICS, 2)))) as client:
        held = shown(client, "closing")
        assert len(answer_rightly(client, 6)) == 5
        client.post("/api/leave", params={"tab": "closing"})
        assert shown(client)["id"] == held["id"]


def test_two_servers_on_one_file_share_no_text_and_lose_no_answer(client, data):
    with served(opened(data)) as other:
        given = {}
        for one in [client, other] * 10:
            given |= answer_rightly(one, 1)
        assert len(given) == 20 and finished(client) == finished(other) == given


def test_answers_follow_their_texts_and_yield_to_a_later_edit_of_the_file(client, data, capsys):
    given = answer_rightly(client, 5)
    edited, removed, *_ = given
    texts = [text for text in texts_on(TOPICS)[::-1] if text != removed]
    write_texts(data, texts, {edited: "changed"})
    del given[removed]
    assert restored(data) == given | {edited: "changed"}
    assert "answers for 1 text that the data no longer has" in capsys.readouterr().err


def test_a_round_in_a_sheet_has_the_pages_answers(client, data):
    given = answer_rightly(client, 5)
    next_round(opened(data), 3, data.with_name("round.csv"))
    assert labels_in(data.with_name("round.csv")) == given


def test_a_line_that_a_crash_cut_short_costs_no_other(client, data):
    given = answer_rightly(client, 2)
    with journal_path(data).open("ab") as file:
        file.write(b'{"action":"answer","ke')
    given |= answer_rightly(client, 2)
    assert len(given) == 4 and restored(data) == given


def test_an_answer_that_the_disk_refuses_is_not_taken(client, data, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    given, text = answer_rightly(client, 1), shown(client)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        reply = answer(client, text, "billing")
    assert reply.status_code == 507 and "No space left" in reply.json()["detail"]
    assert shown(client)["id"] == text["id"] and restored(data) == given
    assert answer(client, text, "billing").json()["status"]["labelled"] == 2


def test_only_its_own_page_and_scripts_are_answered(client):
    own, body = str(client.base_url), {"id": shown(client)["id"], "labels": ["billing"]}
    for headers in [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:80"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        assert client.post("/api/answer", json=body, headers=headers).status_code == 403
        assert client.get("/sheet", headers=headers).status_code == 403
    link = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert link.status_code == 200 and "frame-ancestors" in link.headers["content-security-policy"]
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.get("/api/status", headers=tunnel).json()["labelled"] == 0
    assert client.post("/api/answer", json=body, headers={"Origin": own}).status_code == 200


def test_a_bad_request_is_told_what_to_send(client):
    text = shown(client)
    assert answer(client, {"id": "gone"}, "billing").status_code == 404
    assert "--task multi-label" in answer(client, text, "billing", "parcel").json()["detail"]
    for body in ({"json": {"id": text["id"], "label": "billing"}}, {"content": b"{"}):
        assert '"labels": ["a label"]' in client.post("/api/answer", **body).json()["detail"]


@pytest.mark.slow
def test_a_sheet_with_other_work_in_it_is_never_replaced(data, monkeypatch):
    def label(count):
        def work(url):
            with client_of(url) as client:
                try:
                    answer_rightly(client, count)
                finally:
                    servers.pop().stop()

        serving.serve_labelling(opened(data), 0, None, False, lambda url: pool.submit(work, url))
        return [len(labels_in(path)) for path in sorted(data.parent.glob("*.labelled*"))]

    servers, make = [], serving.Server
    monkeypatch.setattr(serving, "Server", lambda *a: servers.append(make(*a)) or servers[-1])
    with ThreadPoolExecutor() as pool:
        assert (label(0), label(2), label(1)) == ([], [2], [3])
        journal_path(data).unlink()
        assert (label(1), label(1)) == ([3, 1], [3, 2])


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="sends signals")
def test_a_kill_loses_nothing_and_ctrl_c_writes_the_sheet(data):
    given, command = {}, [sys.executable, labelling_page.__file__, data]
    for number in (signal.SIGKILL, signal.SIGINT):
        with ExitStack() as stack:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            stack.callback(process.kill)
            client = stack.enter_context(client_of(process.stdout.readline().strip()))
            given |= answer_rightly(client, 7)
            process.send_signal(number)
            errors = process.communicate(timeout=60)[1]
    sheet = data.with_name("texts.labelled.csv")
    assert len(given) == 14 and labels_in(sheet) == given
    assert process.returncode == 130 and f"train {sheet}" in errors
