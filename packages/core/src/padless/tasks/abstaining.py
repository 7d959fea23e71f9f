"""Accuracy against the share of rows that get an answer, for each --min-confidence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.tasks.base import Scores

Outcomes = tuple[Scores, NDArray[np.bool_]]
"""For each row: the confidence of its answer, and whether that is right."""

_CURVE_POINTS, _STEPS, _FOLDS = 40, 10_000, 5


def coverage(scored: Outcomes, chosen_on: Outcomes | None = None) -> dict[str, Any]:
    """The curve, and the lowest thresholds for an accuracy of 95% and of 99%.

    What a threshold achieves is never measured on the rows that chose it. Without other rows to
    choose on, each fifth of these is judged by the threshold of the rest.
    """
    confidence, right = scored
    _, answered, accuracy = _curve(scored)
    shares, folds = answered / len(right), np.arange(len(right)) % _FOLDS
    shown = np.unique(shares.searchsorted(np.linspace(0.05, 1, _CURVE_POINTS)))

    def threshold_for(wanted: float) -> dict[str, float | None]:
        cuts = [
            _lowest_threshold(chosen_on or (confidence[others], right[others]), wanted)
            for others in (folds != fold for fold in range(_FOLDS))
        ]
        kept = confidence >= np.array(cuts)[folds]
        found = dict.fromkeys(("min_confidence", "answered", "achieved")) | {"accuracy": wanted}
        cut = _lowest_threshold(chosen_on or scored, wanted)
        if np.isfinite(cut) and kept.any():
            found |= {"min_confidence": cut, "answered": float(kept.mean())}
            found["achieved"] = float(right[kept].mean())
        return found

    return {
        "curve": np.column_stack([shares, accuracy])[shown].round(4).tolist(),
        "thresholds": [threshold_for(0.95), threshold_for(0.99)],
        "chosen_on": "valid" if chosen_on else "others",
    }


def _lowest_threshold(outcomes: Outcomes, wanted: float) -> float:
    """The lowest confidence that gives the wanted accuracy, or infinity if none does."""
    cuts, answered, accuracy = _curve(outcomes)
    # Fewer rows could not hold the one mistake that such an accuracy allows.
    reaching = np.flatnonzero((accuracy >= wanted) & (answered >= round(1 / (1 - wanted))))
    if not len(reaching):
        return np.inf
    return 0.0 if reaching[-1] == len(cuts) - 1 else float(cuts[reaching[-1]])


def _curve(outcomes: Outcomes) -> tuple[Scores, NDArray[np.int64], Scores]:
    """Each threshold from the highest down, the rows that reach it, and their accuracy."""
    confidence = np.floor(outcomes[0] * _STEPS) / _STEPS  # so that a printed threshold is exact
    cuts, place, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    return -cuts, counts.cumsum(), np.bincount(place, outcomes[1]).cumsum() / counts.cumsum()
