"""A number for each row. Targets are float64 [rows]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Value
from padless.tasks.base import (
    UNCALIBRATED,
    Answered,
    Calibration,
    Floats,
    Mask,
    Measure,
    Metrics,
    Scores,
    Targets,
    Task,
)

_STRATA, _REPORTED_POINTS = 10, 500


class Regression(Task):
    cell, loss = "number", "squared_error"
    meaning, constant_name, severity_name = "each value is a quantity", "mean", "error"
    penalty, explains = 1.0, True

    @property
    def outputs(self) -> int:
        return 1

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

    def decide(self, logits: Scores, calibration: Calibration = UNCALIBRATED) -> Targets:
        return logits[:, 0].astype(np.float64)

    def gaps(self, first: Scores, second: Scores) -> Scores:
        """The differences, in standard deviations of the first model's answers."""
        spread = max(float(first.std()), 0.01 * float(np.abs(first).mean()), 1e-6)
        return np.asarray(np.abs(first - second)[:, 0] / spread)

    def losses(self, logits: Scores, targets: Targets) -> Scores:
        return np.asarray((logits[:, 0] - targets) ** 2)

    def summed_loss(
        self, logits: Floats, wanted: Floats, label_weights: Floats | float
    ) -> tuple[float, Floats]:
        return float(((logits - wanted) ** 2).sum() / 2), logits - wanted

    def fit_sparse(self, features: Any, targets: Targets) -> tuple[Scores, Scores]:
        from sklearn.linear_model import Ridge

        ridge = Ridge().fit(features, targets)
        return ridge.coef_[:, None], np.array([ridge.intercept_])

    def _metrics(self, answers: Targets, targets: Targets) -> Metrics:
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

    def constant_answer(self, train: Targets, scored: Targets) -> tuple[Value, Metrics]:
        """The training mean and its `mse`. A constant has no correlation to report."""
        return float(train.mean()), {"mse": float(np.mean((scored - train.mean()) ** 2))}

    def details(
        self,
        found: Answered,
        calibration: Calibration,
        unseen: Answered,
        chosen_on: Answered | None,
    ) -> dict[str, Any]:
        shown = np.random.default_rng(0).permutation(len(found.targets))[:_REPORTED_POINTS]
        points = zip(found.targets[shown], found.answers[shown], strict=True)
        return {"points": [[float(f"{value:.7g}") for value in point] for point in points]}

    def severity(self, found: Answered, calibration: Calibration) -> Scores:
        return np.asarray(np.abs(found.answers - found.targets))

    def label_likelihoods(
        self, logits: Scores, targets: Targets, temperature: float, confusion_log_odds: float
    ) -> tuple[Floats, Floats]:
        from scipy.stats import norm

        errors = targets - logits[:, 0]
        spread = temperature * (float(np.median(np.abs(errors))) or 1.0)
        # A wrong value may be any at all, such as one with a misplaced decimal point.
        anywhere = np.full(len(errors), -np.log(np.ptp(targets) or 1.0))
        return norm.logpdf(errors, scale=spread), anywhere

    def suggestions(
        self, logits: Scores, targets: Targets, evidence: Floats
    ) -> tuple[Targets, Floats, Mask]:
        return self.decide(logits), evidence, evidence > 0


def _correlation(first: Floats, second: Floats, weights: Floats) -> float:
    first, second = (values - weights @ values / weights.sum() for values in (first, second))
    return float(weights @ (first * second) / np.sqrt((weights @ first**2) * (weights @ second**2)))
