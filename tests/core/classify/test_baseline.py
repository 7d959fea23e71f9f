"""The linear models: TF-IDF, the head on fixed vectors, and what a run says about them."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import padless
from padless import cli
from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.holdout import assign_folds, out_of_fold, sample_rows
from padless.fitting.linear import fit_linear
from padless.models.tfidf import Tfidf
from padless.studies.baseline import Baseline
from padless.tasks import get_task
from toy import Toy, reviews

VECTORS = np.random.default_rng(0).normal(size=(200, 8)) / 3
NOISY = VECTORS[:, :3] + np.random.default_rng(1).normal(size=(200, 3)) / 3
THREE = ("a", "b", "c")


@pytest.fixture
def app():
    return cli.app


def examples(rows):
    texts, labels = zip(*rows, strict=True)
    return Examples(Inputs(list(texts)), np.unique(labels, return_inverse=True)[1])


def test_the_head_is_scikit_learns_logistic_regression():
    targets, task, by_class = (
        NOISY.argmax(axis=1),
        get_task("single-label", THREE),
        np.r_[1, 2, 0.5],
    )
    weights, bias = fit_linear(VECTORS, targets, task, by_class)
    plain = LogisticRegression(C=10, tol=1e-8).fit(VECTORS, targets, by_class[targets])
    found = task.expected(VECTORS @ weights.T + bias)
    np.testing.assert_allclose(found, plain.predict_proba(VECTORS), atol=5e-3)


def test_for_several_labels_it_is_one_such_regression_for_each():
    targets, by_label = (NOISY > 0.1).astype(np.float32), np.r_[1, 3, 1.0]
    weights, _ = fit_linear(VECTORS, targets, get_task("multi-label", THREE), by_label)
    for found, column, weight in zip(weights, targets.T, by_label, strict=True):
        plain = LogisticRegression(C=10, tol=1e-8, class_weight={0: 1, 1: weight})
        np.testing.assert_allclose(found, plain.fit(VECTORS, column).coef_[0], atol=0.03)


def test_for_numbers_it_is_ridge_regression():
    weights, _ = fit_linear(VECTORS, NOISY[:, 0], get_task("regression"))
    np.testing.assert_allclose(weights[0], Ridge().fit(VECTORS, NOISY[:, 0]).coef_, atol=2e-3)


def test_folds_spread_classes_keep_repeats_together_and_return_rows_in_order():
    rows = examples(reviews(100) * 2)
    folds = assign_folds(rows, get_task("single-label", THREE[:2]), seed=0)
    assert (folds[:100] == folds[100:]).all()
    assert set(np.bincount(2 * folds + rows.targets)) == {20}
    assert (out_of_fold(folds, lambda held: VECTORS[held]) == VECTORS).all()


def test_a_sample_keeps_the_rare_classes():
    rows = examples([(str(row), "rare" if row == 77 else "usual") for row in range(1000)])
    chosen = sample_rows(rows, get_task("single-label", THREE[:2]), 10, seed=0)
    assert 77 in chosen and len(set(chosen)) == 10


def test_its_cost_is_bounded_by_training_on_a_sample():
    rows, task = examples(reviews(2000)), get_task("single-label", THREE[:2])
    assert Tfidf.fit(rows, task, 0).rows == 2000
    assert 10 < Tfidf.fit(rows, task, 0, seconds=0.005).rows < 500


def test_the_verb_trains_a_model_without_pickle_that_the_core_uses(command, tmp_path):
    data, run = tmp_path / "rows.tsv", tmp_path / "run"
    data.write_text("".join(f"{text}\t{label}\n" for text, label in reviews(80)))
    status, out, errors = command("baseline", data, "--out", run, "--json")
    assert status == 0, errors
    result = json.loads(out)
    assert result["metrics"] == result["baseline"] and result["metrics"]["valid"]["accuracy"] == 1
    files = {file.name for file in (run / "best_model").glob("[!.]*")}
    assert files == {
        "README.md",
        "padless.json",
        "familiarity.npz",
        "tfidf.json",
        "tfidf.npz",
        "held_out.npz",
    }
    assert command("predict", run, "--text", "quite lovely")[1].startswith("good\t")
    assert json.loads(command("evaluate", run, data, "--json")[1])["metrics"]["accuracy"] == 1
    assert "already finished" in command("baseline", data, "--out", run)[2]
    (run / "best_model" / "tfidf.npz").write_bytes(b"PK\x03\x04")
    assert "tfidf.npz is damaged" in command("predict", run, "--text", "a")[2]


@pytest.mark.parametrize(
    ("signals", "metric"),
    [
        ([("好", "很干净"), ("差", "太吵了" * 9)], "accuracy"),
        ([(["a"], "cheap"), (["b"], "slow"), (["a", "b"], "cheap slow")], "micro_f1"),
        ([(1000.5, "one"), (4000.5, "four")], "pearson"),
    ],
)
def test_each_task_is_learned_and_stored_whole(signals, metric, tmp_path):
    valid = reviews(40, 1, signals)
    result = Baseline(out=tmp_path).train(reviews(120, signals=signals), valid=valid)
    assert result.metrics["valid"][metric] > 0.95
    assert Baseline.load(tmp_path).evaluate(valid).metrics == pytest.approx(result.metrics["valid"])


def test_pairs_are_compared(tmp_path):
    texts = [text for text, _ in reviews(80)]
    rows = [(a, a, "same") for a in texts[:40]] + [(a, "x y z", "other") for a in texts[40:]]
    assert Baseline(out=tmp_path).train(rows).metrics["valid"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("folder", "cure"),
    [
        ("hf_trainer/release_0_2/auto", "uv run --package hf_trainer"),
        ("ms_lstm/release_0_2/run/best_model", "uv run --package ms_lstm"),
        ("fairseq_bart/release_0_2/run", "`fairseq-bart`"),
    ],
)
def test_a_model_whose_package_is_not_installed_is_refused_by_name(folder, cure, command):
    status, _, errors = command(
        "predict", path := Path(__file__).parents[2] / folder, "--text", "a"
    )
    assert status == 2 and cure in errors
    with pytest.raises(padless.UserError, match=cure):
        padless.load(path)


@pytest.mark.parametrize("folder", ["hf_trainer/release_0_2/hurried", "ms_lstm/release_0_2/onnx"])
def test_load_opens_what_needs_no_framework_whoever_made_it(folder):
    model = padless.load(Path(__file__).parents[2] / folder)
    assert (
        model.labels == ("好评", "差评") and model.predict("lovely")[0].prediction in model.labels
    )


def test_a_run_says_when_the_baseline_is_as_good_or_better(tmp_path, capsys):
    data = {"data": reviews(200), "test": reviews(200, seed=1)}
    good = Toy(epochs=10, out=tmp_path / "good").train(**data)
    assert "baseline are the same within 2 points" in good.comparison
    assert good.baseline["test"]["accuracy"] == 1
    assert good.comparison[:40] in (good.run / "report.html").read_text(encoding="utf-8")
    assert "near chance" not in capsys.readouterr().err
    bad = Toy(max_steps=1, batch_size=1, out=tmp_path / "bad").train(**data)
    assert "model is worse than the TF-IDF baseline" in bad.comparison
    assert "near chance" in capsys.readouterr().err


@pytest.mark.parametrize(("lr", "warns"), [(0.1, True), (5, False)])
def test_a_run_that_ends_while_improving_fast_is_warned_about(tmp_path, capsys, lr, warns):
    Toy(epochs=3 if warns else 20, lr=lr, out=tmp_path).train(reviews(400))
    assert ("still improving fast" in capsys.readouterr().err) == warns
