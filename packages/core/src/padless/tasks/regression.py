"""A number for each row. Targets are float64 [rows]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.tasks.base import Floats, Measure, Metrics, Scores, Targets, Task

_STRATA = 10


class Regression(Task):
    meaning, baseline = "each value is a quantity", "mean"

    @property
    def metric_names(self) -> list[str]:
        return ["mse", "pearson", "spearman", "loss"]

    def targets(self, values: Sequence[Any], codes: NDArray[np.int64]) -> Targets:
        return np.array([value or 0 for value in values], dtype=np.float64)[codes]

    def value(self, target: Any) -> float:
        return float(target)

    def strata(self, targets: Targets) -> NDArray[np.int64]:
        bins = max(1, min(_STRATA, len(targets) // 10))
        return np.digitize(targets, np.quantile(targets, np.arange(1, bins) / bins))

    def decide(
        self, logits: Scores, temperature: float = 1, thresholds: Sequence[float] | None = None
    ) -> Targets:
        return logits[:, 0].astype(np.float64)

    def losses(self, logits: Scores, targets: Targets) -> Scores:
        return np.asarray((logits[:, 0] - targets) ** 2)

    def metrics(self, answers: Targets, targets: Targets) -> Metrics:
        from scipy import stats

        several = len(targets) > 1
        return {
            "mse": float(np.mean((answers - targets) ** 2)),
            "pearson": stats.pearsonr(answers, targets)[0] if several else np.nan,
            "spearman": stats.spearmanr(answers, targets)[0] if several else np.nan,
        }

    def weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        errors = (answers - targets) ** 2
        places = [np.unique(values, return_inverse=True)[1] for values in (answers, targets)]

        def measure(weights: Floats) -> tuple[Metrics, Floats]:
            found = {"mse": weights @ errors / weights.sum(), "pearson": np.nan, "spearman": np.nan}
            ties = [np.bincount(place, weights) for place in places]
            if all(np.count_nonzero(counts) > 1 for counts in ties):
                ranks = [(np.cumsum(t) - t / 2)[at] for t, at in zip(ties, places, strict=True)]
                found["pearson"] = _correlation(answers, targets, weights)
                found["spearman"] = _correlation(ranks[0], ranks[1], weights)
            return found, np.empty(0)

        return measure

    def severity(self, logits: Scores, answers: Targets, targets: Targets) -> Scores:
        return np.asarray(np.abs(answers - targets))


def _correlation(first: Floats, second: Floats, weights: Floats) -> float:
    first, second = (values - weights @ values / weights.sum() for values in (first, second))
    return float(weights @ (first * second) / np.sqrt((weights @ first**2) * (weights @ second**2)))
