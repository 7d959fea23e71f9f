"""From a classifier's settings and data to its experiment, main metric and class weights."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np

from padless.data.checks import class_counts, is_imbalanced
from padless.data.splits import Splits
from padless.devices.placement import Placement
from padless.errors import UserError
from padless.fitting.distilling import TaughtSplits, labelled_only
from padless.fitting.folds import pooled_of
from padless.fitting.hints import hint_records
from padless.fitting.settings import ClassifierSettings
from padless.notices import chose
from padless.runs.experiment import Experiment
from padless.runs.record import DataRecord
from padless.schedule import Schedule
from padless.tasks.base import Floats, Task
from padless.training.launch import count_devices

NO_UPDATES = {"model": None, "max_steps": 0}
"""The plan of a run whose model is the TF-IDF baseline."""


def classifier_experiment(
    package: str, settings: ClassifierSettings, splits: Splits, placement: Placement
) -> Experiment:
    names = splits.schema.task_type.metric_names
    if settings.best_metric not in (None, *names):
        raise UserError(
            f"--best-metric {settings.best_metric}: this {splits.schema.task} task has "
            f"{', '.join(names)}."
        )
    if settings.patience and splits.valid is None and not settings.folds:
        raise UserError("--patience needs validation data. Leave it out, or drop `--valid none`.")
    usual = settings.USUAL_METRIC or names[0]
    metric = settings.best_metric or ("macro_f1" if _is_imbalanced(splits) else usual)
    parts = {"train": labelled_only(splits).train, "valid": splits.valid, "test": splits.test}
    schedule = _schedule(settings, len(splits.train), count_devices(placement))
    if (pooled := pooled_of(splits)) and splits.valid is None:
        schedule = replace(schedule, stop_share=pooled.stop_share)
    return Experiment(
        package,
        settings.model_copy(update={"best_metric": metric}),
        placement,
        schedule,
        {
            name: DataRecord(source=rows.source, rows=len(rows), fingerprint=rows.fingerprint())
            for name, rows in parts.items()
            if rows is not None
        }
        | hint_records(splits)
        | (splits.records if isinstance(splits, TaughtSplits) else {}),
        splits.schema.task,
        splits.schema.labels,
        splits.warnings,
        data_revisions=splits.revisions,
    )


def announce_metric(settings: ClassifierSettings, splits: Splits) -> None:
    if settings.best_metric is None and _is_imbalanced(splits):
        chose("Main metric", "macro F1", "--best-metric", "as the classes are imbalanced")


def _is_imbalanced(splits: Splits) -> bool:
    """Rows that were chosen for labelling say nothing of how common a class is."""
    rows = labelled_only(splits).train
    if len(splits.chosen):
        rows = rows.take(~np.isin(rows.keys(), splits.chosen))
    has_macro_f1 = "macro_f1" in splits.schema.task_type.metric_names
    return has_macro_f1 and len(rows) > 0 and is_imbalanced(class_counts(rows, splits.schema))


def planned_experiment(asked: Experiment, plan: dict[str, Any]) -> Experiment:
    """Apply a recipe's choices, for a model that is fitted before its first update."""
    settings = cast(ClassifierSettings, asked.settings.model_copy(update=plan))
    schedule = _schedule(settings, asked.schedule.examples, asked.schedule.devices)
    schedule = replace(schedule, starts_fitted=True, stop_share=asked.schedule.stop_share)
    return replace(asked, settings=settings, schedule=schedule, request=asked.settings, plan=plan)


def _schedule(settings: ClassifierSettings, rows: int, devices: int) -> Schedule:
    return replace(Schedule.of(settings, rows, devices), eval_every=settings.eval_every)


def main_metric(experiment: Experiment, task: Task) -> str:
    """The metric that the verdicts are about."""
    chosen = experiment.settings.best_metric
    return chosen if chosen in ("f1", "micro_f1", "macro_f1") else task.metric_names[0]


def class_weights(wanted: str, splits: Splits) -> Floats | None:
    """A weight for each label, or None."""
    if wanted == "none":
        return None
    task = splits.schema.task_type
    task.require_one_answer("--class-weights")
    given = None if wanted == "balanced" or not task.labels else _parse(wanted, task.labels)
    return task.loss_weights(splits.train.compact_targets, given)


def _parse(wanted: str, labels: tuple[str, ...]) -> Floats:
    weights = np.ones(len(labels))
    for part in wanted.replace("，", ",").split(","):
        label, _, number = (piece.strip() for piece in part.rpartition("="))
        try:
            weights[labels.index(label)] = weight = float(number)
        except ValueError:
            weight = math.nan
        if not 0 < weight < math.inf:
            raise UserError(
                f"--class-weights: {part!r} is not LABEL=WEIGHT with a weight above 0. Give "
                f"`balanced`, or for example `{labels[0]}=2`. The labels: {', '.join(labels[:20])}."
            )
    return weights
