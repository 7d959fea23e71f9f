"""Fit a temperature, and thresholds for multi-label, on validation data.

The logits are read a part at a time: with thousands of classes, each copy would take gigabytes.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head, Scores
from padless.tasks.base import Classification, Targets
from padless.training.progress import row_progress

_BINS, _CURVE_POINTS, _STEPS = 10, 40, 10_000
_LOGITS_AT_ONCE = 2**20
_TEMPERATURES = (0.05, 20.0)
# A threshold fitted to fewer positive rows than this would follow their noise.
_FEWEST_POSITIVES = 5


def calibrate(head: Head, logits: Scores, targets: Targets) -> Head:
    """The temperature is fitted to the loss, and kept only if it lowers the calibration error."""
    task = head.schema.task_type
    if not isinstance(task, Classification):
        return head
    head = replace(head, temperature=1.0)
    tempered = replace(head, temperature=_fit_temperature(task, logits, targets))
    if calibration_error(tempered, logits, targets) < calibration_error(head, logits, targets):
        head = tempered
    if task.many_labels:
        thresholds = []
        with row_progress("Fitting thresholds", logits.size) as advance:
            for label in range(logits.shape[1]):
                probabilities = head.probabilities(logits[:, [label]])[:, 0]
                thresholds.append(_fit_threshold(probabilities, targets[:, label].astype(bool)))
                advance(len(logits))
        head = replace(head, thresholds=tuple(thresholds))
    return head


def reliability(head: Head, logits: Scores, targets: Targets) -> list[dict[str, float]]:
    """For each tenth of the confidence scale that has rows: mean confidence and share correct."""
    task = head.schema.task_type
    assert isinstance(task, Classification)
    counts, confidences, hits = np.zeros((3, _BINS))
    for rows in _parts(logits):
        confidence, correct = task.decisions(head.probabilities(logits[rows]), targets[rows])
        bins = np.clip((confidence * _BINS).astype(int), 0, _BINS - 1)
        counts += np.bincount(bins, minlength=_BINS)
        confidences += np.bincount(bins, confidence, _BINS)
        hits += np.bincount(bins, correct, _BINS)
    return [
        {"confidence": float(total / count), "accuracy": float(right / count), "rows": int(count)}
        for count, total, right in zip(counts, confidences, hits, strict=True)
        if count
    ]


def calibration_error(head: Head, logits: Scores, targets: Targets) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy."""
    bins = reliability(head, logits, targets)
    gaps = [abs(row["confidence"] - row["accuracy"]) for row in bins]
    return float(np.average(gaps, weights=[row["rows"] for row in bins]))


def coverage(head: Head, logits: Scores, targets: Targets) -> dict[str, Any]:
    """Accuracy against the share answered, and the lowest threshold for 95% and for 99%.

    With several labels a row, it is right only if all of them are.
    """
    task, answers = head.schema.task_type, head.decide(logits)
    assert isinstance(task, Classification)
    confidence = np.concatenate(
        [
            task.confidence(head.probabilities(logits[rows]), answers[rows])
            for rows in _parts(logits)
        ]
    )
    confidence = np.floor(confidence * _STEPS) / _STEPS  # so that a printed threshold is exact
    cuts, place, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    answered = counts.cumsum()
    accuracy = np.bincount(place, ~task.differs(answers, targets)).cumsum() / answered
    shares = answered / len(logits)
    shown = np.unique(shares.searchsorted(np.linspace(0.05, 1, _CURVE_POINTS)))
    thresholds = []
    for wanted in (0.95, 0.99):
        # Fewer rows could not hold the one mistake that such an accuracy allows.
        reaching = np.flatnonzero((accuracy >= wanted) & (answered >= round(1 / (1 - wanted))))
        found = {"accuracy": wanted, "min_confidence": None, "answered": None}
        for at in reaching[-1:]:
            found |= {"min_confidence": float(-cuts[at]), "answered": float(shares[at])}
        thresholds.append(found)
    curve = np.column_stack([shares, accuracy])[shown].round(4).tolist()
    return {"curve": curve, "thresholds": thresholds}


def _fit_temperature(task: Classification, logits: Scores, targets: Targets) -> float:
    from scipy.optimize import minimize_scalar

    # Targets are softened by one imagined mistake, after Platt. Else a small validation set
    # without errors would drive the temperature to zero and every confidence to 100%.
    smoothing = 1 / (len(logits) + 2)

    def loss(log_temperature: float) -> float:
        mean = 0.0
        for rows in _parts(logits):
            scaled = logits[rows] / np.exp(log_temperature)
            mean += task.smoothed_loss(scaled, targets[rows], smoothing) * (
                len(scaled) / len(logits)
            )
            advance(len(scaled))
        return mean

    with row_progress("Calibrating", None) as advance:
        best = minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded")
    return float(np.exp(best.x))


def _parts(logits: Scores) -> Iterator[slice]:
    rows = max(1, _LOGITS_AT_ONCE // logits.shape[1])
    return (slice(start, start + rows) for start in range(0, len(logits), rows))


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
