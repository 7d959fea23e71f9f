"""Any number of labels for each row. Targets are [rows, labels] of 0 and 1.

They are read into a sparse array, and made float32 only for the rows that a model is given.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Value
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
from padless.tasks.classification import Classification, macro_average
from padless.tasks.tree import ancestor_pairs

# A threshold fitted to fewer positive rows than this would follow their noise.
_FEWEST_POSITIVES, _SHARED_CELLS = 5, 1_000_000
_USUAL_LABELS = 1.3


class MultiLabel(Classification):
    cell, loss = "labels", "binary_cross_entropy"
    meaning = "a value lists several labels"
    merge = np.maximum
    report_notes: ClassVar[dict[str, str]] = {
        "calibration": "Each label of each row counts as one yes-or-no answer.",
        "abstaining": "A row is right only if all its labels are.",
    }

    @property
    def metric_names(self) -> list[str]:
        return self._with_levels("micro_f1", "macro_f1")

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

    def label_pairs(self, targets: CompactTargets) -> tuple[Integers, Integers]:
        rows, labels = targets.nonzero()
        return rows.astype(np.int64), labels.astype(np.int64)

    def includes(self, other: Task) -> bool:
        return isinstance(other, Classification)

    def converted(
        self, targets: CompactTargets, source: Task, places: Integers | None = None
    ) -> CompactTargets:
        """Convert another task's targets, leaving out labels that this task lacks."""
        from scipy import sparse

        rows, labels = source.label_pairs(targets)
        labels = labels if places is None else places[labels]
        kept = labels < self.outputs
        cells = np.ones(kept.sum(), dtype=bool), (rows[kept], labels[kept])
        return sparse.csr_array(cells, shape=(targets.shape[0], self.outputs))

    def strata(self, targets: CompactTargets) -> NDArray[np.int64]:
        """Group each row by its rarest label, which a split loses most easily."""
        rarity = np.argsort(self.label_counts(targets), kind="stable").argsort()
        rows, labels = targets.nonzero()
        strata = np.full(targets.shape[0], len(self.labels))
        np.minimum.at(strata, rows, rarity[labels])
        return strata

    def log_probabilities(self, logits: Scores) -> Scores:
        return np.asarray(-np.logaddexp(0, -logits))

    def with_rules(self, calibration: Calibration, train: CompactTargets) -> Calibration:
        rows, pairs = _sparse(train), ancestor_pairs(self.labels)
        never_empty = rows.shape[0] > 0 and bool(rows.sum(axis=1).all())
        children, parents = (rows[:, [pair[side] for pair in pairs]] for side in (0, 1))
        with_parents = bool(pairs) and not (children > parents).nnz
        return replace(calibration, never_empty=never_empty, with_parents=with_parents)

    def fit_decision(
        self, calibration: Calibration, logits: Scores, targets: Targets, counts: Integers | None
    ) -> Calibration:
        columns = (self.expected(logits[:, at], calibration) for at in range(self.outputs))
        rows = slice(None, None, -(-logits.size // _SHARED_CELLS))
        cells = self.expected(logits[rows], calibration).ravel(), targets[rows].ravel()
        fit = partial(_fit_threshold, floor=_fit_threshold(*cells) / 2)
        return replace(calibration, thresholds=tuple(map(fit, columns, targets.T)))

    def decide(self, logits: Scores, calibration: Calibration = UNCALIBRATED) -> Targets:
        answers = self.expected(logits, calibration) >= np.asarray(calibration.thresholds or 0.5)
        return self.with_goals(self._completed(answers, logits, calibration), logits, calibration)

    def with_goals(self, answers: Targets, logits: Scores, calibration: Calibration) -> Targets:
        if not calibration.goals:
            return answers
        excess, barred = self._goal_limits(logits, calibration)
        for child, parent in ancestor_pairs(self.labels) if calibration.with_parents else ():
            barred[:, child] |= barred[:, parent]
        answers = answers & ~barred | (excess >= 0)
        return self._completed(answers, np.where(barred, -np.inf, logits), calibration)

    def _completed(self, answers: Targets, logits: Scores, calibration: Calibration) -> Targets:
        """Obey the training rows' rules: give an empty answer the likeliest label, and parents."""
        if calibration.never_empty:
            empty = np.flatnonzero(~answers.any(axis=1))
            answers[empty, logits[empty].argmax(axis=1)] = True
        for child, parent in ancestor_pairs(self.labels) if calibration.with_parents else ():
            answers[:, parent] |= answers[:, child]
        return answers

    def margins(self, logits: Scores, calibration: Calibration) -> Floats:
        return logits.astype(np.float64) / calibration.temperature

    def explained(self, logits: Scores, calibration: Calibration) -> dict[int, dict[str, str]]:
        """The answer's labels or, if it has none, the label that came nearest."""
        given = np.flatnonzero(self.decide(logits, calibration)).tolist() or [int(logits.argmax())]
        return {at: {"label": self.labels[at]} for at in given}

    def starting_bias(self, logits: Scores, wanted: Scores) -> Floats:
        """Let each label apply to as many texts as its rows suggest, or else to an even share."""
        even = min(_USUAL_LABELS / self.outputs, 0.5)
        shares = (wanted.sum(axis=0) + 2) / (len(wanted) + 2 / even)
        cuts = map(np.quantile, logits.T, 1 - shares)
        return -np.fromiter(cuts, np.float64, self.outputs)

    def likeliest(self, probabilities: Scores) -> Targets:
        return probabilities >= 0.5

    def uncertainty(self, probabilities: Scores) -> Scores:
        return np.asarray(1 - np.abs(2 * probabilities - 1).min(axis=1))

    def confidence(self, probabilities: Scores, answers: Targets) -> Scores:
        """The confidence of each row's least sure yes or no."""
        return np.asarray(np.where(answers, probabilities, 1 - probabilities).min(axis=1))

    def decisions(self, probabilities: Scores, targets: Targets) -> tuple[Scores, Targets]:
        """Count each label of each row as one yes-or-no answer."""
        correct = (probabilities >= 0.5) == targets.astype(bool)
        return np.maximum(probabilities, 1 - probabilities).ravel(), correct.ravel()

    def losses(self, logits: Scores, targets: Targets) -> Scores:
        """Cross-entropy in nats, as a mean over the labels."""
        return np.asarray(-(self.log_probabilities(logits) - (1 - targets) * logits).mean(axis=1))

    def smoothed_loss(self, logits: Scores, targets: Targets, smoothing: float) -> float:
        return float(self.losses(logits, targets * (1 - 2 * smoothing) + smoothing).mean())

    def summed_loss(
        self, logits: Floats, wanted: Floats, label_weights: Floats | float
    ) -> tuple[float, Floats]:
        weighted, logs = wanted * label_weights, self.log_probabilities(logits)
        loss = -(weighted * logs).sum() - ((1 - wanted) * (logs - logits)).sum()
        return float(loss), (weighted + 1 - wanted) * np.exp(logs) - weighted

    def loss_weights(self, targets: CompactTargets, given: Floats | None) -> Floats:
        """A weight for each label, which multiplies its positive rows."""
        counts = self.label_counts(targets).astype(np.float32)
        balanced = np.maximum(targets.shape[0] - counts, 1) / np.maximum(counts, 1)
        return np.asarray(balanced if given is None else given, dtype=np.float64)

    def _metrics(self, answers: Targets, targets: Targets) -> Metrics:
        from sklearn.metrics import f1_score

        truth = targets.astype(bool)
        present = np.flatnonzero((truth | answers).any(axis=0))
        return {
            f"{kind}_f1": f1_score(_sparse(truth), _sparse(answers), average=kind, labels=present)
            if len(present)
            else 0.0
            for kind in ("micro", "macro")
        }

    def _weighted_metrics(self, answers: Targets, targets: Targets) -> Measure:
        count = self._weighted_counts(answers, targets)

        def measure(weights: Floats) -> tuple[Metrics, Floats]:
            hits, predicted, actual, f1 = count(weights)
            micro_f1 = 2 * hits.sum() / max(predicted.sum() + actual.sum(), 1)
            return {"macro_f1": macro_average(f1), "micro_f1": micro_f1}, f1

        return measure

    def constant_answer(
        self, train: CompactTargets, scored: CompactTargets
    ) -> tuple[Value, Metrics]:
        label, counts, hits, macro_f1 = self._commonest_label(train, scored)
        micro_f1 = 2 * hits / (scored.shape[0] + int(counts.sum()))
        return [label], {"micro_f1": micro_f1, "macro_f1": macro_f1}

    def severity(self, found: Answered, calibration: Calibration) -> Scores:
        gaps = np.abs(self.expected(found.logits, calibration) - found.targets)
        return np.asarray((gaps * (found.answers != found.targets)).max(axis=1))

    def label_likelihoods(
        self, logits: Scores, targets: Targets, temperature: float, confusion_log_odds: float
    ) -> tuple[Floats, Floats]:
        """The two log-likelihoods for each label of each row."""
        from scipy.special import log_expit

        signed = (2 * targets - 1) * logits / temperature
        return log_expit(signed), log_expit(-signed)

    def suggestions(
        self, logits: Scores, targets: Targets, evidence: Floats
    ) -> tuple[Targets, Floats, Mask]:
        """Change each label that is probably wrong, or else the one most contradicted, if any."""
        strongest = evidence.max(axis=1)
        doubted = (evidence == strongest[:, None]) & ((2 * targets - 1) * logits < 0)
        changed = (evidence > 0) | doubted
        return np.where(changed, 1 - targets, targets), strongest, changed.any(axis=1)


def _fit_threshold(probabilities: Scores, truth: Targets, floor: float = 0) -> float:
    """The cut with the best F1, midway between two rows. 0.5 stays unless a cut beats it.

    A label that is hard to tell has its best F1 when nearly every row gets it, which ruins the
    answers. So a cut below `floor` has to reach an F1 of a half.
    """
    if (positives := truth.sum()) < _FEWEST_POSITIVES:
        return 0.5
    cuts, place, rows = np.unique(-probabilities, return_inverse=True, return_counts=True)
    f1 = 2 * np.bincount(place, truth).cumsum() / (rows.cumsum() + positives)
    f1[(-cuts < floor) & (f1 < 0.5)] = 0
    best, usual = len(f1) - 1 - int(f1[::-1].argmax()), probabilities >= 0.5
    if f1[best] <= 2 * truth[usual].sum() / (usual.sum() + positives) + 1e-12:
        return 0.5
    return float(-(cuts[best] + (cuts[best + 1] if best + 1 < len(cuts) else 0)) / 2)


def _sparse(targets: CompactTargets) -> Any:
    from scipy import sparse

    return sparse.csr_array(targets, dtype=bool)
