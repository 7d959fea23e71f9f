"""What every task defines. Other code calls these methods, and never asks which task it has."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from padless.classify.head import Prediction, Value
from padless.classify.metrics import Metrics
from padless.classify.scoring import Scores
from padless.errors import UserError
from padless.tasks.values import (
    UNCALIBRATED,
    Answered,
    Calibration,
    CompactTargets,
    Floats,
    Goal,
    Integers,
    Mask,
    Measure,
    Targets,
    dense,
)

__all__ = [
    "UNCALIBRATED",
    "Answered",
    "Calibration",
    "Cell",
    "CompactTargets",
    "Floats",
    "Goal",
    "Integers",
    "Loss",
    "Mask",
    "Measure",
    "Metrics",
    "Scores",
    "Targets",
    "Task",
    "dense",
]

Loss = Literal["cross_entropy", "binary_cross_entropy", "squared_error", "tag_cross_entropy"]
Cell = Literal["label", "labels", "number", "spans"]

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Task(ABC):
    labels: tuple[str, ...] = ()
    positive_label: str | None = None

    cell: ClassVar[Cell]
    """What the reader finds in a row's label cell."""
    loss: ClassVar[Loss]
    """The loss that a framework has to supply."""
    meaning: ClassVar[str]
    """Finishes the sentence "Give --task NAME if ..."."""
    noun: ClassVar[str] = "label"
    constant_name: ClassVar[str] = "commonest label"
    """The best constant answer, in words."""
    severity_name: ClassVar[str] = "confidence"
    """What `severity` measures."""
    report_notes: ClassVar[dict[str, str]] = {}
    """By section of the report, a sentence that only this task needs."""
    penalty: ClassVar[float] = 0.1
    """On a linear head's weights, for vectors of unit length: scikit-learn's 1 / C, or alpha."""

    tags_words: ClassVar[bool] = False
    """Whether a model answers for each word, and not for a text as a whole."""
    baseline_name: ClassVar[str] = "TF-IDF"
    """The model that a network has to beat, in `padless.fitting.baseline`."""
    explains: ClassVar[bool] = False
    """Whether it defines `explained` and `margins`, as --explain needs."""
    takes_goals: ClassVar[bool] = False
    """Whether it defines `with_goals`, as --recall and --precision-at need."""

    def require_one_answer(self, what: str, cure: str = "Leave it out.") -> None:
        """Refuse `what`, unless the task gives a whole text one answer."""
        if self.tags_words:
            raise UserError(f"{what} is for labels of whole texts, and not for entities. {cure}")

    # Targets

    @property
    def outputs(self) -> int:
        """How many numbers the model gives for a row."""
        return len(self.labels)

    @abstractmethod
    def targets(self, values: Sequence[Any], codes: Integers) -> CompactTargets:
        """Build targets in which row `i` has `values[codes[i]]`: label indexes, or a number."""

    @abstractmethod
    def value(self, target: Any) -> Value:
        """One row of targets or answers, in the user's terms."""

    def as_outputs(self, targets: Targets) -> Floats:
        """[rows, outputs]: what a perfect model would give, as probabilities or numbers."""
        return targets.reshape(len(targets), -1).astype(np.float64)

    def differs(self, first: CompactTargets, second: CompactTargets) -> Mask:
        """For each row, whether the two targets differ."""
        return np.asarray(first != second)

    def label_pairs(self, targets: CompactTargets) -> tuple[Integers, Integers]:
        """Every label that a row has, as the rows' indexes and the labels' indexes."""
        return np.empty(0, np.int64), np.empty(0, np.int64)

    def label_counts(self, targets: CompactTargets) -> Integers:
        """The number of rows that have each label."""
        return np.bincount(self.label_pairs(targets)[1], minlength=len(self.labels))

    def has_any(self, targets: CompactTargets, labels: Sequence[int] | Targets) -> Mask:
        """For each row, whether it has one of the labels with these indexes."""
        rows, own = self.label_pairs(targets)
        return np.bincount(rows[np.isin(own, labels)], minlength=targets.shape[0]) > 0

    def includes(self, other: "Task") -> bool:
        """Whether the other task's targets can be converted to this one's."""
        return type(other) is type(self)

    def converted(
        self, targets: CompactTargets, source: "Task", places: Integers | None = None
    ) -> CompactTargets:
        """The targets of `source`, whose label `i` is this task's label `places[i]`, or `i`."""
        return targets

    @abstractmethod
    def strata(self, targets: CompactTargets) -> Integers:
        """For each row, the group that a split should keep in proportion."""

    # Training

    @abstractmethod
    def losses(self, logits: Scores, targets: Targets) -> Scores:
        """The loss of each row."""

    def loss_weights(self, targets: CompactTargets, given: Floats | None) -> Floats:
        """A weight for each label: from the user's, or balanced."""
        raise UserError("--class-weights needs classes, and this task has none. Leave it out.")

    @abstractmethod
    def summed_loss(
        self, logits: Floats, wanted: Floats, label_weights: Floats | float
    ) -> tuple[float, Floats]:
        """The loss over all rows, and its gradient by the logits. `wanted` is as `as_outputs`."""

    @abstractmethod
    def fit_sparse(self, features: Any, targets: CompactTargets) -> tuple[Scores, Scores]:
        """The weights, [features, outputs], and the bias of the TF-IDF baseline."""

    def starting_bias(self, logits: Scores, wanted: Scores) -> Floats:
        """The bias for a head that gives texts these `logits`, from few labelled rows or none."""
        return np.zeros(self.outputs)

    # Answers

    def calibrate(self, logits: Scores, targets: Targets) -> Calibration:
        """Fit what makes a confidence the share of right answers."""
        return UNCALIBRATED

    def with_rules(self, calibration: Calibration, train: CompactTargets) -> Calibration:
        """Add the rules that every training row obeys, so that every answer does too."""
        return calibration

    def fit_decision(
        self, calibration: Calibration, logits: Scores, targets: Targets, counts: Integers | None
    ) -> Calibration:
        """Fit thresholds or offsets. `counts` are `label_counts`, given if macro F1 is the aim."""
        return calibration

    @abstractmethod
    def decide(self, logits: Scores, calibration: Calibration = UNCALIBRATED) -> Targets:
        """Each row's answer."""

    def with_goals(self, answers: Targets, logits: Scores, calibration: Calibration) -> Targets:
        """Change the answers that were decided without the goals. `decide` includes this."""
        return answers

    def margins(self, logits: Scores, calibration: Calibration) -> Floats:
        """[rows, outputs]: each label's log odds, which do not level off near 1; or the number."""
        return logits.astype(np.float64)

    def explained(self, logits: Scores, calibration: Calibration) -> dict[int, dict[str, str]]:
        """For a single row: the outputs behind its answer, each with keys for its evidence."""
        return {0: {}}

    def expected(self, logits: Scores, calibration: Calibration = UNCALIBRATED) -> Scores:
        """The model's belief, in the form of `as_outputs`: probabilities, or the number."""
        return logits

    def likeliest(self, probabilities: Scores) -> Targets:
        """Each row's answer from what `expected` gives."""
        return self.decide(probabilities)

    def uncertainty(self, probabilities: Scores) -> Scores:
        """For each row: 0 if its answer is certain, and 1 if another is as likely."""
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        return np.asarray(2 * second**2 / (first**2 + second**2))

    def predictions(self, logits: Scores, calibration: Calibration) -> list[Prediction]:
        return [Prediction(self.value(answer)) for answer in self.decide(logits, calibration)]

    def with_text(self, found: Prediction, text: str) -> Prediction:
        """Complete a prediction with what it quotes from its text."""
        return found

    def gaps(self, first: Scores, second: Scores) -> Scores:
        """For each row, how far two models' `expected` values lie apart, with 1 for very far."""
        return np.asarray(np.abs(first - second).max(axis=1))

    # Scores

    @property
    @abstractmethod
    def metric_names(self) -> list[str]:
        """The metrics. The first is the main one, unless imbalance or the user changes it."""

    def metrics(self, answers: Targets, targets: Targets) -> Metrics:
        """Every metric but the loss."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about constant answers, which have no correlation
            return {name: float(value) for name, value in self._metrics(answers, targets).items()}

    def all_metrics(self, found: Answered) -> Metrics:
        """Every metric, and `loss`: the plain mean, without class weights or temperature."""
        if not np.isfinite(found.logits).all():
            return {"loss": float("nan")}
        parts = max(1, found.logits.size // _CELLS_AT_ONCE)
        pieces = zip(
            *(np.array_split(x, parts) for x in (found.logits, found.targets)), strict=True
        )
        losses = [self.losses(logits.astype(np.float64), targets) for logits, targets in pieces]
        loss = float(np.concatenate(losses).mean())
        return {"loss": loss} | self.metrics(found.answers, found.targets)

    @abstractmethod
    def _metrics(self, answers: Targets, targets: Targets) -> Metrics:
        """Compute the metrics with scikit-learn and SciPy."""

    @abstractmethod
    def weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        """`metrics` of the rows, each repeated as often as its weight says.

        That is a few sums. A bootstrap through `metrics` would take minutes on many rows.
        """

    def per_class(self, answers: Targets, targets: Targets) -> dict[str, Metrics]:
        """Precision, recall, F1 and the number of rows, by label."""
        return {}

    @abstractmethod
    def constant_answer(
        self, train: CompactTargets, scored: CompactTargets
    ) -> tuple[Value, Metrics]:
        """The best constant answer for the training rows, and its metrics on the scored ones."""

    # Mistakes

    @abstractmethod
    def details(
        self,
        found: Answered,
        calibration: Calibration,
        unseen: Answered,
        chosen_on: Answered | None,
    ) -> dict[str, Any]:
        """What the report shows beyond the metrics.

        Thresholds to abstain are measured on `unseen`, and chosen on `chosen_on` if that is given.
        """

    def report_groups(self, found: Answered) -> Integers | None:
        """A number for each row, where the report opens the rows of each number together."""
        return None

    def learned_strings(self, texts: Sequence[str], targets: Targets) -> Iterable[str]:
        """The parts of these texts that a model could answer by heart in any other text."""
        return ()

    def novel_scores(
        self, texts: Sequence[str], found: Answered, is_known: Callable[[str], bool]
    ) -> Metrics | None:
        """The scores without the parts that are among the training rows' `learned_strings`."""
        return None

    def quoted_mistakes(
        self, texts: Sequence[str], found: Answered, calibration: Calibration
    ) -> list[tuple[int, dict[str, Any]]] | None:
        """Mistakes within texts, each with its row. None if a mistake is a whole row."""
        return None

    @abstractmethod
    def severity(self, found: Answered, calibration: Calibration) -> Scores:
        """How bad each row's mistake is; 0 where there is none."""

    @abstractmethod
    def label_likelihoods(
        self, logits: Scores, targets: Targets, temperature: float, confusion_log_odds: float
    ) -> tuple[Floats, Floats]:
        """Each label's log-likelihood if it is right, and if it was replaced by a wrong one.

        `confusion_log_odds` says how often a wrong label is one that is confused with the true one.
        """

    def suggestions(
        self, logits: Scores, targets: Targets, evidence: Floats
    ) -> tuple[Targets, Floats, Mask]:
        """From each label's log odds of being wrong: new labels, a score a row, suspects."""
        return self.decide(logits), evidence, self.differs(self.decide(logits), targets)
