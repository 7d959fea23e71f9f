"""--recall and --precision-at in `train`. They are set once the run has finished."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from padless.data.examples import Examples
from padless.data.splits import Splits, with_held_out
from padless.fitting.analysis import analyse, grouped_rows, mistakes
from padless.fitting.distilling import labelled_only
from padless.fitting.hints import with_stand_ins
from padless.fitting.judging import Judged, Scored
from padless.fitting.settings import ClassifierSettings
from padless.fitting.updating import old_folder
from padless.models.goals import GoalFlags
from padless.models.head import Head
from padless.models.held_out import HeldOut, with_goals
from padless.notices import chose, note, warn
from padless.runs.best_model import exports_in
from padless.runs.experiment import Experiment
from padless.runs.formats import RECORD
from padless.runs.model_files import renew_checksum
from padless.runs.quotes import with_quotes, write_quotes
from padless.runs.record import BEST_MODEL, QUOTES, Results, TrainResult, read_record, write_record
from padless.runs.row_results import STAND_IN, read_row_results
from padless.tasks.goals import Tally, changes
from padless.training.job import publish

_HELD_OUT = 0.3
_BEFORE = " That is without the targets."


def with_inherited_goals(settings: ClassifierSettings, splits: Splits) -> ClassifierSettings:
    """An update keeps the old model's targets, unless the user gives others."""
    old = old_folder(settings) if splits.kept_labels and not settings.sets_goals else None
    if old is None or not (goals := Head.load(old).calibration.goals):
        return settings
    chose("Targets", "those of the old model", "--recall or --precision-at")
    return settings.model_copy(update=dict(GoalFlags.of(goals)))


def with_rows_for_goals(
    settings: ClassifierSettings, splits: Splits, experiment: Callable[[Splits], Experiment]
) -> tuple[ClassifierSettings, Splits]:
    """Hold rows out where nothing else would score the saved model, unless its run has begun."""
    has_rows = splits.valid is not None or settings.folds
    if not settings.has_goals or has_rows or not settings.tunes_after_scoring:
        return settings, splits
    record = None if settings.overwrite else experiment(with_stand_ins(splits)).stored_record()
    if record and "valid" not in record.data:
        return settings, splits
    note("A target needs rows that fine-tuning has not seen. --folds 5 does not lose any.")
    settings = settings.model_copy(update={"valid_fraction": _HELD_OUT})
    return settings, with_held_out(splits, _HELD_OUT, settings.seed)


def set_goals(run: Path, settings: ClassifierSettings, splits: Splits) -> TrainResult:
    """Store the thresholds with the model and its exports, and renew the scores and the report."""
    record, before = read_record(run), Head.load(run / BEST_MODEL)
    head, outcomes = with_goals(before, HeldOut.load(run / BEST_MODEL), settings)
    for folder in (*exports_in(run), run / BEST_MODEL):
        if replace(own := Head.load(folder), kind=before.kind) == before != head:
            replace(own, calibration=head.calibration).save(folder)
    if before != head and before.calibration.goals:
        note(f"Changed the targets of {run}. Export it again for any copy outside that folder.")

    assert record.results
    results, model = record.results.model_copy(deep=True), _judged(run, head, splits)
    _rescore(run, results, model, labelled_only(splits).train)
    for one in outcomes:
        if test := model.splits.get("test"):
            found = test.unseen.answered
            one["test"] = Tally.of(model.task, found.answers, found.targets, one["label"]).shares()
            one["sentence"] += f" On test rows: {changes(one['test'], one['test'])}."
        if not one["promised"] and settings.is_temporary:  # nobody sees its result
            warn(one["sentence"])
    results.targets = outcomes
    if "against_baseline" in results.details:
        results.comparison = results.comparison.removesuffix(_BEFORE) + _BEFORE * bool(outcomes)

    flags = settings.model_dump(include=set(GoalFlags.model_fields))
    record.results, record.settings = results, record.settings | flags
    record.given = record.given | flags
    publish(run, record, with_report=not settings.is_temporary)
    write_record(run, record)
    renew_checksum(run / RECORD)
    return TrainResult.of(run, record)


def _judged(run: Path, head: Head, splits: Splits) -> Judged:
    """The scored rows as the run stored them, with the answers that the goals now give."""
    task, train = head.schema.task_type, labelled_only(splits).train
    model, stored = Judged(task, None, head.calibration), read_row_results(run) or {}
    for split, source in (("valid", splits.valid or train), ("test", splits.test)):
        own = stored.get(split) or (stored.get(STAND_IN) if split == "valid" else None)
        if source is None or own is None or own.logits is None:
            continue
        if not np.array_equal(source.keys(), own.keys):  # only some were cross-validated
            order = source.keys().argsort(kind="stable")
            source = source.take(order[source.keys()[order].searchsorted(own.keys)])
        rows = replace(source, targets=own.targets)
        answers = task.with_goals(own.answers, own.logits, head.calibration)
        model.splits[split] = Scored(rows, own.logits.astype(np.float64), answers, own.seen)
    return model


def _rescore(run: Path, results: Results, model: Judged, train: Examples) -> None:
    results.metrics |= model.metrics()
    results.details |= {name: analyse(model, name, train) for name in model.parts()}
    quotes: dict[str, Any] = {
        name: {"mistakes": mistakes(model, name), "grouped": grouped_rows(model, name)}
        for name in model.splits
    }
    if kept := with_quotes(run, {}):  # the user may have deleted them
        write_quotes(run, kept | quotes)
        renew_checksum(run / QUOTES)
