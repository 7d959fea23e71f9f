"""Any number of labels for each row. Targets are [rows, labels] of 0 and 1.

They are read into a sparse array, and made float32 only for the rows that a model is given.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.tasks.base import (
    Classification,
    CompactTargets,
    Floats,
    Measure,
    Metrics,
    Scores,
    Targets,
    dense,
    macro_average,
)


class MultiLabel(Classification):
    meaning, many_labels = "a value lists several labels", True

    @property
    def metric_names(self) -> list[str]:
        return ["micro_f1", "macro_f1", "loss"]

    def targets(self, values: Sequence[Any], codes: NDArray[np.int64]) -> CompactTargets:
        from scipy import sparse

        cells = [sorted(set(indexes or ())) for indexes in values]
        labels = np.fromiter(chain.from_iterable(cells), np.int64)
        parts = np.ones(len(labels), dtype=bool), labels, np.cumsum([0, *map(len, cells)])
        return sparse.csr_array(parts, shape=(len(values), len(self.labels)))[codes]

    def value(self, target: Any) -> list[str]:
        return [self.labels[at] for at in np.flatnonzero(dense(target))]

    def differs(self, first: CompactTargets, second: CompactTargets) -> NDArray[np.bool_]:
        return np.asarray(np.diff((_sparse(first) != _sparse(second)).indptr) > 0)

    def label_counts(self, targets: CompactTargets) -> NDArray[np.int64]:
        return np.bincount(_sparse(targets).indices, minlength=len(self.labels))

    def has_any(
        self, targets: CompactTargets, labels: Sequence[int] | Targets
    ) -> NDArray[np.bool_]:
        return np.asarray(np.diff(_sparse(targets[:, labels]).indptr) > 0)

    def strata(self, targets: CompactTargets) -> NDArray[np.int64]:
        """A row goes by its rarest label, which is the one most easily lost."""
        rarity = np.argsort(self.label_counts(targets), kind="stable").argsort()
        rows, labels = targets.nonzero()
        strata = np.full(targets.shape[0], len(self.labels))
        np.minimum.at(strata, rows, rarity[labels])
        return strata

    def log_probabilities(self, logits: Scores) -> Scores:
        return np.asarray(-np.logaddexp(0, -logits))

    def decide(
        self, logits: Scores, temperature: float = 1, thresholds: Sequence[float] | None = None
    ) -> Targets:
        return self.probabilities(logits / temperature) >= np.asarray(thresholds or 0.5)

    def confidence(self, probabilities: Scores, answers: Targets) -> Scores:
        """That of the least sure yes or no."""
        return np.asarray(np.where(answers, probabilities, 1 - probabilities).min(axis=1))

    def decisions(self, probabilities: Scores, targets: Targets) -> tuple[Scores, Targets]:
        """Each label of each row counts as one yes-or-no answer."""
        correct = (probabilities >= 0.5) == targets.astype(bool)
        return np.maximum(probabilities, 1 - probabilities).ravel(), correct.ravel()

    def losses(self, logits: Scores, targets: Targets) -> Scores:
        """Cross-entropy in nats, as a mean over the labels."""
        return np.asarray(-(self.log_probabilities(logits) - (1 - targets) * logits).mean(axis=1))

    def smoothed_loss(self, logits: Scores, targets: Targets, smoothing: float) -> float:
        return float(self.losses(logits, targets * (1 - 2 * smoothing) + smoothing).mean())

    def loss_weights(self, targets: CompactTargets, given: Floats | None) -> Floats:
        """A weight multiplies the label's positive rows."""
        counts = self.label_counts(targets).astype(np.float32)
        balanced = np.maximum(targets.shape[0] - counts, 1) / np.maximum(counts, 1)
        return np.asarray(balanced if given is None else given, dtype=np.float64)

    def metrics(self, answers: Targets, targets: Targets) -> Metrics:
        from sklearn.metrics import f1_score

        truth = targets.astype(bool)
        present = np.flatnonzero((truth | answers).any(axis=0))
        return {
            f"{kind}_f1": f1_score(_sparse(truth), _sparse(answers), average=kind, labels=present)
            if len(present)
            else 0.0
            for kind in ("micro", "macro")
        }

    def weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        count = self._weighted_counts(answers, targets)

        def measure(weights: Floats) -> tuple[Metrics, Floats]:
            hits, predicted, actual, f1 = count(weights)
            micro_f1 = 2 * hits.sum() / max(predicted.sum() + actual.sum(), 1)
            return {"macro_f1": macro_average(f1), "micro_f1": micro_f1}, f1

        return measure

    def error_counts(self, answers: Targets, targets: Targets) -> tuple[Targets, Targets]:
        return self.label_counts(answers < targets), self.label_counts(answers > targets)

    def severity(self, logits: Scores, answers: Targets, targets: Targets) -> Scores:
        gaps = np.abs(self.probabilities(logits) - targets)
        return np.asarray((gaps * (answers != targets)).max(axis=1))


def _sparse(targets: CompactTargets) -> Any:
    from scipy import sparse

    return sparse.csr_array(targets, dtype=bool)
