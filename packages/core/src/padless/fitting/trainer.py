"""What a recipe gives `train`, and the validation around a framework's updates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from padless.classify.ragged import gathered
from padless.data.examples import Examples
from padless.data.splits import Splits
from padless.devices.placement import for_scoring
from padless.fitting.baseline import TfidfScores, score_tfidf
from padless.fitting.boosting import Boosted, boost
from padless.fitting.distilling import labelled_only
from padless.fitting.hints import labels_without_rows
from padless.fitting.linear import Estimate, Frozen
from padless.fitting.parts import TFIDF, Candidate, columns_of, earlier_parts
from padless.fitting.settings import ClassifierSettings
from padless.models.base import Model, Savable, score_rows
from padless.models.head import Head
from padless.models.loading import load_model
from padless.models.tfidf import Tfidf
from padless.notices import warn
from padless.runs.experiment import Experiment
from padless.tasks.base import Answered, Floats, Scores
from padless.training.job import Job
from padless.training.launch import Launcher, torch_ranks
from padless.training.learner import Alone, Trainable, World


@dataclass(frozen=True)
class Fitted:
    """A trained model, and what its trainer already knows of it."""

    model: Model
    """As it was saved, so that the final scores are those that users will get."""
    head: Head
    valid_logits: Scores | None = None
    estimate: Estimate | None = None
    """It stands in for validation data."""
    frozen: Frozen | None = None
    own_vectors: Frozen | None = None
    """Of training rows, from the trainer's saved model."""
    test_logits: Scores | None = None
    others: tuple[Candidate, ...] = ()
    """More models that the recipe trained, to blend this one with."""
    parts: tuple["FittedPart", ...] = ()
    """After blending: all that was weighed, with the trainer's own model first."""
    bias: Floats | None = None

    @property
    def uses_own_model(self) -> bool:
        return not self.parts or bool(self.parts[0].weight)


@dataclass(frozen=True)
class FittedPart:
    name: str
    weight: float
    """0 if it was left out."""
    fitted: Fitted


@dataclass
class Trainer(ABC):
    """One recipe, for one experiment. It is pickled for each device, so it holds no framework."""

    experiment: Experiment
    splits: Splits

    @property
    def launcher(self) -> Launcher:
        """The function that starts the ranks for --devices."""
        return torch_ranks

    def join(self) -> AbstractContextManager[World]:
        """Take this rank's device, and meet the other ranks."""
        return nullcontext(Alone())

    @cached_property
    def baseline(self) -> TfidfScores:
        return score_tfidf(self.splits, self.experiment.settings.seed, folds=False)

    @property
    def compared_with(self) -> TfidfScores | None:
        """The baseline, unless nobody will see it, or fewer than two labels have rows."""
        settings = cast(ClassifierSettings, self.experiment.settings)
        is_unseen = settings.is_temporary and not (settings.folds or self.blends)
        can_learn = len(self.splits.schema.labels) - len(labels_without_rows(self.splits)) > 1
        return None if is_unseen or (self.splits.descriptions and not can_learn) else self.baseline

    @cached_property
    def columns(self) -> Boosted | None:
        """The trees on --extra-columns. They would only ever speak against a label without rows."""
        if not self.splits.schema.extra_columns or labels_without_rows(self.splits):
            return None
        train, task = labelled_only(self.splits).train, self.splits.schema.task_type
        return boost(train, task, self.experiment.settings.seed)

    @property
    def blends(self) -> bool:
        """Whether TF-IDF, and the parts of a model that is being updated, may join its model."""
        return False

    @property
    def label_weights(self) -> Floats | None:
        return None

    def other_parts(self, experiment: Experiment, fitted: Fitted) -> list[Candidate]:
        """The models to weigh against the one that `fit` gave."""
        parts = list(fitted.others)
        if self.blends and fitted.head.kind != Tfidf.kind:
            # TF-IDF would only ever speak against a label that it has no row of.
            if (tfidf := self.compared_with) and not labels_without_rows(self.splits):
                parts.insert(0, Candidate.of(TFIDF, tfidf.model, fitted.head, tfidf.logits))
            parts += earlier_parts(experiment, self.splits)
        return parts + (
            [columns_of(self.columns, self.splits, fitted.head)] if self.columns else []
        )

    @abstractmethod
    def fit(self, job: Job) -> Fitted | None:
        """Write the run's `best_model/`. Ranks other than the first return None."""


@dataclass
class TfidfTrainer(Trainer):
    """A run of no updates, whose model is the baseline itself."""

    seconds: float
    """About how long fitting may take."""

    @cached_property
    def baseline(self) -> TfidfScores:
        return score_tfidf(self.splits, self.experiment.settings.seed, self.seconds)

    def fit(self, job: Job) -> Fitted:
        return keep_baseline(job, self.splits, self.baseline)


@dataclass(frozen=True)
class Recipes:
    """How a package trains."""

    package: str
    choose_trainer: Callable[[Any, Splits, float], Trainer]
    """From the settings, the data and the `time.time()` from which --time counts."""
    check: Callable[[Any, Splits], None] = lambda settings, splits: None
    """Refuses what the package cannot train, before any run is touched."""


class TrainableModel(Trainable, Savable, Protocol):
    """A network in training. Its `scores` use the current weights, without dropout."""


T = TypeVar("T", bound=TrainableModel)


def run_updates(
    job: Job,
    splits: Splits,
    build: Callable[[], T],
    start: Callable[[T], None] = lambda learner: None,
) -> tuple[T, Fitted | None]:
    """Train, validate and keep the best model. `start` prepares a learner with no checkpoint."""
    settings, watched = cast(ClassifierSettings, job.experiment.settings), splits.valid
    if watched is not None and (settings.eval_rows or len(watched)) < len(watched):
        order = np.random.default_rng(settings.seed).permutation(len(watched))
        watched = watched.take(np.sort(order[: settings.eval_rows]))

    def validating() -> _Validating[T]:
        inner = build()
        return _Validating(inner, _head(job, inner, splits), watched, job.world)

    learner = job.train(validating, lambda outer: start(outer.inner))
    if job.world.rank:
        return learner.inner, None
    placement = for_scoring(job.experiment.placement, settings.precision)
    model = load_model(job.best_model, placement, learner.head)
    known = learner.saved if watched is splits.valid else None
    return learner.inner, Fitted(model, learner.head, known)


def keep_baseline(job: Job, splits: Splits, baseline: TfidfScores) -> Fitted:
    """Make the baseline the run's own."""
    model, rows, estimate = baseline.model, len(splits.train), None
    if model.rows < rows:
        warn(f"To bound its time, it trained on {model.rows:,} of the {rows:,} rows.")
    if splits.valid is None and "valid" in baseline.logits:
        name = splits.schema.task_type.baseline_name
        estimate = Estimate(np.arange(rows), baseline.logits["valid"], f"the {name} model")
    head = _head(job, model, splits)

    def save(folder: Path) -> None:
        model.save_model(folder)
        head.save(folder)

    job.keep(save, model.parameters)
    return Fitted(model, head, estimate=estimate)


def _head(job: Job, model: Savable, splits: Splits) -> Head:
    long_texts = cast(ClassifierSettings, job.experiment.settings).long_texts or "cut"
    return Head(job.experiment.package, model.kind, splits.schema, long_texts=long_texts)


class _Validating(Generic[T]):
    """A `Learner` made of a `TrainableModel` and validation rows."""

    def __init__(self, inner: T, head: Head, valid: Examples | None, world: World) -> None:
        self.inner, self.head, self.valid, self.world = inner, head, valid, world
        self.parameters, self.trainable = inner.parameters, inner.trainable
        self.update, self.save_checkpoint = inner.update, inner.save_checkpoint
        self.load_checkpoint = inner.load_checkpoint
        self.latest: Scores | None = None
        self.saved: Scores | None = None

    def validate(self) -> Mapping[str, float]:
        valid, task = self.valid, self.head.schema.task_type
        assert valid is not None
        mine = np.arange(self.world.rank, len(valid), self.world.size)
        # A rank without rows scores the first, to learn the shape.
        own = score_rows(self.inner, valid.inputs[mine.tolist() or [0]]).logits
        logits = self.latest = gathered(own, mine, len(valid), self.world.total)
        return task.all_metrics(Answered(logits, task.decide(logits), valid.targets))

    def save_model(self, folder: Path) -> None:
        self.inner.save_model(folder)
        self.head.save(folder)
        self.saved = self.latest
