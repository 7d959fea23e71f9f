import errno
import json
import os
import shutil
import signal
import sys
from collections import namedtuple

import numpy as np
import pytest
from filelock import FileLock

from padless import UserError
from padless.runs.metrics_log import read_metrics
from padless.runs.record import read_record
from padless.training.learner import Update
from toy import Toy, ToyLearner, reviews

pytestmark = pytest.mark.slow

ROWS = reviews(110)  # 99 for training: 7 updates an epoch


def contents(run):
    files = (file for file in run.rglob("*") if file.is_file() and file.name != ".lock")
    return {file: file.read_bytes() for file in files}


def history(run):
    return [line | {"seconds": 0} for line in read_metrics(run)]


def weights(run):
    return (run / "best_model" / "weights.npy").read_bytes()


@pytest.fixture
def whole(tmp_path):
    return Toy(out=tmp_path / "whole").train(ROWS).run


@pytest.fixture
def failing(monkeypatch):
    """Make one call of a learner's method end in `fault`, after doing its work."""

    def arrange(method, call, fault):
        real, calls = getattr(ToyLearner, method), []

        def wrapped(self, *arguments):
            calls.append(1)
            result = real(self, *arguments)
            return (fault() if len(calls) == call else None) or result

        monkeypatch.setattr(ToyLearner, method, wrapped)

    return arrange


def throw(error):
    def fault():
        raise error

    return fault


def test_a_run_folder_has_its_record_log_model_and_three_checkpoints(tmp_path):
    run = (
        Toy(out=tmp_path, save_every=2, keep_checkpoints=True).train(ROWS, test=reviews(20, 5)).run
    )
    record = json.loads((run / "run.json").read_text())
    assert (record["format_version"], record["status"]) == (2, "finished")
    assert (record["labels"], record["data"]["train"]["rows"]) == (["bad", "good"], 99)
    assert record["hardware"] and record["versions"]["padless"]
    steps = [(line["split"], line["step"]) for line in read_metrics(run)]
    assert [step for split, step in steps if split == "train"] == list(range(1, 22))
    assert [pair for pair in steps if pair[0] != "train"][-2:] == [("valid", 21), ("test", 21)]
    assert sorted(path.name[-2:] for path in (run / "checkpoints").iterdir()) == ["18", "20", "21"]
    assert "| valid |" in (run / "best_model" / "README.md").read_text()


def test_the_default_folder_follows_the_experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = Toy().train(ROWS).run
    assert first.parent.name == "runs"
    assert Toy(save_every=3, epochs=3).train(ROWS).run == first
    assert first not in (Toy(lr=0.5).train(ROWS).run, Toy().train(ROWS[1:]).run)


def test_a_finished_run_is_left_alone(whole):
    before = contents(whole)
    assert Toy(out=whole, device="cpu").train(ROWS).steps == 21
    assert contents(whole) == before


@pytest.mark.parametrize(
    ("method", "call"),
    [("update", 2), ("update", 8), ("update", 21), ("save_checkpoint", 2), ("save_model", 2)],
)
def test_a_crash_resumes_to_the_same_weights_and_log(whole, tmp_path, failing, method, call):
    failing(method, call, throw(OSError("crash")))
    with pytest.raises(OSError, match="crash"):
        Toy(out=tmp_path / "cut", save_every=5).train(ROWS)
    assert read_record(tmp_path / "cut").status == "failed"
    Toy(out=tmp_path / "cut").train(ROWS)
    assert weights(tmp_path / "cut") == weights(whole)
    assert history(tmp_path / "cut") == history(whole)


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_checkpoint_and_says_how_to_go_on(whole, tmp_path, failing, number):
    failing("update", 10, lambda: signal.raise_signal(number))
    with pytest.raises(KeyboardInterrupt, match="step 10: run the same command"):
        Toy(out=tmp_path / "cut").train(ROWS)
    assert read_record(tmp_path / "cut").status == "interrupted"
    assert weights(Toy(out=tmp_path / "cut").train(ROWS).run) == weights(whole)


def test_a_long_run_saves_by_the_clock(tmp_path):
    run = Toy(out=tmp_path, save_minutes=1e-9, keep_checkpoints=True).train(ROWS).run
    assert sorted(path.name[-2:] for path in (run / "checkpoints").iterdir()) == ["19", "20", "21"]


def test_a_damaged_checkpoint_falls_back_to_the_one_before(whole, tmp_path, failing, capsys):
    failing("update", 17, throw(OSError()))
    with pytest.raises(OSError):
        Toy(out=tmp_path / "cut").train(ROWS)
    newest = tmp_path / "cut" / "checkpoints" / "step-00000014" / "state.npy"
    newest.write_bytes(newest.read_bytes()[:-1] + b"\x01")
    Toy(out=tmp_path / "cut").train(ROWS)
    assert "step-00000014 is damaged" in capsys.readouterr().err
    assert (weights(tmp_path / "cut"), history(tmp_path / "cut")) == (
        weights(whole),
        history(whole),
    )


def test_a_kill_while_the_best_model_is_swapped_loses_nothing(whole):
    expected = Toy.load(whole).predict("lovely")
    (whole / "best_model").rename(whole / ".best_model.previous")
    assert Toy.load(whole).predict("lovely") == expected
    assert Toy(out=whole, epochs=4).train(ROWS).steps == 28


def test_an_unfinished_run_may_be_shortened_to_what_it_has_not_passed(tmp_path, failing):
    failing("update", 16, throw(RuntimeError()))
    with pytest.raises(RuntimeError):
        Toy(out=tmp_path, epochs=400).train(ROWS)
    with pytest.raises(UserError, match="--epochs was 400 and is now 1"):
        Toy(out=tmp_path, epochs=1).train(ROWS)
    assert Toy(out=tmp_path, epochs=4).train(ROWS).steps == 28


def test_a_local_model_is_known_by_its_weights_and_not_its_path(tmp_path, capsys):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "model.safetensors").write_bytes(b"first")
    Toy(tmp_path / "base", out=tmp_path / "run").train(ROWS)
    moved = (tmp_path / "base").rename(tmp_path / "moved")
    Toy(moved, out=tmp_path / "run").train(ROWS)
    assert "already finished" in capsys.readouterr().err
    (moved / "model.safetensors").write_bytes(b"other")
    with pytest.raises(UserError, match="has other weights"):
        Toy(moved, out=tmp_path / "run").train(ROWS)


def test_a_longer_schedule_continues_and_says_that_it_differs(whole, capsys):
    before = history(whole)
    assert Toy(out=whole, epochs=5).train(ROWS).steps == 35
    assert "differs from a fresh run" in capsys.readouterr().err
    assert history(whole)[: len(before)] == before


@pytest.mark.parametrize(
    ("settings", "rows", "words"),
    [
        ({"lr": 0.5}, ROWS, "--lr was 1.0 and is now 0.5"),
        ({"epochs": 2}, ROWS, "--epochs was 3 and is now 2"),
        ({}, ROWS[::-1], "the training data differs"),
        ({}, [(text, label + "!") for text, label in ROWS], "other labels"),
    ],
)
def test_another_experiment_is_refused_by_name_unless_overwritten(whole, settings, rows, words):
    before = contents(whole)
    with pytest.raises(UserError, match=words):
        Toy(out=whole, **settings).train(rows)
    assert contents(whole) == before
    result = Toy(out=whole, overwrite=True, **settings).train(rows)
    assert sum(line["split"] == "train" for line in read_metrics(whole)) == result.steps


def test_overwrite_keeps_the_old_run_until_the_new_one_is_accepted(whole, failing):
    before = contents(whole)
    failing("__init__", 1, throw(UserError("no such model")))
    with pytest.raises(UserError, match="no such model"):
        Toy(out=whole, overwrite=True).train(ROWS)
    assert contents(whole) == before


def test_a_folder_that_is_not_a_run_is_never_emptied(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(UserError, match="is not a run"):
        Toy(out=tmp_path, overwrite=True).train(ROWS)
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_second_job_is_refused(whole):
    with FileLock(whole / ".lock"), pytest.raises(UserError, match="Another job"):
        Toy(out=whole, overwrite=True).train(ROWS)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"package": "ms_lstm"}, "ms-lstm"), ({"format_version": 99}, "version 99")],
)
def test_a_run_of_another_package_or_a_newer_format_is_refused(whole, change, words):
    (whole / "run.json").write_text(json.dumps(read_record(whole).model_dump() | change))
    with pytest.raises(UserError, match=words):
        Toy(out=whole).train(ROWS)
    if "format_version" in change:  # any package that is installed may load a model
        with pytest.raises(UserError, match=words):
            Toy.load(whole)


def test_a_moved_run_predicts(whole, tmp_path):
    assert Toy.load(shutil.move(whole, tmp_path / "else")).predict("lovely")[0].prediction == "good"


@pytest.mark.parametrize(
    ("method", "call", "fault", "words"),
    [
        ("update", 9, lambda: Update(float("nan"), 1, 1), "NaN at step 9.*--lr"),
        ("update", 9, throw(MemoryError()), "Out of memory.*--batch-size"),
        ("update", 9, throw(RuntimeError("CUDA out of memory")), "Out of memory"),
        ("save_model", 2, throw(OSError(errno.ENOSPC, "full")), "disk is full"),
    ],
)
def test_a_fault_gives_advice_and_spares_the_best_model(
    tmp_path, failing, method, call, fault, words
):
    failing(method, call, fault)
    with pytest.raises(UserError, match=words):
        Toy(out=tmp_path).train(ROWS)
    assert Toy.load(tmp_path).predict("lovely")[0].prediction == "good"
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["step-00000007"]


def test_too_little_disk_is_noticed_before_training(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(10))
    with pytest.raises(UserError, match="Free some space"):
        Toy(out=tmp_path / "run").train(ROWS)
    assert not (tmp_path / "run").exists()


def test_a_folder_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="cannot be written"):
        Toy(out=tmp_path / "file" / "run").train(ROWS)


def test_early_stopping_keeps_the_best_model_and_not_the_last(tmp_path):
    flipped = [(text, {"bad": "good", "good": "bad"}[label]) for text, label in reviews(20, 4)]
    classifier = Toy(out=tmp_path, epochs=20, patience=2, best_metric="loss")
    result = classifier.train(ROWS, valid=flipped)
    assert (result.best_step, result.steps) == (7, 21)
    first = next(line for line in read_metrics(tmp_path) if line["split"] == "valid")
    assert classifier.evaluate(flipped).metrics["loss"] == pytest.approx(first["loss"])


def test_without_validation_every_row_trains_and_the_last_model_is_kept(tmp_path):
    result = Toy(out=tmp_path, valid="none", max_steps=10).train(ROWS)
    assert (result.best_step, dict(result.metrics)) == (10, {})
    assert read_record(tmp_path).data["train"].rows == 110


def test_ranks_with_different_experiments_are_refused(tmp_path, monkeypatch):
    class Pair:
        rank, size = 0, 2

        def total(self, values):
            return values + np.array([0, 1])  # the second rank has digest 1

    monkeypatch.setattr("padless.fitting.trainer.Alone", Pair)
    with pytest.raises(UserError, match="started for 1 devices"):
        Toy(out=tmp_path).train(ROWS)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UserError, match="LOCAL_RANK is not"):
        Toy(out=tmp_path).train(ROWS)
    monkeypatch.setenv("LOCAL_RANK", "0")
    with pytest.raises(UserError, match="Rank 1 has other data or settings"):
        Toy(out=tmp_path).train(ROWS)


def test_a_finished_run_without_checkpoints_is_not_trained_over(whole):
    shutil.rmtree(whole / "checkpoints")
    before = contents(whole)
    with pytest.raises(UserError, match="no checkpoint"):
        Toy(out=whole, epochs=4).train(ROWS)
    assert contents(whole) == before


def test_a_run_cannot_overwrite_the_model_that_it_starts_from(whole):
    with pytest.raises(UserError, match="lies inside"):
        Toy(whole / "best_model", out=whole, overwrite=True).train(ROWS)


def export(run, name):
    (shutil.copytree(run / "best_model", run / name) / "model.onnx").write_text("a graph")
    return run / name


def test_overwrite_keeps_the_old_model_until_the_new_one_is_saved(whole, failing):
    plain, mine = export(whole, "onnx"), export(whole, "mine")
    (mine / "notes.txt").write_text("the user's own")
    before, flipped = weights(whole), [(text, "ab"[label == "bad"]) for text, label in ROWS]
    failing("update", 2, throw(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError):
        Toy(out=whole, overwrite=True).train(flipped)
    assert weights(whole) == before and (plain / "model.onnx").exists()
    assert Toy.load(whole).predict("lovely")[0].prediction == "good"

    Toy(out=whole).train(flipped)
    assert Toy.load(whole).predict("lovely")[0].prediction == "a"
    assert not plain.exists() and [file.name for file in mine.iterdir()] == ["notes.txt"]


def test_training_on_removes_a_stale_export_unless_the_user_named_it(whole, capsys):
    plain, mine = export(whole, "onnx"), export(whole, "mine")
    Toy(out=whole, epochs=4).train(ROWS)
    assert not plain.exists() and (mine / "model.onnx").exists()
    assert "mine holds an earlier model" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
def test_ctrl_c_saves_even_when_it_ends_the_reader_of_our_messages(tmp_path, failing, monkeypatch):
    reader, writer = os.pipe()
    failing("update", 3, lambda: os.close(reader) or signal.raise_signal(signal.SIGINT))
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", pipe)
        with pytest.raises(KeyboardInterrupt, match="step 3"):
            Toy(out=tmp_path).train(ROWS)
