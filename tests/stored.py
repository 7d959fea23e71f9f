"""Classifier runs as a release wrote them. Never regenerated: later code must read them."""

import json
import shutil
from pathlib import Path

import pytest

from jobs import history
from padless.report.pages import run_page
from padless.report.run import ReportedRun


def assert_resumes_from_its_own_settings(stored, name, train, tmp_path, monkeypatch):
    """`train` runs `train --out NAME` with no other flag, for its JSON result and its messages."""
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "stored"))
    record = json.loads(Path(name, "run.json").read_text(encoding="utf-8"))
    # As an interruption after the last checkpoint leaves it.
    unfinished = record | {"status": "interrupted", "results": None}
    Path(name, "run.json").write_text(json.dumps(unfinished))
    result, errors = train(name)
    assert f"Resuming {name} from step {record['planned_steps']} " in errors
    loss = record["results"]["metrics"]["valid"]["loss"]
    assert result["metrics"]["valid"]["loss"] == pytest.approx(loss, abs=1e-3)


def classifier_command(command):
    def train(name):
        status, out, errors = command("train", "--out", name, "--json")
        assert status == 0, errors
        return json.loads(out), errors

    return train


def assert_opens_predicts_and_resumes(stored, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "stored"))
    run = Path("run")
    before = history(run)

    def ask(*arguments):
        status, out, errors = command(*arguments, "--json")
        assert status == 0, errors
        return json.loads(out), errors

    expected = json.loads(Path("predictions.json").read_text(encoding="utf-8"))["predictions"]
    found = ask("predict", run, "valid.csv")[0]["predictions"]
    for now, then in zip(found, expected, strict=True):
        assert now["prediction"] == then["prediction"]
        assert now["confidence"] == pytest.approx(then["confidence"], abs=1e-3)
    assert "好评" in run_page(ReportedRun.read(run))

    train = ["train", "train.csv", "--config", "settings.json"]
    assert "already finished" in ask(*train)[1]
    result, errors = ask(*train, "--epochs", 5)
    assert "from step 12 " in errors and result["steps"] == 20
    assert history(run)[: len(before)] == before
    losses = [line["loss"] for line in history(run, "valid")]
    assert losses[-1] < losses[2] < losses[0]


def stored_in(folder):
    """By name, each thing that release 0.2 stored: its `command`, and what it gave for `rows`."""
    return json.loads((folder / "stored.json").read_text(encoding="utf-8"))


def assert_opens_whole(stored, name, command, tmp_path, monkeypatch):
    """It predicts as it did. A run also gives its report, and its command finds it finished."""
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "stored"))
    then = stored_in(stored)[name]
    is_run = Path(name, "run.json").exists()
    for folder in [name, f"{name}/best_model"] if is_run else [name]:
        status, out, errors = command("predict", folder, then["rows"], "--json")
        assert status == 0, errors
        for found, expected in zip(
            json.loads(out)["predictions"], then["predictions"], strict=True
        ):
            for key, value in expected.items():
                # int8 rounds differently from one CPU to another.
                assert found[key] == pytest.approx(value, abs=0.1 if "int8" in name else 1e-3)
    status, _, errors = command("evaluate", name, then["rows"])
    assert status == 0, errors
    if is_run:
        details = json.loads(Path(name, "run.json").read_bytes())["results"]["details"]
        page = run_page(ReportedRun.read(Path(name)))
        quoted = [*details["valid"]["mistakes"], *details.get("suspects", ())]
        assert "Scores" in page and all(row["text"] in page for row in quoted)
        status, _, errors = command(*then["command"], "--out", name)
        assert status == 0 and "already finished" in errors, errors
