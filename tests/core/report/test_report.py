import json
import re
import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from padless.report import pages, paired
from padless.report.charts import Axis, run_charts
from padless.report.comparison import conclusion, named_apart, score_tables
from padless.report.run import ReportedRun
from padless.report.verdict import remarks, verdict
from padless.runs.record import read_record
from toy import Toy, reviews


def with_score(path, split, value, interval):
    run = ReportedRun.read(path)
    run.record.results.metrics[split]["accuracy"] = value
    run.details[split]["intervals"]["accuracy"] = interval
    return run


@pytest.mark.slow
def test_the_command_writes_again_what_training_wrote(runs, report, tmp_path):
    status, out, _ = report(runs["tested"], "--out", tmp_path / "new" / "r.html", "--json")
    assert status == 0
    assert (tmp_path / "new/r.html").read_bytes() == (runs["tested"] / "report.html").read_bytes()
    assert json.loads(out)["runs"][0]["metrics"] == read_record(runs["tested"]).results.metrics


def test_a_failing_report_does_not_lose_the_training(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(pages, "run_page", lambda run: 1 / 0)
    Toy(out=tmp_path / "run", epochs=1).train(reviews())
    assert read_record(tmp_path / "run").status == "finished"
    assert "The report failed (division by zero)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("value", "interval", "opening"),
    [
        (0.8, (0.6, 0.9), "Clearly better than"),
        (0.6, (0.45, 0.7), "Not clearly better than"),
        (0.8, (0.45, 0.95), "Too few rows to tell it from"),
        (0.5, (0.4, 0.6), "Not clearly better than"),
    ],
)
def test_the_verdict_holds_the_interval_against_the_baseline(runs, value, interval, opening):
    run = with_score(runs["plain"], "valid", value, interval)
    run.findings.beats_baseline = None  # as in a run of the baseline itself
    found = verdict(run)
    assert found.score.baseline == 0.5
    assert found.sentence == f"{opening} always answering “bad”."


def test_a_smaller_error_is_the_better_one(runs):
    run = ReportedRun.read(runs["regression"])
    run.findings.beats_baseline = None
    found = verdict(run)
    assert found.score.value < found.score.baseline
    assert found.tone == "good"


def test_the_verdict_is_on_the_unseen_rows(runs):
    run = with_score(runs["tested"], "test_unseen", 0.55, (0.4, 0.7))
    found = verdict(run)
    assert (found.split, found.tone) == ("test_unseen", "bad")
    assert found.bars[1].title == "With the seen rows"
    assert "10 of the test rows are also in the training data" in remarks(run)[0]


def test_a_better_step_that_the_loss_passed_over_is_pointed_out(runs):
    run = ReportedRun.read(runs["plain"])
    assert not any("had a higher" in remark for remark in remarks(run))
    run.record.settings["best_metric"], run.record.results.best_step = "loss", 8
    lines = [{"step": 8, "loss": 0.5, "accuracy": 0.6}, {"step": 16, "loss": 0.7, "accuracy": 0.8}]
    passed_over, overfitted = remarks(replace(run, validations=lines))[-2:]
    assert passed_over.startswith("Step 16 had a higher validation accuracy (80.0%)")
    assert "from 0.500 to 0.700" in overfitted


def test_a_command_in_a_warning_is_shown_as_code_and_stays_text(runs):
    run = ReportedRun.read(runs["plain"])
    run.record.warnings.append("<i>: run `padless inspect <b>.csv`.")
    assert "&lt;i&gt;: run <code>padless inspect &lt;b&gt;.csv</code>." in pages.run_page(run)


def test_a_long_run_is_thinned_and_keeps_its_shape(runs):
    run = ReportedRun.read(runs["interrupted"])
    line = {"lr": 1e-4, "tokens": 100, "seconds": 0.5}
    updates = [line | {"step": step, "loss": 5 - step / 25_000} for step in range(1, 100_001)]
    run = replace(run, updates=updates, validations=[])
    loss, speed, _ = run_charts(run)
    assert all(y == pytest.approx(5 - x / 25_000) for x, y in loss.series[1].points)
    assert {y for _, y in speed.series[0].points} == {200}
    assert len(pages.run_page(run)) < 40_000


@given(st.lists(st.floats(-1e99, 1e99).filter(lambda x: x == 0 or abs(x) > 1e-99), min_size=1))
def test_an_axis_holds_its_values_and_has_ticks(values):
    axis = Axis.around(values)
    assert all(-0.01 <= axis.place(value) <= 100.01 for value in values)
    assert 1 <= len(axis.ticks) <= 8


def test_a_run_killed_before_its_first_whole_line_has_a_report(runs, report, tmp_path):
    shutil.copy(runs["interrupted"] / "run.json", tmp_path)
    (tmp_path / "metrics.jsonl").write_text('{"split": "train", "st')
    assert report(tmp_path)[0] == 0
    assert "No score yet" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_comparing_names_what_differs_and_nothing_else(runs, report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = json.loads(report(runs["plain"], runs["slow"], "--json")[1])
    assert found["differences"] == {"epochs": [4, 2], "batch_size": [16, 8], "lr": [1.0, 0.002]}
    assert (tmp_path / found["report"]).is_file()


def test_runs_without_results_by_row_are_ranked_on_their_validation_scores(runs, tmp_path):
    released = shutil.copytree(runs["tested"], tmp_path / "tested")
    (released / "row_results.npz").unlink()
    first = with_score(released, "valid", 0.7, (0.6, 0.8))
    second = replace(with_score(released, "valid", 0.9, (0.85, 0.95)), name="second")
    assert conclusion([first, second]) == (
        "second has the best accuracy on the validation rows: 90.0%, against 70.0% for tested. "
        "Their intervals do not overlap. There are no results by row in tested or second, so the "
        "scores are only set side by side. Train again with --overwrite for a paired comparison."
    )


def test_runs_on_other_rows_are_not_ranked(runs):
    both = [ReportedRun.read(runs[name]) for name in ("plain", "many")]
    assert "not ranked" in conclusion(both)
    assert [table.runs for table in score_tables(both)] == [[0], [1]]
    assert "Validation accuracy" not in pages.comparison_page(both)


def test_a_run_that_loses_to_tfidf_is_not_praised(runs):
    run = ReportedRun.read(runs["many"])
    found = verdict(run)
    assert found.score.baseline < found.score.interval[0] < run.tfidf(found.split, "accuracy")
    assert found.tone != "good" and "than the TF-IDF baseline" in found.sentence


def test_a_comparison_ranks_tfidf_on_the_shared_rows(runs, report, tmp_path):
    both = [ReportedRun.read(runs[name]) for name in ("many", "many_briefly")]
    found = paired.compare(both)
    split = next(iter(both[0].metrics))
    assert found.baselines == {"TF-IDF": pytest.approx(both[0].tfidf(split, "accuracy"))}
    assert list(found.ranking) == ["TF-IDF", "many", "many_briefly"]
    assert "No run beats TF-IDF" in conclusion(both)
    printed = report(runs["many"], runs["many_briefly"], "--out", tmp_path / "both.html")[1]
    assert printed.startswith("TF-IDF ")
    table = score_tables(both)[0]
    assert table.best["accuracy"] == table.baselines["TF-IDF"]["accuracy"]


def test_folders_of_one_name_are_told_apart(runs, tmp_path):
    run = ReportedRun.read(runs["plain"])
    alike = [replace(run, path=tmp_path / path) for path in ("a/run", "b/run", "b/other")]
    assert [run.name for run in named_apart(alike)] == ["a/run", "b/run", "other"]


def test_wrong_arguments_are_explained_and_harm_nothing(runs, report, tmp_path):
    record = runs["plain"] / "run.json"
    before = record.read_bytes()
    for arguments, cause in [
        ([], "Give a run folder"),
        ([tmp_path / "absent"], "is not a folder"),
        ([runs["plain"], tmp_path], "is not a run"),
        ([runs["plain"], "--out", record], r"ends in \.html"),
        ([runs["plain"], "--out", record / "r.html"], "cannot be written"),
    ]:
        status, _, message = report(*arguments)
        assert status == 2
        assert re.search(cause, message)
    assert record.read_bytes() == before


def test_the_f1_of_different_classes_is_not_ranked(tmp_path):
    valid = [*reviews(40, 1), *[(text, "bad") for text, _ in reviews(9, 2)]]
    both = []
    for label in ("good", "bad"):
        classifier = Toy(out=tmp_path / label, positive_label=label, best_metric="f1")
        both.append(ReportedRun.read(classifier.train(reviews(), valid=valid).run))
    assert both[0].metrics["valid"]["f1"] != both[1].metrics["valid"]["f1"]
    assert "f1" not in score_tables(both)[0].best and "tie for the best accuracy" in conclusion(
        both
    )
