"""The two recipes, as trainers for the core's `train`."""

import math
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

from hf_trainer.choices import best_tagger, choose_model
from hf_trainer.settings import LORA_LR, Settings
from padless.data.splits import Splits
from padless.data.table import listed
from padless.devices.hardware import compute_threads
from padless.devices.placement import Placement, choose_placement
from padless.errors import UserError
from padless.fitting.baseline import TfidfScores, score_tfidf
from padless.fitting.distilling import labelled_only
from padless.fitting.experiments import (
    NO_UPDATES,
    class_weights,
    classifier_experiment,
    planned_experiment,
)
from padless.fitting.hints import labels_without_rows, names_of
from padless.fitting.trainer import (
    Fitted,
    Recipes,
    TfidfTrainer,
    Trainer,
    keep_baseline,
    run_updates,
)
from padless.fitting.updating import refuse_forgetting
from padless.models import tfidf
from padless.notices import chose, note, waiting, warn
from padless.runs.experiment import Experiment
from padless.settings import flag
from padless.tasks.base import Floats
from padless.training.child import Child, ChildFailed
from padless.training.job import Job
from padless.training.learner import World

if TYPE_CHECKING:
    from hf_trainer.world import AccelerateWorld

# Importing torch and loading the smallest encoder takes about this long.
_FEWEST_SECONDS = 10
_MOST_TO_COPY = 100_000
_BLENDED_SECONDS = 60
"""For TF-IDF as a part of the model, where a sample of the rows would cost accuracy."""


@dataclass
class PlainTrainer(Trainer):
    """Fine-tunes from a random head."""

    def join(self) -> AbstractContextManager[World]:
        from hf_trainer.world import join_world

        return join_world(self.experiment.placement)

    def fit(self, job: Job) -> Fitted | None:
        from hf_trainer.entities.learner import learner_for
        from hf_trainer.learner import EncoderLearner
        from hf_trainer.pretrained import newest_revision

        newest = partial(newest_revision, str(self.experiment.settings.model))
        job.replan(self.experiment.with_model_revision(newest))
        world, kind = cast("AccelerateWorld", job.world), learner_for(self.splits, EncoderLearner)
        return run_updates(job, self.splits, lambda: kind(job.experiment, self.splits, world))[1]


@dataclass
class AutoTrainer(PlainTrainer):
    """Chooses an encoder, fits a head on it while it is frozen, and fine-tunes from there."""

    asked: Experiment
    """Without a plan. `experiment` has the run's recorded plan, if there is one."""
    began: float

    _early: Future[bytes] | None = None

    @contextmanager
    def join(self) -> Iterator[World]:
        """Importing torch takes seconds on one core. Another trains the baseline meanwhile."""
        with ExitStack() as stack:
            is_alone = self.asked.schedule.devices == 1 and compute_threads() > 1
            if is_alone and "torch" not in sys.modules and len(self.splits.train) < _MOST_TO_COPY:
                pool = stack.enter_context(ThreadPoolExecutor(1))
                child = stack.enter_context(Child(self._baseline_job(), 1))
                self._early = pool.submit(child.pickled)
            yield stack.enter_context(super().join())

    @cached_property
    def baseline(self) -> TfidfScores:
        if self._early:
            with suppress(ChildFailed), waiting("Scoring the baseline"):
                return cast(TfidfScores, pickle.loads(self._early.result()))
        return self._baseline_job()()

    def _baseline_job(self) -> Callable[[], TfidfScores]:
        settings = cast(Settings, self.asked.settings)
        most = _BLENDED_SECONDS if self.blends else tfidf.SECONDS
        seconds = min(most, (settings.seconds or math.inf) / (8 if self.blends else 15))
        return partial(score_tfidf, self.splits, settings.seed, seconds)

    @property
    def blends(self) -> bool:
        return cast(Settings, self.asked.settings).blend

    @property
    def label_weights(self) -> Floats | None:
        return class_weights(cast(Settings, self.asked.settings).class_weights, self.splits)

    def fit(self, job: Job) -> Fitted | None:
        from hf_trainer.recipe.stages import Brief, choose, freeze, is_resumed, tune

        brief = Brief(self.asked, self.splits, cast("AccelerateWorld", job.world), self.began)
        if is_resumed(self.experiment, brief.world):
            return tune(job, brief, None)
        if not job.world.rank and (baseline := self.compared_with):  # first, so --time counts it
            name = self.splits.schema.task_type.baseline_name
            used, rows = baseline.model.rows, len(labelled_only(self.splits).train)
            sample = f", a sample of the {rows:,}, to bound its time" * (used < rows)
            note(f"Trained the {name} baseline on {used:,} rows{sample}.")
        if not job.world.rank and self.columns:
            note("Trained gradient boosting on the other columns.")
        if (choice := choose(brief)) is None:
            if job.world.size > 1 or (self.compared_with is None and self.splits.descriptions):
                raise UserError(
                    f"--time {brief.settings.time} is too short for any encoder. Give more time, "
                    "or train the baseline alone with `padless baseline`."
                )
            _warn_too_short(brief.settings, self.splits)
            job.replan(planned_experiment(self.asked, NO_UPDATES))
            return keep_baseline(job, self.splits, self.baseline)
        job.replan(freeze(brief, choice))
        return tune(job, brief, choice.learner)


def choose_trainer(settings: Settings, splits: Splits, began: float) -> Trainer:
    settings = with_choices(settings, splits)
    placement = place(settings, settings.devices)
    asked = classifier_experiment("hf_trainer", settings, splits, placement)
    if settings.recipe == "plain":
        return PlainTrainer(asked, splits)
    record = None if settings.overwrite else asked.stored_record()
    plan = dict(record.plan or {}) if record else {}
    too_short = (settings.seconds or _FEWEST_SECONDS) < _FEWEST_SECONDS
    too_short &= not labels_without_rows(splits)  # TF-IDF knows no label by its name
    if asked.schedule.devices == 1 and (plan == NO_UPDATES if plan else too_short):
        _warn_too_short(settings, splits)
        seconds = (settings.seconds or 0) / 2
        return TfidfTrainer(planned_experiment(asked, NO_UPDATES), splits, seconds)
    # The user may lengthen a run, and move a local model.
    if plan and settings.sets_length:
        plan.pop("max_steps", None)
    if plan and settings.model is not None:
        plan["model"] = settings.model
    revision = record.model_revision if record else None
    experiment = replace(planned_experiment(asked, plan), model_revision=revision)
    return AutoTrainer(experiment, splits, asked, began)


def check(settings: Settings, splits: Splits) -> None:
    """Refuse mistaken settings, before a model loads or a run is replaced."""
    class_weights(settings.class_weights, splits)
    if settings.second_model not in (None, "none"):
        splits.schema.task_type.require_one_answer("--second-model")
    if settings.given.get("long_texts") == "cut":
        splits.schema.task_type.require_one_answer("--long-texts cut")
    # Labels without rows survive only if the encoder stays as it is.
    asked = ["--recipe plain"] if settings.recipe == "plain" else []
    if not settings.stays_frozen:
        asked += [flag(name) for name in ("epochs", "max_steps") if settings.gives(name)]
    if asked and names_of(settings, splits) and (rowless := labels_without_rows(splits)):
        raise UserError(
            f"No row has {listed(rowless)}, so fine-tuning would forget what their names gave. "
            f"Leave out {' and '.join(asked)}, or label some rows of each."
        )
    if asked:
        keeps = f"Without {' and '.join(asked)}, only the head is trained, which keeps them."
        refuse_forgetting(settings, splits, "hf-trainer", keeps)
    if settings.folds and settings.overwrite and settings.model:  # folds load it only afterwards
        from hf_trainer.pretrained import load_config

        load_config(choose_model(settings.model, ()))


RECIPES = Recipes("hf_trainer", choose_trainer, check)


def place(settings: Settings, devices: int | None) -> Placement:
    auto = settings.recipe == "auto"
    return choose_placement(settings.device, devices, settings.precision, "hf_trainer", auto)


def with_choices(settings: Settings, splits: Splits) -> Settings:
    """Fill in what names the run. The automatic recipe's own choices come later, in its plan."""
    plain = settings.recipe == "plain"
    if plain and settings.lora_rank and not settings.gives("lr"):
        chose("learning rate", LORA_LR, "--lr", "as LoRA needs a higher one")
        settings = settings.model_copy(update={"lr": LORA_LR})
    if splits.schema.task_type.tags_words:
        fixed = {"blend": False, "familiarity_rows": 0, "long_texts": "windows"}
        settings = settings.model_copy(update=fixed)
        if plain:
            return settings.model_copy(update={"model": best_tagger(settings.model, splits)})
    if not plain and settings.model is None:
        return settings
    return settings.model_copy(update={"model": choose_model(settings.model, splits.train.texts)})


def _warn_too_short(settings: Settings, splits: Splits) -> None:
    warn(
        f"--time {settings.time} is too short for any encoder on this data and machine, so the "
        f"model is the {splits.schema.task_type.baseline_name} baseline. Give more time for a "
        "better one."
    )
