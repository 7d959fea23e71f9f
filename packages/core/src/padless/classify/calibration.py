"""Fit a temperature, and thresholds for multi-label, on validation data."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head, Scores, log_probabilities

_BINS = 10
_TEMPERATURES = (0.05, 20.0)
# A threshold fitted to fewer positive rows than this would follow their noise.
_FEWEST_POSITIVES = 5


def calibrate(head: Head, logits: Scores, targets: NDArray[Any]) -> Head:
    if head.schema.task == "regression":
        return head
    head = replace(head, temperature=_fit_temperature(head, logits, targets))
    if head.schema.task == "multi-label":
        columns = zip(head.probabilities(logits).T, targets.T.astype(bool), strict=True)
        head = replace(head, thresholds=tuple(_fit_threshold(*column) for column in columns))
    return head


def reliability(head: Head, logits: Scores, targets: NDArray[Any]) -> list[dict[str, float]]:
    """For each tenth of the confidence scale that has rows: mean confidence and share correct.

    For multi-label, each label of each row counts as one yes-or-no answer.
    """
    chances = head.probabilities(logits)
    if head.schema.task == "multi-label":
        confidence = np.maximum(chances, 1 - chances).ravel()
        correct = ((chances >= 0.5) == targets.astype(bool)).ravel()
    else:
        confidence, correct = chances.max(axis=1), chances.argmax(axis=1) == targets
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return [
        {
            "confidence": float(confidence[bins == index].mean()),
            "accuracy": float(correct[bins == index].mean()),
            "rows": int((bins == index).sum()),
        }
        for index in np.unique(bins)
    ]


def calibration_error(head: Head, logits: Scores, targets: NDArray[Any]) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy."""
    bins = reliability(head, logits, targets)
    gaps = [abs(row["confidence"] - row["accuracy"]) for row in bins]
    return float(np.average(gaps, weights=[row["rows"] for row in bins]))


def _fit_temperature(head: Head, logits: Scores, targets: NDArray[Any]) -> float:
    from scipy.optimize import minimize_scalar

    # Targets are softened by one imagined mistake, after Platt. Else a small validation set
    # without errors would drive the temperature to zero and every confidence to 100%.
    doubt, classes = 1 / (len(targets) + 2), logits.shape[1]
    multi = head.schema.task == "multi-label"
    if multi:
        soft = targets * (1 - 2 * doubt) + doubt
    else:
        soft = np.full(logits.shape, doubt / (classes - 1))
        soft[np.arange(len(targets)), targets] = 1 - doubt

    def loss(log_temperature: float) -> float:
        scaled = logits / np.exp(log_temperature)
        logs = log_probabilities(scaled, head.schema)
        return float(-np.mean(logs - (1 - soft) * scaled if multi else soft * logs))

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded").x))


def _fit_threshold(chances: Scores, truth: NDArray[np.bool_]) -> float:
    """The cut with the best F1, midway between two rows. 0.5 stays unless a cut beats it."""
    from sklearn.metrics import f1_score, precision_recall_curve

    if truth.sum() < _FEWEST_POSITIVES:
        return 0.5
    precision, recall, cuts = precision_recall_curve(truth, chances)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    best = int(f1.argmax())
    if f1[best] <= f1_score(truth, chances >= 0.5) + 1e-12:
        return 0.5
    return float((cuts[best] + (cuts[best - 1] if best else 0)) / 2)
