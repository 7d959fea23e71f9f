"""Train a classifier: the validation, calibration and final scores around a framework's updates."""

import io
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from padless.classify.analysis import analyse
from padless.classify.calibration import calibrate, calibration_error
from padless.classify.head import Head, Scores
from padless.classify.metrics import TRAIN_KEYS, compute_metrics, evaluate
from padless.classify.scoring import Scorer, score
from padless.classify.settings import ClassifierSettings
from padless.data.splits import Splits
from padless.devices.placement import Placement
from padless.errors import UserError
from padless.runs.atomic import write_bytes
from padless.runs.checkpoints import State
from padless.runs.experiment import Experiment
from padless.runs.record import DataRecord, TrainResult
from padless.schedule import Schedule
from padless.tasks.base import Classification, Floats
from padless.training.fit import Conclusion, fit
from padless.training.launch import count_devices
from padless.training.learner import Trainable, World
from padless.training.progress import row_progress


class TrainableScorer(Trainable, Scorer, Protocol):
    """`logits` scores with the weights as they stand, without dropout and without other ranks."""


def classifier_experiment(
    package: str, settings: ClassifierSettings, splits: Splits, placement: Placement
) -> Experiment:
    names = splits.schema.task_type.metric_names
    if settings.best_metric not in (None, *names):
        raise UserError(
            f"--best-metric {settings.best_metric}: this {splits.schema.task} task has "
            f"{', '.join(names)}."
        )
    if settings.patience and splits.valid is None:
        raise UserError("--patience needs validation data. Leave it out, or drop `--valid none`.")
    parts = {"train": splits.train, "valid": splits.valid, "test": splits.test}
    return Experiment(
        package,
        settings.model_copy(update={"best_metric": settings.best_metric or names[0]}),
        placement,
        Schedule.of(settings, len(splits.train), count_devices(placement)),
        {
            name: DataRecord(source=rows.source, rows=len(rows), fingerprint=rows.fingerprint())
            for name, rows in parts.items()
            if rows is not None
        },
        splits.schema.task,
        splits.schema.labels,
        splits.warnings,
    )


def fit_classifier(
    experiment: Experiment,
    splits: Splits,
    world: World,
    build: Callable[[], TrainableScorer],
    load: Callable[[Path], Scorer],
) -> TrainResult | None:
    """`load` opens a folder that `save_model` wrote, so the final scores are the stored model's."""
    head = Head(experiment.package, splits.schema)
    return fit(
        experiment,
        world,
        lambda: _Validating(build(), head, splits, world),
        lambda learner, folder, state: _conclude(learner, folder, state, load),
    )


class _Validating:
    """A `Learner` made of a `TrainableScorer` and validation rows."""

    def __init__(self, inner: TrainableScorer, head: Head, splits: Splits, world: World) -> None:
        self.inner, self.head, self.splits, self.world = inner, head, splits, world
        self.parameters, self.trainable = inner.parameters, inner.trainable
        self.update, self.save_checkpoint = inner.update, inner.save_checkpoint
        self.load_checkpoint = inner.load_checkpoint
        self.latest: Scores | None = None
        self.saved: Scores | None = None

    def validate(self) -> Mapping[str, float]:
        valid = self.splits.valid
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


def _conclude(
    learner: _Validating, folder: Path, state: State, load: Callable[[Path], Scorer]
) -> Conclusion:
    splits, head = learner.splits, learner.head
    scorer: Scorer | None = None
    metrics: dict[str, Mapping[str, float]] = {}
    details: dict[str, Any] = {"schema": splits.schema.to_dict()}
    seconds = 0.0
    for name, rows in (("valid", splits.valid), ("test", splits.test)):
        if rows is None:
            continue
        began = time.perf_counter()
        logits = learner.saved if name == "valid" else None
        if logits is None:
            scorer = scorer or load(folder)
            with row_progress(name, len(rows)) as advance:
                logits = score(scorer, rows, advance)
        seconds = time.perf_counter() - began
        if name == "valid":
            head = calibrate(head, logits, rows.targets)
        result = evaluate(head, logits, rows, splits.train.keys())
        metrics[name] = result.metrics
        whole, unseen = analyse(head, logits, rows, splits.train)
        details[name] = {"rows": result.rows, "per_class": result.per_class, **whole}
        if result.unseen is not None:
            metrics[f"{name}_unseen"] = result.unseen.metrics
            details[f"{name}_unseen"] = {"rows": result.unseen.rows, **unseen}
        if head.schema.task_type.has_labels:
            details[name]["calibration_error"] = {
                "before": calibration_error(replace(head, temperature=1), logits, rows.targets),
                "after": calibration_error(head, logits, rows.targets),
            }
    head.save(folder)
    keys = io.BytesIO()
    np.save(keys, np.unique(splits.train.keys()))
    write_bytes(folder.parent / TRAIN_KEYS, keys.getvalue())
    details |= {"temperature": head.temperature, "thresholds": head.thresholds}
    return Conclusion(metrics, details, seconds)


def class_weights(wanted: str, splits: Splits) -> Floats | None:
    """A weight for each label, or None."""
    if wanted == "none":
        return None
    if not isinstance(task := splits.schema.task_type, Classification):
        raise UserError(f"--class-weights needs classes, and this task is a {splits.schema.task}.")
    given = None if wanted == "balanced" else _parse(wanted, task.labels)
    return task.loss_weights(splits.train.targets, given)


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
