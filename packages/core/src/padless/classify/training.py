"""Train a classifier: the validation around a framework's updates."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from padless.classify.baselines import TfidfScores, score_tfidf
from padless.classify.conclusion import conclude
from padless.classify.distilling import TaughtSplits, labelled_only
from padless.classify.head import Head, Scores
from padless.classify.metrics import compute_metrics
from padless.classify.pooled import pooled_of
from padless.classify.scoring import Scorer, score
from padless.classify.settings import ClassifierSettings
from padless.data.checks import class_counts, is_imbalanced
from padless.data.examples import Examples
from padless.data.splits import Splits
from padless.devices.placement import Placement
from padless.errors import UserError
from padless.notices import chose
from padless.runs.checkpoints import State
from padless.runs.experiment import Experiment
from padless.runs.record import DataRecord, TrainResult
from padless.schedule import Schedule
from padless.tasks.base import Classification, Floats
from padless.training.fit import Conclusion, fit
from padless.training.launch import count_devices
from padless.training.learner import Trainable, World


class TrainableScorer(Trainable, Scorer, Protocol):
    """`logits` scores with the weights as they stand, without dropout and without other ranks.

    One that scored itself by cross-validation also has an `estimate`, and may have `frozen`.
    """


T = TypeVar("T", bound=TrainableScorer)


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
    counts = class_counts(labelled_only(splits).train, splits.schema)
    metric = settings.best_metric or ("macro_f1" if is_imbalanced(counts) else names[0])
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
        | (splits.records if isinstance(splits, TaughtSplits) else {}),
        splits.schema.task,
        splits.schema.labels,
        splits.warnings,
        data_revisions=splits.revisions,
    )


def announce_metric(settings: ClassifierSettings, splits: Splits) -> None:
    if settings.best_metric is None and is_imbalanced(class_counts(splits.train, splits.schema)):
        chose("Main metric", "macro F1", "--best-metric", "as the classes are imbalanced")


def planned_experiment(asked: Experiment, plan: dict[str, Any]) -> Experiment:
    """With a recipe's choices, for a model that is fitted before the first update."""
    settings = cast(ClassifierSettings, asked.settings.model_copy(update=plan))
    schedule = _schedule(settings, asked.schedule.examples, asked.schedule.devices)
    schedule = replace(schedule, starts_fitted=True, stop_share=asked.schedule.stop_share)
    return replace(asked, settings=settings, schedule=schedule, request=asked.settings, plan=plan)


def _schedule(settings: ClassifierSettings, rows: int, devices: int) -> Schedule:
    return replace(Schedule.of(settings, rows, devices), eval_every=settings.eval_every)


def fit_classifier(
    experiment: Experiment,
    splits: Splits,
    world: World,
    build: Callable[[], T],
    load: Callable[[Path], Scorer],
    start: Callable[[T], None] | None = None,
    baseline: Callable[[], TfidfScores] | None = None,
) -> TrainResult | None:
    """`load` opens a folder that `save_model` wrote, so the final scores are the stored model's.

    `start` prepares a learner that has no checkpoint. `baseline` gives one that is already trained.
    """
    settings = cast(ClassifierSettings, experiment.settings)
    head = Head(experiment.package, splits.schema, long_texts=settings.long_texts)
    watched = splits.valid
    if watched is not None and (settings.eval_rows or len(watched)) < len(watched):
        order = np.random.default_rng(settings.seed).permutation(len(watched))
        watched = watched.take(np.sort(order[: settings.eval_rows]))

    def finish(learner: _Validating[T], folder: Path, state: State) -> Conclusion:
        tfidf = baseline() if baseline else score_tfidf(splits, settings.seed, folds=False)
        known = learner.saved if watched is splits.valid else None
        estimate, frozen = (getattr(learner.inner, name, None) for name in ("estimate", "frozen"))
        return conclude(experiment, splits, folder, load, known, estimate, frozen, tfidf)

    return fit(
        experiment,
        world,
        lambda: _Validating(build(), head, watched, world),
        finish,
        lambda learner: start(learner.inner) if start else None,
    )


class _Validating(Generic[T]):
    """A `Learner` made of a `TrainableScorer` and validation rows."""

    def __init__(self, inner: T, head: Head, valid: Examples | None, world: World) -> None:
        self.inner, self.head, self.valid, self.world = inner, head, valid, world
        self.parameters, self.trainable = inner.parameters, inner.trainable
        self.update, self.save_checkpoint = inner.update, inner.save_checkpoint
        self.load_checkpoint = inner.load_checkpoint
        self.latest: Scores | None = None
        self.saved: Scores | None = None

    def validate(self) -> Mapping[str, float]:
        valid = self.valid
        assert valid is not None
        # Each rank fills in its own rows, so the sum has every row exactly once.
        logits = np.zeros((len(valid), self.head.schema.outputs))
        mine = np.arange(self.world.rank, len(valid), self.world.size)
        if len(mine):
            logits[mine] = score(self.inner, valid.take(mine))
        self.latest = self.world.total(logits)
        return compute_metrics(self.head, self.latest, valid.targets)

    def save_model(self, folder: Path) -> None:
        self.inner.save_model(folder)
        self.head.save(folder)
        self.saved = self.latest


def class_weights(wanted: str, splits: Splits) -> Floats | None:
    """A weight for each label, or None."""
    if wanted == "none":
        return None
    if not isinstance(task := splits.schema.task_type, Classification):
        raise UserError(f"--class-weights needs classes, and this task is a {splits.schema.task}.")
    given = None if wanted == "balanced" else _parse(wanted, task.labels)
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
