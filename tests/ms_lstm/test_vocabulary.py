"""What a saved vocabulary gives away, and how an update extends it."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from ms_lstm import Classifier
from ms_lstm.architecture import read_description
from ms_lstm.model import read_weights
from padless import UserError
from stored import stored_in
from toy import reviews

RELEASED = Path(__file__).with_name("release_0_2")
SECRETS = ("zorblaxia", "2025550142", "4929173650284716")
OLD = [("bad", "awful"), ("good", "lovely")]
NEW = [("price", "cheap"), ("speed", "slow")]
SMALL = {"hidden_size": 8, "embedding_size": 8, "lr": 0.03, "batch_size": 16, "device": "cpu"}


def write(path, rows):
    Path(path).write_text("text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))
    return path


def found_in(folder, words):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert folder / "vocabulary.txt" in files
    return [(f.name, w) for f in files for w in words if w.encode() in f.read_bytes().lower()]


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "stored"))
    return stored_in(RELEASED)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    data = write(folder / "old rows.csv", reviews(120, signals=OLD))
    return Classifier(**SMALL, epochs=6, out=folder / "run").train(data).run


def test_no_model_folder_or_export_holds_a_name_or_a_number(tmp_path):
    planted = [(f"{word} call {' or '.join(SECRETS).title()}", label) for label, word in OLD]
    model = Classifier(**SMALL, max_steps=2, out=tmp_path)
    model.train(reviews(60) + planted, valid="none")
    assert all(secret in model.predictor.model.description.vocabulary for secret in SECRETS)
    for folder in (tmp_path / "best_model", model.export().out, model.export(onnx=True).out):
        assert not found_in(folder, SECRETS)


@pytest.mark.parametrize("onnx", [False, True], ids=["mindir", "onnx"])
def test_a_new_export_of_a_released_run_holds_no_words_and_answers_alike(released, onnx):
    words = ("lovely", "awful", "today")
    assert found_in(Path("run/best_model"), words)
    export = Classifier.load("run").export("new", onnx=onnx)
    assert not found_in(export.out, words) and export.max_difference < 1e-5
    if onnx:
        found = [one.confidence for one in Classifier.load("new").predict(Path("test.csv"))]
        expected = [one["confidence"] for one in released["run"]["predictions"]]
        assert found == pytest.approx(expected, abs=1e-5)


def test_a_released_update_goes_on_and_gains_the_new_words(released, command):
    arguments = released["updated"]["command"]
    arguments[arguments.index("--max-steps") + 1] = 90
    status, _, errors = command(*arguments, "--out", "updated")
    assert status == 0 and "from step 3 " in errors, errors
    assert Classifier.load("updated").predict("the food was cheap")[0].prediction == "price"


def test_an_update_learns_labels_that_only_new_words_tell_apart(old, tmp_path):
    model = Classifier(old, epochs=8, lr=0.03, batch_size=16, out=tmp_path, device="cpu")
    rows = reviews(120, signals=OLD) + reviews(120, 1, NEW)
    assert model.train(rows, test=reviews(80, 2, OLD + NEW)).metrics["test"]["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("settings", "added"),
    [
        ({}, "often thrice twice"),
        ({"min_count": 3}, "often thrice"),
        ({"min_count": 1, "vocabulary_size": 3}, "often thrice twice"),
        ({"min_count": 1}, "often thrice twice once"),
        ({"embeddings": "vectors.txt", "freeze_embeddings": True}, "once"),
    ],
    ids=str,
)
def test_the_vocabularys_flags_apply_to_the_new_words(old, tmp_path, monkeypatch, settings, added):
    monkeypatch.chdir(tmp_path)
    Path("vectors.txt").write_text(f"once{' 7' * 8}\nlovely{' 9' * 8}\n")
    rows = [("once twice twice thrice thrice thrice lovely", "good"), ("often " * 4, "bad")]
    model = Classifier(old, max_steps=1, lr=1e-9, out="run", device="cpu", **settings)
    model.train(rows, valid="none")
    folders = old / "best_model", Path("run/best_model")
    before, after = (read_description(folder).vocabulary for folder in folders)
    assert after == before.extended(added.split())
    first, second = (read_weights(folder)["embedding"] for folder in folders)
    np.testing.assert_allclose(second[: len(first)], first, atol=1e-6)
    np.testing.assert_allclose(second[-1], 7 if "embeddings" in settings else first[1], atol=1e-6)


@pytest.mark.parametrize("more", [[], ["--folds", 2]], ids=str)
def test_new_rows_alone_are_refused_with_a_command_that_keeps_the_labels(
    old, command, tmp_path, more
):
    new, run = write(tmp_path / "new.csv", reviews(60, 1, NEW[:1])), tmp_path / "run"
    flags = ["--model", old, "--epochs", 8, "--lr", 0.03, "--out", run, *more]
    status, _, errors = command("train", new, *flags)
    assert status == 2 and "--drop-labels" in errors and not run.exists()
    (advised,) = (shlex.split(line) for line in errors.split("\n") if "ms-lstm train" in line)
    assert advised[2:4] == [str(old.with_name("old rows.csv")), str(new)]
    assert command(*advised[1:])[0] == 0
    assert json.loads((run / "run.json").read_bytes())["settings"]["epochs"] == 8
    assert Classifier.load(run).evaluate(reviews(40, 2, OLD)).metrics["accuracy"] > 0.95


def test_word_vectors_of_another_size_than_the_runs_are_refused(old, tmp_path):
    (vectors := tmp_path / "vectors.txt").write_text("cheap 1 2 3\n")
    with pytest.raises(UserError, match="give a file of that size"):
        Classifier(old, embeddings=vectors, out=tmp_path / "run").train(reviews(20))
