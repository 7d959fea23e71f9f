"""One class for each row. Targets are int64 [rows] indexes into the labels."""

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


class SingleLabel(Classification):
    meaning, noun, one_label = "each value is one class", "class", True

    @property
    def metric_names(self) -> list[str]:
        return ["accuracy", *["f1"] * self.binary, "macro_f1", "mcc", "loss"]

    @property
    def _positive(self) -> int:
        return self.labels.index(self.positive_label or self.labels[1])

    def targets(self, values: Sequence[Any], codes: NDArray[np.int64]) -> Targets:
        return np.array([value[0] if value else 0 for value in values], np.int64)[codes]

    def value(self, target: Any) -> str:
        return self.labels[int(target)]

    def as_outputs(self, targets: Targets) -> Floats:
        return np.asarray(targets[:, None] == np.arange(self.outputs), dtype=np.float64)

    def label_counts(self, targets: Targets) -> NDArray[np.int64]:
        return np.bincount(targets, minlength=len(self.labels))

    def has_any(self, targets: Targets, labels: Sequence[int] | Targets) -> NDArray[np.bool_]:
        return np.isin(targets, labels)

    def strata(self, targets: Targets) -> NDArray[np.int64]:
        return targets

    def log_probabilities(self, logits: Scores) -> Scores:
        return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))

    def decide(
        self, logits: Scores, temperature: float = 1, thresholds: Sequence[float] | None = None
    ) -> Targets:
        return np.asarray(logits.argmax(axis=1))

    def confidence(self, probabilities: Scores, answers: Targets) -> Scores:
        return np.asarray(probabilities[np.arange(len(answers)), answers])

    def decisions(self, probabilities: Scores, targets: Targets) -> tuple[Scores, Targets]:
        return probabilities.max(axis=1), probabilities.argmax(axis=1) == targets

    def losses(self, logits: Scores, targets: Targets) -> Scores:
        """Cross-entropy in nats."""
        return np.asarray(-self.log_probabilities(logits)[np.arange(len(targets)), targets])

    def smoothed_loss(self, logits: Scores, targets: Targets, smoothing: float) -> float:
        soft = np.full(logits.shape, smoothing / (logits.shape[1] - 1))
        soft[np.arange(len(targets)), targets] = 1 - smoothing
        return float(-np.mean(soft * self.log_probabilities(logits)))

    def loss_weights(self, targets: Targets, given: Floats | None) -> Floats:
        """They average 1 over the rows, so the loss keeps its scale and stays a plain mean."""
        weights = 1 / np.maximum(self.label_counts(targets), 1) if given is None else given
        return np.asarray(weights / weights[targets].mean())

    def metrics(self, answers: Targets, targets: Targets) -> Metrics:
        from sklearn.metrics import f1_score, matthews_corrcoef

        found = {"accuracy": float(np.mean(answers == targets))}
        if self.binary:
            found["f1"] = f1_score(targets == self._positive, answers == self._positive)
        found["macro_f1"] = f1_score(targets, answers, average="macro")
        return found | {"mcc": matthews_corrcoef(targets, answers)}

    def weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        count = self._weighted_counts(answers, targets)

        def measure(weights: Floats) -> tuple[Metrics, Floats]:
            hits, predicted, actual, f1 = count(weights)
            found, rows = {"macro_f1": macro_average(f1)}, weights.sum()
            if self.binary:
                found["f1"] = np.nan_to_num(f1[self._positive])
            spread = np.sqrt((rows**2 - predicted @ predicted) * (rows**2 - actual @ actual))
            found["mcc"] = (hits.sum() * rows - predicted @ actual) / spread if spread else 0.0
            return found | {"accuracy": hits.sum() / rows}, f1

        return measure

    def error_counts(self, answers: Targets, targets: Targets) -> tuple[Targets, Targets]:
        wrong = answers != targets
        return self.label_counts(targets[wrong]), self.label_counts(answers[wrong])

    def severity(self, logits: Scores, answers: Targets, targets: Targets) -> Scores:
        return np.asarray(
            self.confidence(self.probabilities(logits), answers) * (answers != targets)
        )
