"""Training a classifier, from the settings to the report."""

import gc
import time
from functools import partial
from typing import cast

from padless.data.examples import Source
from padless.data.splits import Splits
from padless.devices.diagnosis import diagnosed
from padless.fitting.blending import blend
from padless.fitting.column_advice import with_column_advice
from padless.fitting.distilling import with_teacher
from padless.fitting.experiments import announce_metric
from padless.fitting.findings import conclude
from padless.fitting.folds import train_folds
from padless.fitting.goals import set_goals, with_inherited_goals, with_rows_for_goals
from padless.fitting.hints import with_stand_ins
from padless.fitting.judging import calibrate_and_score
from padless.fitting.reading import check_splits, read_splits
from padless.fitting.saving import save_with_model
from padless.fitting.settings import ClassifierSettings
from padless.fitting.trainer import Recipes, Trainer
from padless.fitting.updating import with_inherited
from padless.notices import silenced
from padless.runs.experiment import Experiment
from padless.runs.record import TrainResult
from padless.training.job import memory_advice, open_job
from padless.training.launch import on_devices


def train(
    recipes: Recipes,
    settings: ClassifierSettings,
    data: Source | Splits,
    valid: Source | None = None,
    test: Source | None = None,
) -> TrainResult | None:
    """Train, resume, or find the run finished. Ranks other than the first return None."""
    began = time.time()
    settings = with_inherited(settings)
    settings.check()

    splits = data if isinstance(data, Splits) else read_splits(settings, data, valid, test)
    check_splits(settings, splits)
    settings = with_inherited_goals(settings, splits)
    settings.goals(splits.schema.task_type)  # refuse a wrong one before training
    announce_metric(settings, splits)
    # Any other recipe cannot read the columns, and the baseline is installed with each.
    can_train = recipes.package != "padless" and not settings.why_no_columns
    splits = with_column_advice(splits, "train" if can_train else "baseline", settings.given)

    def asked_for(rows: Splits) -> Experiment:
        with silenced():
            return recipes.choose_trainer(settings, rows, began).experiment

    holds_out = valid is None and settings.valid is None
    with diagnosed(recipes.package), memory_advice(settings.MEMORY_ADVICE):
        recipes.check(settings, splits)
        splits = with_teacher(settings, splits)
        if holds_out:
            settings, splits = with_rows_for_goals(settings, splits, asked_for)
        splits = with_stand_ins(splits)
        if settings.folds:
            result = _with_folds(recipes, asked_for(splits), settings, splits, holds_out)
        else:
            result = _launch(recipes.choose_trainer(settings, splits, began))
    return set_goals(result.run, settings, splits) if result and settings.sets_goals else result


def _with_folds(
    recipes: Recipes,
    asked: Experiment,
    settings: ClassifierSettings,
    splits: Splits,
    holds_out: bool,
) -> TrainResult | None:
    """Each fold is a run of its own, with its own share of --time. The final model comes last."""

    def train_on(own: ClassifierSettings, rows: Splits) -> TrainResult | None:
        return _launch(recipes.choose_trainer(own, rows, time.time()))

    folded = train_folds(asked, settings, splits, holds_out, train_on)
    if isinstance(folded, TrainResult):
        return folded
    return train_on(settings.model_copy(update={"overwrite": False, "out": asked.folder}), folded)


def _launch(trainer: Trainer) -> TrainResult | None:
    settings = cast(ClassifierSettings, trainer.experiment.settings)
    if settings.folds or settings.teacher or trainer.experiment.placement.kind != "cpu":
        gc.collect()  # a network refers to itself, so an earlier one or a teacher is not yet freed
    return on_devices(partial(_train_rank, trainer), trainer.experiment.placement, trainer.launcher)


def _train_rank(trainer: Trainer) -> TrainResult | None:
    """Open the run, fit, blend, calibrate, score and record. This runs once on each device."""
    with trainer.join() as world, open_job(trainer.experiment, world) as job:
        if job.is_finished:
            return job.result()
        fitted = trainer.fit(job)
        if fitted is None:  # the first rank does the rest alone
            return None
        experiment, splits, tfidf = job.experiment, trainer.splits, trainer.compared_with
        fitted = blend(experiment, trainer, fitted)

        model, baseline = calibrate_and_score(experiment, splits, fitted, tfidf)
        conclusion = conclude(experiment, splits, fitted, tfidf, model, baseline)

        save_with_model(experiment, splits, fitted, model, baseline)
        return job.finish(conclusion)  # which writes run.json, the model card and the report
