"""How far a score would move on other rows from the same source: 95% confidence intervals.

A resample is a weight for each row, so its scores are a few sums. Calling the metrics a thousand
times would give the same numbers and take minutes on a large validation set.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.data.schema import Schema

Floats = NDArray[np.float64]
Interval = tuple[float, float]
Measure = Callable[[Floats], tuple[dict[str, float], Floats]]
"""From row weights to the metrics, and each label's F1 (NaN where the label does not occur)."""

_RESAMPLES = (200, 1000)
_DRAWS = 20_000_000


def intervals(
    answers: NDArray[Any], targets: NDArray[Any], schema: Schema
) -> tuple[dict[str, Interval], list[Interval | None]]:
    """By metric, and for each label's F1. A score that no resample moves gets no interval."""
    from scipy import stats

    rows, measure = len(targets), weighted_metrics(answers, targets, schema)
    random = np.random.default_rng(0)
    samples = [
        measure(np.bincount(random.integers(rows, size=rows), minlength=rows).astype(np.float64))
        for _ in range(int(np.clip(_DRAWS // rows, *_RESAMPLES)))
    ]
    spans = _middles(np.array([list(metrics.values()) for metrics, _ in samples]))
    found = {name: span for name, span in zip(samples[0][0], spans, strict=True) if span}
    if schema.task == "single-label":
        # Wilson's interval holds for few rows and for a perfect score, where the bootstrap fails.
        hits = stats.binomtest(int(np.sum(answers == targets)), rows)
        low, high = hits.proportion_ci(method="wilson")
        found["accuracy"] = (float(low), float(high))
    return found, _middles(np.array([f1 for _, f1 in samples]))


def weighted_metrics(answers: NDArray[Any], targets: NDArray[Any], schema: Schema) -> Measure:
    """`answer_metrics` of the rows, each repeated as often as its weight says."""
    if schema.task == "regression":
        return _regression(answers, targets)
    given, true = (_by_label(values, len(schema.labels)) for values in (answers, targets))
    both = given.multiply(true)

    @np.errstate(invalid="ignore", divide="ignore")
    def measure(weights: Floats) -> tuple[dict[str, float], Floats]:
        hits, said, actual = both @ weights, given @ weights, true @ weights
        f1, present = 2 * hits / (said + actual), said + actual > 0
        found = {"macro_f1": f1[present].mean() if present.any() else 0.0}
        if schema.task == "multi-label":
            return found | {"micro_f1": 2 * hits.sum() / max(said.sum() + actual.sum(), 1)}, f1
        if len(schema.labels) == 2:
            positive = schema.labels.index(schema.positive_label or schema.labels[1])
            found["f1"] = f1[positive] if present[positive] else 0.0
        rows = weights.sum()
        spread = np.sqrt((rows**2 - said @ said) * (rows**2 - actual @ actual))
        found["mcc"] = (hits.sum() * rows - said @ actual) / spread if spread else 0.0
        return found | {"accuracy": hits.sum() / rows}, f1

    return measure


def _regression(answers: Floats, targets: Floats) -> Measure:
    errors = (answers - targets) ** 2
    places = [np.unique(values, return_inverse=True)[1] for values in (answers, targets)]

    def measure(weights: Floats) -> tuple[dict[str, float], Floats]:
        found = {"mse": weights @ errors / weights.sum(), "pearson": np.nan, "spearman": np.nan}
        ties = [np.bincount(place, weights) for place in places]
        if all(np.count_nonzero(counts) > 1 for counts in ties):
            ranks = [(np.cumsum(t) - t / 2)[place] for t, place in zip(ties, places, strict=True)]
            found["pearson"] = _correlation(answers, targets, weights)
            found["spearman"] = _correlation(ranks[0], ranks[1], weights)
        return found, np.empty(0)

    return measure


def _correlation(first: Floats, second: Floats, weights: Floats) -> float:
    first, second = (values - weights @ values / weights.sum() for values in (first, second))
    return float(weights @ (first * second) / np.sqrt((weights @ first**2) * (weights @ second**2)))


def _by_label(values: NDArray[Any], labels: int) -> Any:
    """Sparse [labels, rows] of 0 and 1."""
    from scipy import sparse

    rows, columns = np.nonzero(values) if values.ndim == 2 else (np.arange(len(values)), values)
    return sparse.csr_array((np.ones(len(rows)), (columns, rows)), shape=(labels, len(values)))


def _middles(samples: Floats) -> list[Interval | None]:
    """The middle 95% of each column of [resamples, scores]."""
    if not samples.size:
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about a score that is never defined
        lows, highs = np.nanpercentile(samples, [2.5, 97.5], axis=0).tolist()
    return [(a, b) if b - a > 1e-9 * abs(b) else None for a, b in zip(lows, highs, strict=True)]
