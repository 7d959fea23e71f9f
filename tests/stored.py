"""Classifier runs as a release wrote them. Never regenerated: later code must read them."""

import json
import shutil
from pathlib import Path

import pytest

from jobs import history
from padless.report.pages import run_page
from padless.report.run import ReportedRun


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
