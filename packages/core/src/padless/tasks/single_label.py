"""One class for each row. Targets are int64 [rows] indexes into the labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Value
from padless.tasks.base import (
    UNCALIBRATED,
    Answered,
    Calibration,
    Floats,
    Integers,
    Measure,
    Metrics,
    Scores,
    Targets,
    Task,
)
from padless.tasks.classification import Classification, macro_average
from padless.tasks.confusion import confusion, confusion_groups

_STRENGTHS, _RIVALS = np.linspace(0, 2, 401), 10
# Offsets that differ by this share of the margins' spread count as one choice.
_SMOOTHING = 0.1
# The weight of "any class" among the wrong labels that are seen for a class.
_PRIOR = 0.1


class SingleLabel(Classification):
    cell, loss = "label", "cross_entropy"
    meaning, noun = "each value is one class", "class"
    merge = np.add

    @property
    def metric_names(self) -> list[str]:
        return self._with_levels("accuracy", *["f1"] * self._binary, "macro_f1", "mcc")

    @property
    def _binary(self) -> bool:
        return len(self.labels) == 2

    @property
    def _positive(self) -> int:
        return self.labels.index(self.positive_label or self.labels[1])

    def targets(self, values: Sequence[Any], codes: NDArray[np.int64]) -> Targets:
        return np.array([value[0] if value else 0 for value in values], np.int64)[codes]

    def value(self, target: Any) -> str:
        return self.labels[int(target)]

    def as_outputs(self, targets: Targets) -> Floats:
        if targets.ndim == 2:  # probabilities already, as a teacher gives them
            return targets.astype(np.float64)
        return np.asarray(targets[:, None] == np.arange(self.outputs), dtype=np.float64)

    def label_pairs(self, targets: Targets) -> tuple[Integers, Integers]:
        return np.arange(len(targets)), targets

    def converted(self, targets: Targets, source: Task, places: Integers | None = None) -> Targets:
        return targets if places is None else places[targets]

    def strata(self, targets: Targets) -> NDArray[np.int64]:
        return targets

    def log_probabilities(self, logits: Scores) -> Scores:
        shifted = logits - logits.max(axis=1, keepdims=True)
        return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))

    def fit_decision(
        self, calibration: Calibration, logits: Scores, targets: Targets, counts: Integers | None
    ) -> Calibration:
        if counts is None:
            return calibration
        offsets = _fit_offsets(logits / calibration.temperature, targets, counts)
        return replace(calibration, offsets=tuple(offsets.tolist()) if offsets.any() else None)

    def decide(self, logits: Scores, calibration: Calibration = UNCALIBRATED) -> Targets:
        return self.with_goals(_offset(logits, calibration).argmax(axis=1), logits, calibration)

    def with_goals(self, answers: Targets, logits: Scores, calibration: Calibration) -> Targets:
        """A barred class yields to the next best. A class above its recall threshold wins."""
        if not calibration.goals:
            return answers
        excess, barred = self._goal_limits(logits, calibration)
        yields = barred[np.arange(len(answers)), answers] & ~barred.all(axis=1)
        allowed = np.where(barred, -np.inf, _offset(logits, calibration))
        answers = np.where(yields, allowed.argmax(axis=1), answers)
        return np.where(excess.max(axis=1) >= 0, excess.argmax(axis=1), answers)

    def margins(self, logits: Scores, calibration: Calibration) -> Floats:
        logs = self.log_probabilities(logits.astype(np.float64) / calibration.temperature)
        # For the likeliest class, 1 - p would round to 0.
        is_top = logs.argmax(axis=1, keepdims=True) == np.arange(self.outputs)
        others = np.where(is_top, -np.inf, logs)
        rest = np.logaddexp.reduce(others, axis=1, keepdims=True)
        return np.asarray(logs - np.where(is_top, rest, np.log1p(-np.exp(others))))

    def explained(self, logits: Scores, calibration: Calibration) -> dict[int, dict[str, str]]:
        return {int(self.decide(logits, calibration)[0]): {}}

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

    def summed_loss(
        self, logits: Floats, wanted: Floats, label_weights: Floats | float
    ) -> tuple[float, Floats]:
        """The loss and its gradient, with each row weighted by its class."""
        weighted, logs = wanted * label_weights, self.log_probabilities(logits)
        errors = weighted.sum(axis=1, keepdims=True) * np.exp(logs) - weighted
        return float(-(weighted * logs).sum()), errors

    def loss_weights(self, targets: Targets, given: Floats | None) -> Floats:
        """Class weights that average 1 over the rows, so that the loss keeps its scale."""
        weights = 1 / np.maximum(self.label_counts(targets), 1) if given is None else given
        return np.asarray(weights / weights[targets].mean())

    def _metrics(self, answers: Targets, targets: Targets) -> Metrics:
        from sklearn.metrics import f1_score, matthews_corrcoef

        found = {"accuracy": float(np.mean(answers == targets))}
        if self._binary:
            found["f1"] = f1_score(targets == self._positive, answers == self._positive)
        found["macro_f1"] = f1_score(targets, answers, average="macro")
        return found | {"mcc": matthews_corrcoef(targets, answers)}

    def _weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        count = self._weighted_counts(answers, targets)
        positive = self._positive if self._binary else 0

        def measure(weights: Floats) -> tuple[Metrics, Floats]:
            hits, predicted, actual, f1 = count(weights)
            found, rows = {"macro_f1": macro_average(f1)}, weights.sum()
            if self._binary:
                found["f1"] = f1[positive] if hits[positive] else 0.0
            spread = np.sqrt((rows**2 - predicted @ predicted) * (rows**2 - actual @ actual))
            found["mcc"] = (hits.sum() * rows - predicted @ actual) / spread if spread else 0.0
            return found | {"accuracy": hits.sum() / rows}, f1

        return measure

    def constant_answer(self, train: Targets, scored: Targets) -> tuple[Value, Metrics]:
        label, _, hits, macro_f1 = self._commonest_label(train, scored)
        metrics = {"accuracy": hits / len(scored)}
        if self._binary:
            is_positive = label == self.labels[self._positive]
            metrics["f1"] = 2 * hits / (len(scored) + hits) * is_positive
        return label, metrics | {"macro_f1": macro_f1, "mcc": 0.0}

    def details(
        self,
        found: Answered,
        calibration: Calibration,
        unseen: Answered,
        chosen_on: Answered | None,
    ) -> dict[str, Any]:
        confused = confusion(found.answers, found.targets, self.labels)
        return super().details(found, calibration, unseen, chosen_on) | {"confusion": confused}

    def report_groups(self, found: Answered) -> Integers:
        return confusion_groups(found.answers, found.targets, len(self.labels))

    def severity(self, found: Answered, calibration: Calibration) -> Scores:
        return np.asarray(self._confidences(found, calibration) * (found.answers != found.targets))

    def label_likelihoods(
        self, logits: Scores, targets: Targets, temperature: float, confusion_log_odds: float
    ) -> tuple[Floats, Floats]:
        from scipy.special import log_expit, logsumexp

        logs, own = self.log_probabilities(logits / temperature), (np.arange(len(logits)), targets)
        right, logs[own] = logs[own], -np.inf
        by_any = logsumexp(logs, axis=1) - np.log(self.outputs - 1)
        rival = logs.max(axis=1)
        lead = (np.exp(rival) - np.exp(right)).clip(min=0)
        by_confusion = rival + np.log(
            _swap_shares(logs.argmax(axis=1), targets, lead**3, self.outputs)
        )
        shares = log_expit(-confusion_log_odds), log_expit(confusion_log_odds)
        return np.asarray(right), np.logaddexp(by_any + shares[0], by_confusion + shares[1])


def _offset(logits: Scores, calibration: Calibration) -> Scores:
    if not calibration.offsets:
        return logits
    return np.asarray(logits + calibration.temperature * np.array(calibration.offsets))


def _fit_offsets(logits: Scores, targets: Targets, counts: Targets) -> Floats:
    """Each class's offset is the log of its rarity, times the strength with the best macro F1.

    A rare class has too few held-out rows for an offset that is fitted to it alone.
    """
    from scipy.ndimage import gaussian_filter1d

    rarity = np.log(counts.max() / np.maximum(counts, 1)) * (counts > 0)
    classes = np.argsort(-logits, axis=1)[:, :_RIVALS]
    scores, rows = np.take_along_axis(logits, classes, axis=1), np.arange(len(logits))
    true = np.bincount(targets, minlength=len(counts))

    def macro_f1(strength: float) -> float:
        answers = classes[rows, (scores + strength * rarity[classes]).argmax(axis=1)]
        hits = np.bincount(answers[answers == targets], minlength=len(counts))
        both = true + np.bincount(answers, minlength=len(counts))
        return float(np.mean(2 * hits[both > 0] / both[both > 0]))

    if not rarity.any():
        return np.asarray(rarity)
    width = _SMOOTHING * np.std(scores[:, 0] - scores[:, 1]) / rarity.max() / _STRENGTHS[1]
    curve = gaussian_filter1d([*map(macro_f1, _STRENGTHS)], max(width, 0.1), mode="nearest")
    return np.asarray(_STRENGTHS[curve.round(9).argmax()] * rarity)


def _swap_shares(rivals: Targets, labels: Targets, weights: Floats, classes: int) -> Floats:
    """For each row: of the others that seem mistakes for its rival, the share with its label."""
    pair = np.unique(rivals * classes + labels, return_inverse=True)[1]
    alike, every = (np.bincount(key, weights)[key] - weights for key in (pair, rivals))
    return np.asarray((alike + _PRIOR / (classes - 1)) / (every + _PRIOR))
