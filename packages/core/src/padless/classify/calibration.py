"""Fit a temperature, and thresholds for multi-label, on validation data."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head, Scores
from padless.tasks.base import Classification, Targets

_BINS = 10
_TEMPERATURES = (0.05, 20.0)
# A threshold fitted to fewer positive rows than this would follow their noise.
_FEWEST_POSITIVES = 5


def calibrate(head: Head, logits: Scores, targets: Targets) -> Head:
    task = head.schema.task_type
    if not isinstance(task, Classification):
        return head
    head = replace(head, temperature=_fit_temperature(task, logits, targets))
    if task.many_labels:
        columns = zip(head.probabilities(logits).T, targets.T.astype(bool), strict=True)
        head = replace(head, thresholds=tuple(_fit_threshold(*column) for column in columns))
    return head


def reliability(head: Head, logits: Scores, targets: Targets) -> list[dict[str, float]]:
    """For each tenth of the confidence scale that has rows: mean confidence and share correct."""
    task = head.schema.task_type
    assert isinstance(task, Classification)
    confidence, correct = task.decisions(head.probabilities(logits), targets)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return [
        {
            "confidence": float(confidence[bins == index].mean()),
            "accuracy": float(correct[bins == index].mean()),
            "rows": int((bins == index).sum()),
        }
        for index in np.unique(bins)
    ]


def calibration_error(head: Head, logits: Scores, targets: Targets) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy."""
    bins = reliability(head, logits, targets)
    gaps = [abs(row["confidence"] - row["accuracy"]) for row in bins]
    return float(np.average(gaps, weights=[row["rows"] for row in bins]))


def _fit_temperature(task: Classification, logits: Scores, targets: Targets) -> float:
    from scipy.optimize import minimize_scalar

    # Targets are softened by one imagined mistake, after Platt. Else a small validation set
    # without errors would drive the temperature to zero and every confidence to 100%.
    def loss(log_temperature: float) -> float:
        return task.smoothed_loss(logits / np.exp(log_temperature), targets, 1 / (len(targets) + 2))

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded").x))


def _fit_threshold(probabilities: Scores, truth: NDArray[np.bool_]) -> float:
    """The cut with the best F1, midway between two rows. 0.5 stays unless a cut beats it."""
    from sklearn.metrics import f1_score, precision_recall_curve

    if truth.sum() < _FEWEST_POSITIVES:
        return 0.5
    precision, recall, cuts = precision_recall_curve(truth, probabilities)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    best = int(f1.argmax())
    if f1[best] <= f1_score(truth, probabilities >= 0.5) + 1e-12:
        return 0.5
    return float((cuts[best] + (cuts[best - 1] if best else 0)) / 2)
