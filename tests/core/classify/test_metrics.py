import math
from dataclasses import replace

import numpy as np
import pytest

from padless.tasks import get_task
from padless.tasks.base import UNCALIBRATED, Answered
from padless.tasks.calibration import calibration_error

BINARY = get_task("single-label", ("ham", "spam"), "spam")
MULTI = get_task("multi-label", ("a", "b"))


def compute_metrics(task, logits, targets, calibration=UNCALIBRATED):
    return task.all_metrics(Answered(logits, task.decide(logits, calibration), targets))


def test_single_label_metrics_on_a_worked_case():
    # Spam: 1 found, 1 missed, 0 false alarms. Ham: 3 found. Every answer is 75% sure.
    logits, targets = math.log(3) * np.eye(2)[[1, 0, 0, 0, 0]], np.array([1, 1, 0, 0, 0])
    assert compute_metrics(BINARY, logits, targets) == pytest.approx(
        {
            "loss": -(4 * math.log(0.75) + math.log(0.25)) / 5,
            "accuracy": 0.8,
            "f1": 2 / 3,
            "macro_f1": (2 / 3 + 6 / 7) / 2,
            "mcc": 3 / math.sqrt(1 * 2 * 3 * 4),
        }
    )
    assert compute_metrics(replace(BINARY, positive_label="ham"), logits, targets)["f1"] == 6 / 7
    spam = BINARY.per_class(BINARY.decide(logits), targets)["spam"]
    assert spam == pytest.approx({"precision": 1, "recall": 0.5, "f1": 2 / 3, "rows": 2})


def test_multi_label_metrics_on_a_worked_case():
    logits = math.log(3) * np.array([[1, 1], [1, -1], [1, -1]])
    metrics = compute_metrics(MULTI, logits, np.array([[1, 1], [1, 1], [1, 0]], np.float32))
    loss = -(5 * math.log(0.75) + math.log(0.25)) / 6
    assert metrics == pytest.approx({"loss": loss, "micro_f1": 8 / 9, "macro_f1": (1 + 2 / 3) / 2})


def test_regression_metrics_on_a_worked_case():
    task = get_task("regression")
    metrics = compute_metrics(task, np.array([[1.0], [2], [6]]), np.array([1.0, 2, 3]))
    assert metrics == pytest.approx({"loss": 3, "mse": 3, "pearson": 5 / 28**0.5, "spearman": 1})


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    honest = random.normal(size=5000) * 1.5
    targets = (random.random(5000) < 1 / (1 + np.exp(-honest))).astype(int)
    logits = np.stack([np.zeros(5000), 3 * honest], axis=1)
    fitted = BINARY.calibrate(logits, targets)
    assert fitted.temperature == pytest.approx(3, rel=0.1)
    assert calibration_error(BINARY.reliability(logits, targets, fitted)) < 0.03
    assert calibration_error(BINARY.reliability(logits, targets, UNCALIBRATED)) > 0.1


def test_a_few_flawless_validation_rows_do_not_make_a_model_certain():
    logits, targets = np.eye(2)[[0, 1] * 4], np.array([0, 1] * 4)
    assert BINARY.expected(logits, BINARY.calibrate(logits, targets)).max() == pytest.approx(
        0.9, 1e-3
    )


def test_a_rare_label_that_cannot_be_told_is_not_given_to_most_rows():
    random, task = np.random.default_rng(0), get_task("multi-label", ("easy", "hard"))
    truth = (random.random((2000, 2)) < [0.5, 0.05]).astype(np.float32)
    logits = np.column_stack([4 * truth[:, 0] - 2, np.full(2000, -3)])
    logits += random.normal(size=(2000, 2)) * [2, 0.1]
    fitted = task.fit_decision(UNCALIBRATED, logits, truth, None)
    assert task.decide(logits, fitted)[:, 1].mean() < 0.05


def test_thresholds_rescue_a_label_that_never_reaches_one_half():
    targets = np.array([[1, 1]] * 6 + [[0, 0]] * 30, np.float32)
    logits = np.array([[2.0, -1.0]] * 6 + [[-2.0, -3.0]] * 30)
    fitted = MULTI.fit_decision(UNCALIBRATED, logits, targets, None)
    assert fitted.thresholds[0] == 0.5 > fitted.thresholds[1]
    assert compute_metrics(MULTI, logits, targets, fitted)["macro_f1"] == 1
    assert compute_metrics(MULTI, logits, targets)["macro_f1"] == 0.5


@pytest.mark.parametrize("task", [get_task("single-label", tuple("abcd")), MULTI])
def test_the_scores_by_class_are_scikit_learns(task):
    from sklearn.metrics import precision_recall_fscore_support

    targets, answers = map(task.decide, np.random.default_rng(0).normal(size=(2, 9, task.outputs)))
    plain = precision_recall_fscore_support(
        targets, answers, labels=range(task.outputs), zero_division=0
    )
    found = [list(scores.values()) for scores in task.per_class(answers, targets).values()]
    np.testing.assert_allclose(found, np.transpose(plain))
