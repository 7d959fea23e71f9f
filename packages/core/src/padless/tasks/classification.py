"""What the two tasks with labels share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from padless.classify.head import Prediction
from padless.tasks.abstaining import Outcomes, coverage
from padless.tasks.base import (
    UNCALIBRATED,
    Answered,
    Calibration,
    CompactTargets,
    Floats,
    Integers,
    Mask,
    Measure,
    Metrics,
    Scores,
    Targets,
    Task,
    dense,
)
from padless.tasks.calibration import calibration_error, fit_temperature, parts_of, reliability
from padless.tasks.svm import fit_svms
from padless.tasks.tree import levels_of

_REPORTED_CLASSES = 300


class Classification(Task):
    explains = takes_goals = True
    merge: ClassVar[np.ufunc]
    """What makes a parent's probability of those of the labels under it."""

    @abstractmethod
    def _weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        """`weighted_metrics`, without a tree's levels."""

    @abstractmethod
    def log_probabilities(self, logits: Scores) -> Scores: ...

    @abstractmethod
    def confidence(self, probabilities: Scores, answers: Targets) -> Scores:
        """The confidence of each row's answer."""

    @abstractmethod
    def decisions(self, probabilities: Scores, targets: Targets) -> tuple[Scores, Targets]:
        """For calibration: the confidence of each decision, and whether it is right."""

    @abstractmethod
    def smoothed_loss(self, logits: Scores, targets: Targets, smoothing: float) -> float:
        """The loss, up to a factor, if each target is wrong with probability `smoothing`."""

    def expected(self, logits: Scores, calibration: Calibration = UNCALIBRATED) -> Scores:
        return np.exp(self.log_probabilities((logits / calibration.temperature).astype(np.float64)))

    def calibrate(self, logits: Scores, targets: Targets) -> Calibration:
        """Fit a temperature to the loss, and keep it if it lowers the calibration error."""
        choices = UNCALIBRATED, Calibration(fit_temperature(self.smoothed_loss, logits, targets))
        return min(choices, key=lambda c: calibration_error(self.reliability(logits, targets, c)))

    def reliability(
        self, logits: Scores, targets: Targets, calibration: Calibration
    ) -> list[dict[str, float]]:
        return reliability(
            self.decisions(self.expected(logits[rows], calibration), targets[rows])
            for rows in parts_of(logits)
        )

    def predictions(self, logits: Scores, calibration: Calibration) -> list[Prediction]:
        answers, beliefs = self.decide(logits, calibration), self.expected(logits, calibration)
        confidences = self.confidence(beliefs, answers).tolist()
        found = [
            Prediction(self.value(answer), confidence, dict(zip(self.labels, row, strict=True)))
            for answer, confidence, row in zip(answers, confidences, beliefs.tolist(), strict=True)
        ]
        if not self._levels:
            return found
        levels = []
        for level, places in self._levels:
            merged = np.zeros((level.outputs, len(logits)))
            self.merge.at(merged, places, beliefs.T)
            own = dense(level.converted(answers, self, places))
            sure = level.confidence(merged.T.clip(max=1), own).tolist()
            pairs = zip(map(level.value, own), sure, strict=True)
            levels.append([{"prediction": value, "confidence": share} for value, share in pairs])
        return [replace(one, levels=own) for one, *own in zip(found, *levels, strict=True)]

    def metrics(self, answers: Targets, targets: Targets) -> Metrics:
        levels = self._level_metrics(answers, targets)(np.ones(len(targets)))
        return super().metrics(answers, targets) | levels

    def weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        own = self._weighted_metrics(answers, targets)
        levels = self._level_metrics(answers, targets)

        def measure(weights: Floats) -> tuple[Metrics, Floats]:
            found, f1 = own(weights)
            return found | levels(weights), f1

        return measure

    def fit_sparse(self, features: Any, targets: CompactTargets) -> tuple[Scores, Scores]:
        return fit_svms(features, *self.label_pairs(targets), self.outputs)

    def per_class(self, answers: Targets, targets: Targets) -> dict[str, Metrics]:
        hits, predicted, actual, f1 = self._weighted_counts(answers, targets)(np.ones(len(targets)))
        columns = hits / predicted.clip(min=1), hits / actual.clip(min=1), np.nan_to_num(f1)
        return {
            label: {"precision": precision, "recall": recall, "f1": score, "rows": int(rows)}
            for label, rows, precision, recall, score in zip(
                self.labels, actual, *(column.tolist() for column in columns), strict=True
            )
        }

    def details(
        self,
        found: Answered,
        calibration: Calibration,
        unseen: Answered,
        chosen_on: Answered | None,
    ) -> dict[str, Any]:
        def outcomes(part: Answered) -> Outcomes:
            return self._confidences(part, calibration), ~self.differs(part.answers, part.targets)

        answers, targets = found.answers, found.targets
        hits, predicted, actual, _ = self._weighted_counts(answers, targets)(np.ones(len(targets)))
        stages = {"before": replace(calibration, temperature=1), "after": calibration}
        bins = {name: self.reliability(found.logits, targets, one) for name, one in stages.items()}
        return {
            "wrong": int(self.differs(answers, targets).sum()),
            "classes": {
                self.labels[at]: {
                    "missed": int(actual[at] - hits[at]),
                    "extra": int(predicted[at] - hits[at]),
                }
                for at in commonest(actual, _REPORTED_CLASSES)
            },
            "coverage": coverage(outcomes(unseen), outcomes(chosen_on) if chosen_on else None),
            "reliability": bins,
            "calibration_error": {name: calibration_error(one) for name, one in bins.items()},
        }

    def _confidences(self, found: Answered, calibration: Calibration) -> Scores:
        """The confidence of each answer, without all the probabilities in memory at once."""
        parts = [
            self.confidence(self.expected(found.logits[rows], calibration), found.answers[rows])
            for rows in parts_of(found.logits)
        ]
        return np.concatenate(parts)

    @cached_property
    def _levels(self) -> list[tuple["Classification", Integers]]:
        """For a tree of labels: each level as a task, and where this task's labels lie in it."""
        return [(type(self)(labels), places) for labels, places in levels_of(self.labels)]

    def _with_levels(self, main: str, *others: str) -> list[str]:
        """The names of the metrics, with the main one for each level of a tree."""
        return [
            main,
            *others,
            *(f"level_{at + 1}_{main}" for at in range(len(self._levels))),
            "loss",
        ]

    def _level_metrics(self, answers: Targets, targets: Targets) -> Callable[[Floats], Metrics]:
        """From row weights to each level's micro F1, which with one label a row is its accuracy."""
        counts = [
            level._weighted_counts(*(level.converted(x, self, places) for x in (answers, targets)))
            for level, places in self._levels
        ]
        names = [name for name in self.metric_names if name.startswith("level_")]

        def measure(weights: Floats) -> Metrics:
            sums = ([float(part.sum()) for part in count(weights)[:3]] for count in counts)
            scores = (2 * hits / max(given + true, 1) for hits, given, true in sums)
            return dict(zip(names, scores, strict=True))

        return measure

    def _goal_limits(self, logits: Scores, calibration: Calibration) -> tuple[Floats, Mask]:
        """[rows, labels]: how far a label is above its recall threshold, and if it is barred."""
        odds, limits = self.margins(logits, calibration), np.full((2, self.outputs), np.nan)
        for goal in calibration.goals:
            if goal.threshold is not None:
                limits[int(goal.metric != "recall"), self.labels.index(goal.label)] = goal.threshold
        return np.nan_to_num(odds - limits[0], nan=-np.inf), odds < limits[1]

    def _commonest_label(
        self, train: CompactTargets, scored: CompactTargets
    ) -> tuple[str, Integers, int, float]:
        """Training's commonest label, the scored rows' counts, its hits there and its macro F1."""
        best, counts = int(self.label_counts(train).argmax()), self.label_counts(scored)
        hits = int(counts[best])
        # As elsewhere, the mean is over the labels that occur as the truth or as an answer.
        occurring = int(np.count_nonzero(counts)) + (hits == 0)
        return self.labels[best], counts, hits, 2 * hits / (scored.shape[0] + hits) / occurring

    def _weighted_counts(
        self, answers: Targets, targets: Targets
    ) -> Callable[[Floats], tuple[Floats, Floats, Floats, Floats]]:
        """From row weights to each label's hits, answers, true rows and F1."""
        from scipy import sparse

        def by_label(values: Targets) -> Any:
            rows, labels = self.label_pairs(values)
            shape = (len(self.labels), values.shape[0])
            return sparse.csr_array((np.ones(len(rows)), (labels, rows)), shape=shape)

        given, true = by_label(answers), by_label(targets)
        # One product, as a bootstrap makes thousands.
        stacked = sparse.vstack([given.multiply(true), given, true], format="csr")

        def count(weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            hits, predicted, actual = (stacked @ weights).reshape(3, -1)
            either = predicted + actual
            return hits, predicted, actual, 2 * hits / np.where(either, either, np.nan)

        return count


def commonest(counts: Floats | Integers, most: int) -> list[int]:
    """The indexes of the `most` highest counts, in ascending order."""
    return sorted(np.argsort(-counts, kind="stable")[:most].tolist())


def macro_average(f1: Floats) -> float:
    """The mean F1 over the labels that occur as the truth or as an answer."""
    present = f1[~np.isnan(f1)]
    return float(present.sum()) / len(present) if len(present) else 0.0
