"""What every task defines, and what the two tasks with labels share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Scores = NDArray[np.floating[Any]]
"""[rows, outputs]"""
Targets = NDArray[Any]
"""A value for each row, in the task's own shape. A model's answers have that shape too."""
CompactTargets = Any
"""`Targets`, or for multi-label the same as a SciPy CSR array of booleans."""
Value = str | list[str] | float
"""One row's target as a user writes it: a label, a list of labels or a number."""
Metrics = dict[str, float]
Measure = Callable[[Floats], tuple[Metrics, Floats]]
"""From row weights to the metrics, and each label's F1 (NaN where the label does not occur)."""


@dataclass(frozen=True)
class Task(ABC):
    labels: tuple[str, ...] = ()
    positive_label: str | None = None

    meaning: ClassVar[str]
    """What a label cell holds, to finish "Give --task NAME if ..."."""
    noun: ClassVar[str] = "label"
    baseline: ClassVar[str] = "commonest label"
    """The best constant answer."""
    has_labels: ClassVar[bool] = False
    one_label: ClassVar[bool] = False
    """Whether a row has exactly one label."""
    many_labels: ClassVar[bool] = False
    """Whether a row has any number of labels."""

    @property
    def outputs(self) -> int:
        """How many numbers the model gives for a row."""
        return len(self.labels) if self.has_labels else 1

    @property
    def binary(self) -> bool:
        """Whether one of two classes is the positive one."""
        return self.one_label and len(self.labels) == 2

    @property
    @abstractmethod
    def metric_names(self) -> list[str]:
        """The first picks the best model, unless the package or the user says otherwise."""

    @abstractmethod
    def targets(self, values: Sequence[Any], codes: NDArray[np.int64]) -> CompactTargets:
        """Row `i` has `values[codes[i]]`: label indexes, or a number. Unused ones may be None."""

    @abstractmethod
    def value(self, target: Any) -> Value:
        """One row of targets or answers, in the user's terms."""

    def as_outputs(self, targets: Targets) -> Floats:
        """[rows, outputs]: what a perfect model would give, as probabilities or numbers."""
        return targets.reshape(len(targets), -1).astype(np.float64)

    def differs(self, first: CompactTargets, second: CompactTargets) -> NDArray[np.bool_]:
        """For each row."""
        return np.asarray(first != second)

    def label_counts(self, targets: CompactTargets) -> NDArray[np.int64]:
        """The rows of each label."""
        return np.empty(0, dtype=np.int64)

    def has_any(
        self, targets: CompactTargets, labels: Sequence[int] | Targets
    ) -> NDArray[np.bool_]:
        """For each row, whether it has one of the labels with these indexes."""
        return np.zeros(len(targets), dtype=bool)

    @abstractmethod
    def strata(self, targets: CompactTargets) -> NDArray[np.int64]:
        """For each row, the group that a split should keep in proportion."""

    @abstractmethod
    def decide(
        self, logits: Scores, temperature: float = 1, thresholds: Sequence[float] | None = None
    ) -> Targets:
        """The answers."""

    @abstractmethod
    def losses(self, logits: Scores, targets: Targets) -> Scores:
        """For each row."""

    @abstractmethod
    def metrics(self, answers: Targets, targets: Targets) -> Metrics:
        """All but the loss, from scikit-learn and SciPy."""

    @abstractmethod
    def weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        """`metrics` of the rows, each repeated as often as its weight says.

        That is a few sums. A bootstrap through `metrics` would take minutes on many rows.
        """

    @abstractmethod
    def severity(self, logits: Scores, answers: Targets, targets: Targets) -> Scores:
        """How bad each row's mistake is, from calibrated logits; 0 where there is none."""


class Classification(Task):
    has_labels = True

    def probabilities(self, logits: Scores) -> Scores:
        return np.exp(self.log_probabilities(logits.astype(np.float64)))

    @abstractmethod
    def log_probabilities(self, logits: Scores) -> Scores: ...

    @abstractmethod
    def confidence(self, probabilities: Scores, answers: Targets) -> Scores:
        """For each row."""

    @abstractmethod
    def decisions(self, probabilities: Scores, targets: Targets) -> tuple[Scores, Targets]:
        """For calibration: the confidence of each decision, and whether it is right."""

    @abstractmethod
    def smoothed_loss(self, logits: Scores, targets: Targets, smoothing: float) -> float:
        """Up to a factor, the loss if each target were wrong with this probability."""

    @abstractmethod
    def error_counts(self, answers: Targets, targets: Targets) -> tuple[Targets, Targets]:
        """For each label: its rows that were missed, and other rows that were given it."""

    @abstractmethod
    def loss_weights(self, targets: CompactTargets, given: Floats | None) -> Floats:
        """A weight for each label: from the user's, or balanced."""

    def _weighted_counts(
        self, answers: Targets, targets: Targets
    ) -> Callable[[Floats], tuple[Floats, Floats, Floats, Floats]]:
        """From row weights to each label's hits, answers, true rows and F1."""
        from scipy import sparse

        def by_label(values: Targets) -> Any:
            rows, labels = np.nonzero(values) if values.ndim == 2 else (range(len(values)), values)
            shape = (len(self.labels), len(values))
            return sparse.csr_array((np.ones(len(rows)), (labels, rows)), shape=shape)

        given, true = by_label(answers), by_label(targets)
        both = given.multiply(true)

        @np.errstate(invalid="ignore", divide="ignore")
        def count(weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            hits, predicted, actual = both @ weights, given @ weights, true @ weights
            return hits, predicted, actual, 2 * hits / (predicted + actual)

        return count


def dense(targets: CompactTargets) -> Targets:
    return targets if isinstance(targets, np.ndarray) else targets.toarray().astype(np.float32)


def macro_average(f1: Floats) -> float:
    """Over the labels that occur as the truth or as an answer."""
    present = f1[~np.isnan(f1)]
    return float(present.mean()) if len(present) else 0.0
