"""Rounds of labelling with a real encoder."""

import csv
import json
import re
import subprocess
import sys

from labelling_page import labels_in, write_texts
from padless.serve.server import Server
from toy import reviews

_LISTING_IMPORTS = (
    sys.executable,
    "-X",
    "importtime",
    "-c",
    "from hf_trainer.cli import main; main()",
)


def test_a_later_round_needs_neither_flags_for_the_data_nor_torch(
    encoder, command, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    truth = dict(reviews(150))
    (tmp_path / "texts.txt").write_text("\n".join(["text", *truth]))
    flags = "--model", str(encoder), "--next", "20"
    status, out, errors = command(
        "label", "texts.txt", "--labels", "good,bad", *flags, "--out", "a.csv"
    )
    assert status == 0, errors
    assert f"hf-trainer train a.csv --model {encoder}" in out.replace("'", "")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    for row in rows[:20]:
        row[1] = truth[row[0]]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])

    again = [*_LISTING_IMPORTS, "label", "a.csv", *flags, "--out", "b.xlsx", "--json"]
    done = subprocess.run(again, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"numpy", "torch", "transformers"} == {"numpy"}
    found = json.loads(done.stdout)
    assert (found["labelled"], len(found["next"]), found["out"]) == (20, 20, "b.xlsx")
    assert all(rows[one["line"] - 2][:2] == [one["text"], ""] for one in found["next"])


def test_without_next_the_first_line_is_the_address_of_a_page(
    encoder, command, tmp_path, monkeypatch
):
    def run(server, _):
        text = server._worker.project.text(row := server._worker.next(""))
        server._worker.answer("", row, ["a new label"])
        answered.append(text)

    answered = []
    monkeypatch.setattr(Server, "run", run)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    write_texts("texts.csv", dict(reviews(30)))
    flags = "label", "texts.csv", "--labels", "good,bad", "--model", encoder, "--port", 0
    status, out, errors = command(*flags)
    assert status == 0 and re.fullmatch(r"http://127\.0\.0\.1:\d+\n", out), errors
    assert labels_in("texts.labelled.csv") == {answered[0]: "a new label"}
    assert "train texts.labelled.csv --model" in errors
    assert "--port is the page's" in command(*flags, "--next", 5)[2]
