"""Fit a temperature, and measure whether a confidence is the share of right answers.

The logits are read a part at a time: with thousands of classes, each copy would take gigabytes.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from padless.notices import waiting
from padless.tasks.base import Scores, Targets

_BINS = 10
_LOGITS_AT_ONCE = 2**20
_TEMPERATURES = (0.05, 20.0)


def fit_temperature(
    smoothed_loss: Callable[[Scores, Targets, float], float], logits: Scores, targets: Targets
) -> float:
    from scipy.optimize import minimize_scalar

    # Targets are softened by one imagined mistake, after Platt. Else a small validation set
    # without errors would drive the temperature to zero and every confidence to 100%.
    smoothing = 1 / (len(logits) + 2)

    def loss(log_temperature: float) -> float:
        mean = 0.0
        for rows in parts_of(logits):
            scaled = logits[rows] / np.exp(log_temperature)
            mean += smoothed_loss(scaled, targets[rows], smoothing) * (len(scaled) / len(logits))
            advance(len(scaled))
        return mean

    with waiting("Calibrating") as advance:
        best = minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded")
    return float(np.exp(best.x))


def reliability(decisions: Iterable[tuple[Scores, Targets]]) -> list[dict[str, float]]:
    """For each tenth of the confidence scale in use: the mean confidence and the share right."""
    counts, confidences, hits = np.zeros((3, _BINS))
    for confidence, correct in decisions:
        bins = np.clip((confidence * _BINS).astype(int), 0, _BINS - 1)
        counts += np.bincount(bins, minlength=_BINS)
        confidences += np.bincount(bins, confidence, _BINS)
        hits += np.bincount(bins, correct, _BINS)
    return [
        {"confidence": float(total / count), "accuracy": float(right / count), "rows": int(count)}
        for count, total, right in zip(counts, confidences, hits, strict=True)
        if count
    ]


def calibration_error(bins: list[dict[str, float]]) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy."""
    gaps = [abs(row["confidence"] - row["accuracy"]) for row in bins]
    return float(np.average(gaps, weights=[row["rows"] for row in bins]))


def parts_of(logits: Scores) -> Iterator[slice]:
    rows = max(1, _LOGITS_AT_ONCE // logits.shape[1])
    return (slice(start, start + rows) for start in range(0, len(logits), rows))
