"""Any number of labels for each row. Targets are float32 [rows, labels] of 0 and 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.tasks.base import (
    Classification,
    Floats,
    Measure,
    Metrics,
    Scores,
    Targets,
    macro_average,
)


class MultiLabel(Classification):
    meaning, many_labels = "a value lists several labels", True

    @property
    def metric_names(self) -> list[str]:
        return ["micro_f1", "macro_f1", "loss"]

    def targets(self, values: Sequence[Any], codes: NDArray[np.int64]) -> Targets:
        table = np.zeros((len(values), len(self.labels)), dtype=bool)
        for code, indexes in enumerate(values):
            table[code, indexes or []] = True
        return table[codes].astype(np.float32)

    def value(self, target: Any) -> list[str]:
        return [self.labels[at] for at in np.flatnonzero(target)]

    def differs(self, first: Targets, second: Targets) -> NDArray[np.bool_]:
        return np.asarray((first != second).any(axis=1))

    def label_counts(self, targets: Targets) -> NDArray[np.int64]:
        return np.asarray(np.count_nonzero(targets, axis=0), dtype=np.int64)

    def has_any(self, targets: Targets, labels: Sequence[int] | Targets) -> NDArray[np.bool_]:
        return np.asarray(targets[:, labels].any(axis=1))

    def strata(self, targets: Targets) -> NDArray[np.int64]:
        """A row goes by its rarest label, which is the one most easily lost."""
        present = (targets > 0)[:, np.argsort(targets.sum(axis=0), kind="stable")]
        return np.asarray(np.where(present.any(axis=1), present.argmax(axis=1), targets.shape[1]))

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

    def loss_weights(self, targets: Targets, given: Floats | None) -> Floats:
        """A weight multiplies the label's positive rows."""
        counts = targets.sum(axis=0)
        balanced = np.maximum(len(targets) - counts, 1) / np.maximum(counts, 1)
        return np.asarray(balanced if given is None else given, dtype=np.float64)

    def metrics(self, answers: Targets, targets: Targets) -> Metrics:
        from sklearn.metrics import f1_score

        truth = targets.astype(bool)
        present = np.flatnonzero((truth | answers).any(axis=0))
        return {
            f"{kind}_f1": f1_score(truth, answers, average=kind, labels=present)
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
