"""Rounds of labelling with a real encoder."""

import csv
import json
import subprocess
import sys

from toy import reviews

_WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from hf_trainer.cli import main; main()"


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

    again = [
        sys.executable,
        "-c",
        _WITHOUT_TORCH,
        "label",
        "a.csv",
        *flags,
        "--out",
        "b.xlsx",
        "--json",
    ]
    done = subprocess.run(again, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert (found["labelled"], len(found["next"]), found["out"]) == (20, 20, "b.xlsx")
    assert all(rows[one["line"] - 2][:2] == [one["text"], ""] for one in found["next"])
