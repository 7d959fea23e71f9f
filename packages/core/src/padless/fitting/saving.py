"""What is stored beside the weights once a model has been scored."""

import io
from dataclasses import replace
from typing import cast

import numpy as np

from padless.classify.inputs import hashed
from padless.data.examples import Examples
from padless.data.holdout import sample_rows
from padless.data.splits import Splits
from padless.fitting.distilling import labelled_only
from padless.fitting.folds import is_fold, pooled_of
from padless.fitting.hints import typical_rows
from padless.fitting.judging import Judged, Scored
from padless.fitting.parts import TFIDF
from padless.fitting.settings import ClassifierSettings
from padless.fitting.trainer import Fitted
from padless.fitting.updating import new_to, old_folder, trained_keys
from padless.models.base import score_rows
from padless.models.familiarity import FEWEST_HELD_OUT, Familiarity
from padless.models.held_out import HeldOut
from padless.models.mix import uses_own_model
from padless.runs.atomic import write_bytes
from padless.runs.experiment import Experiment
from padless.runs.record import BEST_MODEL, TRAIN_KEYS
from padless.runs.row_results import STAND_IN, RowResults, write_row_results
from padless.tasks.base import Scores, dense

_TYPICAL_ROWS, _MOST_LOGITS = 500, 10_000_000


def save_with_model(
    experiment: Experiment, splits: Splits, fitted: Fitted, model: Judged, baseline: Judged
) -> None:
    """Store the calibration, familiarity, held-out scores, training rows' hashes and answers."""
    settings, run = cast(ClassifierSettings, experiment.settings), experiment.folder
    replace(fitted.head, calibration=model.calibration).save(run / BEST_MODEL)
    if not is_fold(settings, splits) and (
        familiarity := _fit_familiarity(experiment, splits, fitted)
    ):
        familiarity.save(run / BEST_MODEL)
    train = labelled_only(splits).train
    learned = hashed(model.task.learned_strings(train.texts, train.compact_targets))
    np.save(keys := io.BytesIO(), np.union1d(trained_keys(settings, train), learned))
    write_bytes(run / TRAIN_KEYS, keys.getvalue())
    # The frozen encoder's estimate only stands in for a model that was then fine-tuned.
    is_tuned = bool(experiment.schedule.steps) and fitted.uses_own_model
    stands_in = is_tuned and fitted.estimate is not None and not pooled_of(splits)
    if model.task.takes_goals:
        has_tfidf = any(part.name == TFIDF and part.weight for part in fitted.parts[1:])
        tfidf = baseline.splits.get("valid") if has_tfidf else None
        _held_out(model, stands_in, tfidf).save(run / BEST_MODEL)
    by_row = {}
    for split, part in model.splits.items():
        logits: list[Scores] = []
        if is_fold(settings, splits) and split == "test":
            logits = [part.logits, baseline.splits[split].logits]
        elif model.task.takes_goals and part.logits.size <= _MOST_LOGITS:
            logits = [part.logits.astype(np.float32)]
        rows = part.rows
        own = RowResults(rows.keys(), rows.targets, part.answers, part.seen, *logits)
        peer = baseline.splits.get(split)
        name = STAND_IN if stands_in and split == "valid" else split
        by_row[name] = replace(own, baseline_answers=peer.answers if peer else None)
    write_row_results(run, by_row)


def _held_out(model: Judged, stands_in: bool, tfidf: Scored | None) -> HeldOut:
    if (valid := model.splits.get("valid")) is None or not np.isfinite(valid.logits).all():
        targets = dense(model.task.targets([[0]], np.empty(0, np.int64)))
        return HeldOut(np.empty((0, model.task.outputs)), targets, False)
    unseen = ~valid.seen
    quick = None if tfidf is None else tfidf.logits[unseen]
    return HeldOut.of(valid.logits[unseen], valid.rows.targets[unseen], stands_in, quick)


def _fit_familiarity(experiment: Experiment, splits: Splits, fitted: Fitted) -> Familiarity | None:
    """Fit the measure behind --min-familiarity. None for a model without vectors."""
    settings, task = cast(ClassifierSettings, experiment.settings), splits.schema.task_type
    frozen, schedule = fitted.frozen, experiment.schedule
    trained = schedule.steps * schedule.rows_per_step
    trained = trained or 3 * (experiment.plan or {}).get("frozen_rows", 0)
    trained = trained or 3 * len(splits.train)  # of TF-IDF, whose vectors cost next to nothing
    train = splits.train.take(frozen.rows) if frozen else splits.train
    if not schedule.steps and len(typical := typical_rows(splits) or ()) > len(splits.train) / 2:
        train, frozen = cast(Examples, typical), None
        trained = max(trained, 3 * _TYPICAL_ROWS)
    # One of each set of near-duplicates, which would otherwise be each other's nearest.
    units = train.units() if train.groups is None else train.near_keys()
    distinct = np.sort(np.unique(units, return_index=True)[1])
    stored_rows, held_rows = settings.vector_rows(len(distinct), trained)
    # A blend's vectors are those of its first part, so the others need not run.
    model = next((part.fitted.model for part in fitted.parts if part.weight), fitted.model)
    if stored_rows < 2 or model.scores(train.inputs[:1]).vectors is None:
        return None
    own = fitted.own_vectors if fitted.uses_own_model else None
    known = (
        dict(zip(splits.train.keys()[own.rows].tolist(), own.vectors, strict=True)) if own else {}
    )

    def vectors_of(rows: Examples) -> Scores:
        if known.keys() >= {*(keys := rows.keys().tolist())}:
            return np.array([known[key] for key in keys])
        return cast(Scores, score_rows(model, rows.inputs, "familiarity", True).vectors)

    chosen = distinct[sample_rows(train.take(distinct), task, stored_rows, settings.seed)]
    rows, held = train.take(chosen), None
    if splits.valid:
        unseen = np.flatnonzero(~splits.valid.seen_among(trained_keys(settings, splits.train)))
        order = np.random.default_rng(settings.seed).permutation(unseen)[:held_rows]
        held = vectors_of(splits.valid.take(order)) if len(order) >= FEWEST_HELD_OUT else None
    vectors, old = vectors_of(rows), old_folder(settings) if splits.kept_labels else None
    found = Familiarity.of_rows(vectors)
    is_same = old and fitted.uses_own_model and uses_own_model(old) and not schedule.steps
    before = Familiarity.load(old) if old and is_same else None
    if old and before and before.vectors.shape[1] == vectors.shape[1]:
        # The encoder has not changed, so the old rows' vectors still hold.
        found = before.with_rows(vectors[new_to(old, rows)])
    elif frozen and held is None:
        found = found.without_pull(frozen.vectors[chosen], task.as_outputs(rows.targets))
    return found.calibrated(held)
