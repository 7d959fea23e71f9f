"""Calibrate a model and its baseline on the validation rows, and answer every scored row."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from padless.classify.ragged import all_finite
from padless.data.examples import Examples
from padless.data.holdout import FOLDS, assign_folds, other_examples, out_of_fold
from padless.data.splits import Splits
from padless.fitting.baseline import TfidfScores
from padless.fitting.distilling import labelled_only
from padless.fitting.experiments import main_metric
from padless.fitting.folds import pooled_of
from padless.fitting.hints import FEWEST_SCORED, names_of
from padless.fitting.linear import UNTUNED, Estimate
from padless.fitting.settings import ClassifierSettings
from padless.fitting.trainer import Fitted
from padless.fitting.updating import trained_keys
from padless.models.base import score_rows
from padless.report import wording
from padless.runs.experiment import Experiment
from padless.tasks.base import (
    UNCALIBRATED,
    Answered,
    Calibration,
    Integers,
    Mask,
    Scores,
    Targets,
    Task,
)


@dataclass(frozen=True)
class Scored:
    """Labelled rows, with a model's logits and answers."""

    rows: Examples
    logits: Scores
    answers: Targets
    seen: Mask
    """Whether the model trained on the row's text or on a near-duplicate."""

    @property
    def answered(self) -> Answered:
        return Answered(self.logits, self.answers, self.rows.targets)

    @cached_property
    def unseen(self) -> "Scored":
        """The rows that training has not seen, or all rows if there are none."""
        if self.seen.all() or not self.seen.any():
            return self
        kept = ~self.seen
        return Scored(self.rows.take(kept), self.logits[kept], self.answers[kept], self.seen[kept])


@dataclass
class Judged:
    """One model's answers by split. The validation rows come first, and calibrate it."""

    task: Task
    counts: Integers | None
    """The training rows of each class, if the main metric is macro F1."""
    calibration: Calibration = UNCALIBRATED
    splits: dict[str, Scored] = field(default_factory=dict)
    described: dict[str, str] = field(default_factory=dict)
    """By split: which model was scored, and on what."""
    seconds: float = 0.0
    """That it took to score the last split."""

    def add(self, split: str, rows: Examples, logits: Scores, seen: Mask) -> None:
        task = self.task
        answers = task.decide(logits, self.calibration)
        if split == "valid" and all_finite(logits):
            fair = Scored(rows, logits, answers, seen).unseen
            temperature = task.calibrate(fair.logits, fair.rows.targets).temperature
            tempered = replace(self.calibration, temperature=temperature)
            self.calibration = task.fit_decision(
                tempered, fair.logits, fair.rows.targets, self.counts
            )
            answers = task.decide(logits, self.calibration)
            answers[seen if seen.all() else ~seen] = self._cross_fitted(tempered, fair)
        self.splits[split] = Scored(rows, logits, answers, seen)

    def parts(self) -> dict[str, Scored]:
        """Each split, and after it its unseen rows, where training has seen some of the others."""
        return {
            name: part
            for split, whole in self.splits.items()
            for name, part in ((split, whole), (f"{split}_unseen", whole.unseen))
            if name == split or part is not whole
        }

    def metrics(self) -> dict[str, Any]:
        return {name: self.task.all_metrics(part.answered) for name, part in self.parts().items()}

    def _cross_fitted(self, tempered: Calibration, part: Scored) -> Targets:
        """Each row's answer with thresholds or offsets that were fitted on the other rows."""
        task, logits, targets = self.task, part.logits, part.rows.targets
        if not (folds := assign_folds(part.rows, task, seed=0)).any():
            return task.decide(logits, tempered)

        def answers(held: Mask) -> Targets:
            fitted = task.fit_decision(tempered, logits[~held], targets[~held], self.counts)
            return task.decide(logits[held], fitted)

        return out_of_fold(folds, answers)


def calibrate_and_score(
    experiment: Experiment, splits: Splits, fitted: Fitted, tfidf: TfidfScores | None
) -> tuple[Judged, Judged]:
    """Calibrate the model and the baseline, and have both answer the same rows."""
    train, task, pooled = labelled_only(splits).train, splits.schema.task_type, pooled_of(splits)
    aims_at_macro_f1 = main_metric(experiment, task) == "macro_f1"
    counts = task.label_counts(train.compact_targets) if aims_at_macro_f1 else None
    rules = task.with_rules(UNCALIBRATED, train.compact_targets)
    model, baseline = Judged(task, counts, rules), Judged(task, counts, rules)
    held = {"valid": splits.valid, "test": splits.test}

    settings = cast(ClassifierSettings, experiment.settings)
    estimate = pooled.estimate if pooled else fitted.estimate
    if estimate := estimate and _of_fair_rows(estimate, splits, bool(names_of(settings, splits))):
        rows, held["valid"] = train.take(estimate.rows), None
        seen = pooled.seen[estimate.rows] if pooled else np.zeros(len(rows), dtype=bool)
        model.add("valid", rows, estimate.logits, seen)
        if tfidf:
            logits = pooled.baseline if pooled else tfidf.logits["valid"]
            baseline.add("valid", rows, logits[estimate.rows], seen)
        folds = len(pooled.folds) if pooled else FOLDS
        some = "all " if len(rows) == len(train) else f"{len(rows):,} of "
        is_tuned = bool(experiment.schedule.steps)
        whose = estimate.model if is_tuned else estimate.model.removesuffix(UNTUNED)
        model.described["valid"] = (
            f"{whose}, by {folds}-fold cross-validation on {some}{len(train):,} "
            f"training rows{', without those chosen for being hard' * bool(len(splits.chosen))}"
        )
    keys = trained_keys(settings, train)
    for split, part in held.items():
        if part is not None:
            began = time.perf_counter()
            known = fitted.valid_logits if split == "valid" else fitted.test_logits
            logits = score_rows(fitted.model, part.inputs, split).logits if known is None else known
            model.seconds = time.perf_counter() - began
            model.add(split, part, logits, part.seen_among(keys))
            if tfidf:
                baseline.add(split, part, tfidf.logits[split], part.seen_among(keys))
            model.described[split] = f"the saved model, on {wording.scored_rows(len(part), split)}"
    return model, baseline


def score_parts(experiment: Experiment, splits: Splits, fitted: Fitted) -> list[dict[str, Any]]:
    """The `name`, `weight` and `metrics` of each model that was weighed for the blend."""
    found, pooled = [], pooled_of(splits)
    for part in fitted.parts:
        own = splits if part.fitted.test_logits is not None else replace(splits, test=None)
        metrics = calibrate_and_score(experiment, own, part.fitted, None)[0].metrics()
        if pooled:  # whose estimate is of the whole blend
            metrics = {name: one for name, one in metrics.items() if name.startswith("test")}
            metrics |= pooled.metrics_of(part.name)
        found.append({"name": part.name, "weight": part.weight, "metrics": metrics})
    return found


def _of_fair_rows(estimate: Estimate, splits: Splits, has_names: bool) -> Estimate | None:
    """Drop the rows whose score would mislead. None if too few are left.

    Those are the rows that `label` chose for being hard and, unless its name stands in for other
    rows, each class's only row, which no fold can get right.
    """
    train = labelled_only(splits).train
    judged = has_names | (other_examples(train, splits.schema.task_type)[estimate.rows] > 0)
    fair = judged & ~np.isin(train.keys()[estimate.rows], splits.chosen)
    is_partial = len(splits.chosen) or splits.descriptions or splits.unlabelled is not None
    if judged.mean() <= 0.5 or (is_partial and fair.sum() < FEWEST_SCORED):
        return None
    return Estimate(estimate.rows[fair], estimate.logits[fair], estimate.model)
