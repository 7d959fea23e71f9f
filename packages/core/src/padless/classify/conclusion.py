"""What a finished classifier scores, beside its baseline, and what to warn its user of."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from padless.classify.advice import against_tfidf, main_metric, near_chance, still_improving
from padless.classify.analysis import analyse, mistakes
from padless.classify.baselines import TfidfScores
from padless.classify.calibration import calibrate
from padless.classify.decisions import cross_fitted_answers, fit_decisions
from padless.classify.distilling import labelled_only
from padless.classify.familiarity import FEWEST_HELD_OUT, Familiarity
from padless.classify.head import Head, Scores
from padless.classify.linear import FOLDS, Estimate, Frozen, other_examples, sample_rows
from padless.classify.metrics import Scored, compute_metrics, write_train_keys
from padless.classify.origin import origin_of, trained_keys
from padless.classify.pooled import pooled_of
from padless.classify.scoring import Scorer, outputs_of, score
from padless.classify.settings import ClassifierSettings
from padless.classify.suspects import find_suspects, suspects_in_brief
from padless.classify.tfidf import holds_tfidf
from padless.classify.updating import new_to, old_against_new, old_folder
from padless.data.examples import Examples
from padless.data.splits import Splits
from padless.notices import note, warn
from padless.report import wording
from padless.runs.experiment import Experiment
from padless.runs.row_results import RowResults, write_row_results
from padless.tasks.base import Targets, Task
from padless.tasks.comparing import compare_answers
from padless.training.fit import Conclusion
from padless.training.progress import row_progress


@dataclass
class _Judge:
    """Answers for one model. Its head is fitted on the validation rows, which come first."""

    head: Head
    counts: Targets | None
    """The training rows of each class, if the main metric is macro F1."""
    scored: dict[str, Scored] = field(default_factory=dict)

    def add(self, split: str, rows: Examples, logits: Scores, seen: Targets) -> Scored:
        answers = self.head.decide(logits)
        if split == "valid" and np.isfinite(logits).all():
            fair = Scored(rows, logits, answers, seen).unseen
            self.head = calibrate(self.head, fair.logits, fair.rows.targets)
            self.head = fit_decisions(self.head, fair.logits, fair.rows.targets, self.counts)
            answers = self.head.decide(logits)
            fitted_on = seen if seen.all() else ~seen
            answers[fitted_on] = cross_fitted_answers(
                self.head, fair.logits, fair.rows, self.counts
            )
        self.scored[split] = Scored(rows, logits, answers, seen)
        return self.scored[split]

    def parts(self) -> dict[str, Scored]:
        """Each split, and its unseen rows apart where training has seen some of the others."""
        return {
            name: part
            for split, whole in self.scored.items()
            for name, part in ((split, whole), (f"{split}_unseen", whole.unseen))
            if name == split or part is not whole
        }

    def metrics(self) -> dict[str, Any]:
        return {
            name: compute_metrics(self.head, part.logits, part.rows.targets, part.answers)
            for name, part in self.parts().items()
        }


def conclude(
    experiment: Experiment,
    splits: Splits,
    folder: Path,
    load: Callable[[Path], Scorer],
    valid_logits: Scores | None,
    estimate: Estimate | None,
    frozen: Frozen | None,
    tfidf: TfidfScores,
) -> Conclusion:
    """Score and calibrate the model in `folder`. An `estimate` stands in for validation data."""
    settings, task = cast(ClassifierSettings, experiment.settings), splits.schema.task_type
    train, saved = labelled_only(splits).train, cache(lambda: load(folder))
    metric, pooled = main_metric(experiment, task), pooled_of(splits)
    is_fold = bool(settings.folds) and not pooled
    counts = task.label_counts(train.compact_targets) if metric == "macro_f1" else None
    head = Head(experiment.package, splits.schema, long_texts=settings.long_texts)
    model, linear = _Judge(head, counts), _Judge(head, counts)
    keys, described, advice = trained_keys(settings, train), {}, list[str]()

    if cross_validated := pooled.estimate if pooled else estimate:
        estimate = _of_judgeable_rows(cross_validated, train, task)
    if estimate:
        rows = train.take(estimate.rows)
        seen = pooled.seen[estimate.rows] if pooled else np.zeros(len(rows), dtype=bool)
        model.add("valid", rows, estimate.logits, seen)
        logits = pooled.baseline if pooled else tfidf.logits["valid"]
        linear.add("valid", rows, logits[estimate.rows], seen)
        described["valid"] = _describe(estimate, len(train), len(pooled.folds) if pooled else None)
    elif cross_validated and not splits.test:
        advice.append(
            "The model has no score: most classes have one row, and cross-validation needs two. "
            "Label more rows of each class, or give --test."
        )
    seconds = 0.0
    for split, held in (("valid", None if estimate else splits.valid), ("test", splits.test)):
        if held is not None:
            began = time.perf_counter()
            known = valid_logits if split == "valid" else None
            logits = _score(split, saved(), held) if known is None else known
            seconds = time.perf_counter() - began
            model.add(split, held, logits, held.seen_among(keys))
            linear.add(split, held, tfidf.logits[split], held.seen_among(keys))
            described[split] = f"the saved model, on {wording.scored_rows(len(held), split)}"

    head, metrics, parts = model.head, model.metrics(), model.parts()
    baseline: dict[str, Any] = {"rows": tfidf.model.rows, "metrics": linear.metrics()}
    details: dict[str, Any] = {"schema": splits.schema.to_dict(), "tfidf": baseline}
    details |= {"scored": described} | ({"folds": pooled.folds} if pooled else {})
    for name, part in parts.items():
        chosen_on = model.scored.get("valid") if name.startswith("test") else None
        details[name] = analyse(head, part, train, chosen_on, name in model.scored)
    finite = {name: one for name, one in model.scored.items() if np.isfinite(one.logits).all()}
    quotes: dict[str, Any] = {n: {"mistakes": mistakes(head, one)} for n, one in finite.items()}
    if estimate and "valid" in finite:
        suspects = find_suspects(estimate.logits, finite["valid"].rows, task)
        quotes["suspects"] = suspects_in_brief(suspects, finite["valid"].rows)
    advice += still_improving(experiment, folder.parent)
    if finite and len(finite) == len(model.scored):
        headline = list(parts)[-1]  # test before validation rows, and unseen ones before all
        if parts[headline].seen.all():
            advice.append(
                f"The model trained on all the {wording.split(headline)} rows, or on "
                "near-duplicates, so its score holds only for texts that are as close to those."
            )
        advice += near_chance(headline, metric, metrics[headline], details[headline])
        if not holds_tfidf(folder):
            both = parts[headline].answers, linear.parts()[headline].answers
            found = compare_answers(*both, parts[headline].rows.targets, task, metric)
            baseline |= against_tfidf(headline, found)

    by_row = {}
    for split, one in finite.items():
        # The frozen encoder's estimate only stands in for a model that was then fine-tuned.
        if split == "test" or not estimate or pooled or not experiment.schedule.steps:
            kept = (one.logits, tfidf.logits[split]) if is_fold and split == "test" else ()
            by_row[split] = RowResults(
                one.rows.keys(), one.rows.targets, one.answers, one.seen, *kept
            )
    if not is_fold and not holds_tfidf(folder):
        if old := old_folder(settings):
            details["origin"] = origin_of(old)
            details |= (
                _old_against_new(old, load, splits, by_row, metric) if splits.kept_labels else {}
            )
        _save_familiarity(experiment, splits, saved(), frozen, folder)
    for line in () if is_fold else advice:
        warn(line)
    head.save(folder)
    write_train_keys(folder.parent, keys)
    write_row_results(folder.parent, by_row)
    details |= {"temperature": head.temperature, "thresholds": head.thresholds}
    details |= {"offsets": head.offsets, "advice": advice}
    return Conclusion(metrics, details, seconds, quotes)


def _score(split: str, scorer: Scorer, rows: Examples) -> Scores:
    with row_progress(split, len(rows)) as advance:
        return score(scorer, rows, advance)


def _of_judgeable_rows(estimate: Estimate, train: Examples, task: Task) -> Estimate | None:
    """Without a class's only row, which no fold can get right. None if most rows are such."""
    judged = other_examples(train, task)[estimate.rows] > 0
    if judged.mean() <= 0.5:
        return None
    return Estimate(estimate.rows[judged], estimate.logits[judged], estimate.model)


def _describe(estimate: Estimate, rows: int, folds: int | None) -> str:
    some = f"all {rows:,}" if len(estimate.rows) == rows else f"{len(estimate.rows):,} of {rows:,}"
    return f"{estimate.model}, by {folds or FOLDS}-fold cross-validation on {some} training rows"


def _save_familiarity(
    experiment: Experiment, splits: Splits, scorer: Scorer, frozen: Frozen | None, folder: Path
) -> None:
    settings, task = cast(ClassifierSettings, experiment.settings), splits.schema.task_type
    trained = experiment.schedule.steps * experiment.schedule.rows_per_step
    trained += 3 * (experiment.plan or {}).get("frozen_rows", 0) * (not trained)
    train = splits.train.take(frozen.rows) if frozen else splits.train
    # One of each set of near-duplicates, which would otherwise be each other's nearest.
    units = train.units() if train.groups is None else train.near_keys()
    distinct = np.sort(np.unique(units, return_index=True)[1])
    counts = settings.vector_rows(len(distinct), trained)
    if counts[0] < 2 or not hasattr(scorer, "outputs"):
        return
    chosen = distinct[sample_rows(train.take(distinct), task, counts[0], settings.seed)]
    parts = [train.take(chosen)]
    if splits.valid:
        unseen = np.flatnonzero(~splits.valid.seen_among(trained_keys(settings, splits.train)))
        order = np.random.default_rng(settings.seed).permutation(unseen)[: counts[1]]
        parts += [splits.valid.take(order)] * (len(order) >= FEWEST_HELD_OUT)
    with row_progress("familiarity", sum(map(len, parts))) as advance:
        stored, *held = (outputs_of(scorer, rows, advance, True).vectors for rows in parts)
    if stored is None:
        return
    found, old = Familiarity.of_rows(stored), old_folder(settings) if splits.kept_labels else None
    if old and not experiment.schedule.steps and (before := Familiarity.load(old)):
        # The encoder has not changed, so the old rows' vectors still hold.
        found = before.with_rows(stored[new_to(old, parts[0])])
    elif frozen and not held:
        found = found.without_pull(frozen.vectors[chosen], task.as_outputs(parts[0].targets))
    found.calibrated(next(iter(held), None)).save(folder)


def _old_against_new(
    old: Path,
    load: Callable[[Path], Scorer],
    splits: Splits,
    by_row: dict[str, RowResults],
    metric: str,
) -> dict[str, Any]:
    split = "test" if splits.test else "valid" if splits.valid and not pooled_of(splits) else ""
    if split in by_row and (
        found := old_against_new(old, load(old), splits, split, by_row[split].answers, metric)
    ):
        return {"update": found}
    note("To compare the old model with the new, give --test rows that neither trained on.")
    return {}
