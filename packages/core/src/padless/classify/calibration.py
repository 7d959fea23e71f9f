"""Fit a temperature on validation data, so that a confidence is the share of right answers.

The logits are read a part at a time: with thousands of classes, each copy would take gigabytes.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from padless.classify.head import Head, Scores
from padless.tasks.base import Classification, Targets
from padless.training.progress import row_progress

_BINS = 10
_LOGITS_AT_ONCE = 2**20
_TEMPERATURES = (0.05, 20.0)


def calibrate(head: Head, logits: Scores, targets: Targets) -> Head:
    """The temperature is fitted to the loss, and kept only if it lowers the calibration error."""
    task = head.schema.task_type
    if not isinstance(task, Classification):
        return head
    head = replace(head, temperature=1.0)
    tempered = replace(head, temperature=_fit_temperature(task, logits, targets))
    if calibration_error(tempered, logits, targets) < calibration_error(head, logits, targets):
        head = tempered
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


def confidences(head: Head, logits: Scores, answers: Targets) -> Scores:
    """The confidence of each row's answer."""
    task = head.schema.task_type
    assert isinstance(task, Classification)
    return np.concatenate(
        [task.confidence(head.probabilities(logits[at]), answers[at]) for at in _parts(logits)]
    )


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
