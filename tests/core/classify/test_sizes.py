"""Data that is extreme in one way: a huge text, very many labels, or huge numbers."""

import json
import re

import numpy as np
import pytest

import padless
from padless import cli
from padless.classify.inputs import READ_CHARACTERS, Inputs
from padless.fitting import linear
from padless.studies.baseline import Baseline
from padless.tasks import get_task, svm
from padless.tokens.ngrams import HashedNgrams
from toy import WORDS, reviews


@pytest.fixture
def app():
    return cli.app


def write(path, rows):
    path.write_text("\n".join(f"{text},{label}" for text, label in [("text", "label"), *rows]))
    return path


def test_only_the_start_of_a_huge_text_is_read_and_its_row_is_named(command, tmp_path, monkeypatch):
    rows, start, read = reviews(60), "a lovely room " * (READ_CHARACTERS // 14 + 1), []
    rows[8] = (start + "awful " * 200_000, "good")
    data, run, fit = write(tmp_path / "a.csv", rows), tmp_path / "run", HashedNgrams.fit

    def watched(texts, *more):
        read.append(max(map(len, texts)))
        return fit(texts, *more)

    monkeypatch.setattr(HashedNgrams, "fit", watched)
    status, _, errors = command("baseline", data, "--out", run, "--valid", "none")
    assert status == 0 and "over 100,000 characters in 1 row (line 10)" in errors
    assert max(read) == READ_CHARACTERS
    _, out, errors = command("predict", run, data, "--json")
    found = json.loads(out)["predictions"]
    assert [one["cut"] for one in found] == [row == 8 for row in range(60)] and "line 10" in errors
    alone = padless.load(run).predict(start[:READ_CHARACTERS])[0]
    assert (found[8]["probabilities"], alone.cut) == (pytest.approx(alone.probabilities), False)


def test_long_texts_are_taken_a_few_at_a_time():
    texts = ["a"] * 5 + ["b" * 1_500_000] * 3 + ["c"] * 4
    assert [len(part) for part in Inputs(texts).parts(4)] == [4, 2, 4, 2]


def many_classes(each, seed):
    """120 classes. A text has one or two of its class's three words, and one of any class's."""
    random, made = np.random.default_rng(seed), []
    for label in [*range(120)] * each:
        cues = [*3 * label + random.integers(3, size=2), random.integers(360)]
        words = [*random.choice(WORDS, 5), *(f"w{cue}x" for cue in cues)]
        made.append((" ".join(random.permutation(words)), f"c{label}"))
    return made


@pytest.mark.slow
def test_fitting_each_label_against_its_nearest_rows_agrees_with_fitting_against_all(
    tmp_path, monkeypatch
):
    train, test = many_classes(8, 0), many_classes(3, 1)

    def answers(name):
        Baseline(out=tmp_path / name).train(train, valid=test)
        return padless.load(tmp_path / name).predict([text for text, _ in test])

    nearest = np.array([one.prediction for one in answers("nearest")])
    monkeypatch.setattr(svm, "MANY_LABELS", 1000)
    plain = np.array([one.prediction for one in answers("plain")])
    right = [np.mean(found == [label for _, label in test]) for found in (nearest, plain)]
    assert np.mean(nearest == plain) > 0.95 and right[0] > right[1] - 0.01 > 0.75
    assert "starts" in np.load(tmp_path / "nearest/best_model/tfidf.npz")


def test_labels_that_no_row_or_every_row_has_get_a_constant_answer(monkeypatch):
    from scipy import sparse

    monkeypatch.setattr(svm, "MANY_LABELS", 1)
    features, rows, labels = sparse.csr_array(np.eye(3)), [0, 1, 2, 0], [1, 1, 1, 2]
    weights, bias = svm.fit_svms(features, np.array(rows), np.array(labels), 3)
    assert (features @ weights + bias > 0).tolist() == [[0, 1, 1], [0, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize("name", ["single-label", "multi-label"])
def test_a_head_that_is_fitted_in_parts_is_the_same_head(name, monkeypatch):
    random, task = np.random.default_rng(0), get_task(name, ("a", "b", "c"))
    vectors = random.normal(size=(50, 4))
    targets = vectors[:, :3].argmax(axis=1) if name == "single-label" else vectors[:, :3] > 0
    whole = linear.fit_linear(vectors, targets, task)
    monkeypatch.setattr(linear, "_LOGITS_AT_ONCE", 21)
    for found, expected in zip(linear.fit_linear(vectors, targets, task), whole, strict=True):
        np.testing.assert_allclose(found, expected, atol=0.01)


def numbers(size):
    return [
        (text, (1 + (label == "good") + n / 999) * size)
        for n, (text, label) in enumerate(reviews(60))
    ]


def test_numbers_that_no_model_can_give_are_refused(command, tmp_path):
    rows = numbers(1.0)
    rows[3] = rows[3][0], 1.5e200
    status, _, errors = command(
        "baseline", write(tmp_path / "a.csv", rows), "--out", tmp_path / "r"
    )
    assert status == 2 and "such as 1.5e+200 (line 5)" in errors and "logarithms" in errors


def test_huge_numbers_train_and_are_printed_short(command, tmp_path):
    data = write(tmp_path / "a.csv", numbers(1e30))
    status, out, errors = command("baseline", data, "--task", "regression", "--out", tmp_path / "r")
    page = (tmp_path / "r/report.html").read_text(encoding="utf-8")
    shown = out + errors + command("evaluate", tmp_path / "r", data)[1] + page
    assert status == 0 and not re.search(r"\d{25}|(,\d{3}){6}", shown)
    assert padless.load(tmp_path / "r").predict("a lovely room")[0].prediction == pytest.approx(
        2e30, rel=0.2
    )
