"""The automatic recipe's stages: choose an encoder, fit a head on it frozen, and fine-tune."""

import time
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from hf_trainer.choices import candidates, operations
from hf_trainer.pretrained import load_config, newest_revision
from hf_trainer.recipe.budget import Budget, Plan, untimed_plan
from hf_trainer.recipe.learner import FrozenHeadLearner
from hf_trainer.recipe.speed import from_first_rank, measure_speed, operations_a_second
from hf_trainer.settings import LONG_SECONDS, Settings
from hf_trainer.world import AccelerateWorld
from padless.data.splits import Splits
from padless.errors import UserError
from padless.fitting.distilling import labelled_only
from padless.fitting.experiments import planned_experiment
from padless.fitting.folds import pooled_of
from padless.fitting.hints import names_of, why_frozen
from padless.fitting.trainer import Fitted, run_updates
from padless.notices import chose, note
from padless.report.wording import duration
from padless.runs.experiment import Experiment
from padless.training.job import Job

# Fine-tuning stops early if the run would take this many times --time.
_LIMIT = 1.07
# Python starts before the clock does, and ends after it.
_UNSEEN_SECONDS = 1.5


@dataclass(frozen=True)
class Brief:
    """What every stage is given: the user's request, the data, the ranks and the start time."""

    asked: Experiment
    """With the settings as the user gave them, which name the run."""
    splits: Splits
    world: AccelerateWorld
    began: float

    @property
    def settings(self) -> Settings:
        return cast(Settings, self.asked.settings)

    def seconds_spent(self) -> float:
        return from_first_rank(self.world, time.time() - self.began + _UNSEEN_SECONDS)

    def seconds_left(self) -> float:
        assert self.settings.seconds
        return self.settings.seconds - self.seconds_spent()


@dataclass(frozen=True)
class Choice:
    plan: Plan
    """Up to the frozen pass. Without --time, that is all of it."""
    revision: str | None
    learner: FrozenHeadLearner
    budget: Budget

    def experiment(self, brief: Brief, more: Plan) -> Experiment:
        planned = planned_experiment(brief.asked, self.plan | more)
        return replace(planned, model_revision=self.revision)

    def seconds(self, experiment: Experiment) -> float:
        return self.budget.seconds(cast(Settings, experiment.settings), experiment.schedule)


def choose(brief: Brief) -> Choice | None:
    """Load the best encoder that there is time for, and time it. None if none fits into --time."""
    settings, splits, limit = brief.settings, brief.splits, brief.settings.seconds
    for model, reason in _models(brief):
        if reason:
            chose("model", model, "--model", reason)
        plan = {"model": model} | untimed_plan(
            settings, splits, load_config(model), brief.world.size
        )
        revision = newest_revision(model)
        experiment = replace(planned_experiment(brief.asked, plan), model_revision=revision)
        learner = FrozenHeadLearner(experiment, splits, brief.world)
        speed = measure_speed(learner, splits, min(0.035 * (limit or 0), 40) or 0.6)
        budget = Budget(splits, speed, experiment.schedule)
        frozen_pass = budget.plan_frozen_pass(settings, brief.seconds_left()) if limit else {}
        if frozen_pass is not None:
            return Choice(plan | frozen_pass, revision, learner, budget)
    return None


def freeze(brief: Brief, choice: Choice) -> Experiment:
    """Fit the head on the frozen encoder, and plan the updates in the time that is then left."""
    experiment, budget, limit = choice.experiment(brief, {}), choice.budget, brief.settings.seconds
    settings = cast(Settings, experiment.settings)
    if not limit:
        seconds = brief.seconds_spent() + choice.seconds(experiment)
        more = " For the best model in less, give a limit such as --time 10m."
        note(f"This run will take about {duration(seconds)}.{more * (seconds > LONG_SECONDS)}")
    assert settings.frozen_rows
    _announce_head(settings, brief.splits)
    choice.learner.fit_head(settings.frozen_rows)
    if limit:
        updates = budget.plan_updates(brief.settings, choice.plan, brief.seconds_left())
        ending = budget.ending(settings) + budget.pause(settings.eval_rows)
        deadline = brief.began + _LIMIT * limit - _UNSEEN_SECONDS - ending
        experiment = replace(choice.experiment(brief, updates), deadline=deadline)
        left = choice.seconds(experiment) - budget.frozen_pass(settings)
        is_enough = experiment.schedule.steps == budget.most_updates(settings)
        more = " More updates would not help." * is_enough
        note(f"This run will take about {duration(brief.seconds_spent() + left)}.{more}")
    schedule = choice.learner.plan.schedule = experiment.schedule
    epochs = schedule.steps / schedule.steps_per_epoch
    length = f"{schedule.steps:,} updates ({epochs:.1f} epochs) at a rate of {settings.lr:.2g}"
    if not schedule.steps and (reason := why_frozen(settings, brief.splits)):
        rows = "the old rows" if brief.splits.kept_labels else "more rows"
        chose("fine-tuning", "none", f"{rows} or --folds" if settings.has_goals else rows, reason)
    else:
        flags = "--time or --lr" if limit else "--epochs, --lr or --time"
        chose("fine-tuning", length if schedule.steps else "none", flags)
    return experiment


def tune(job: Job, brief: Brief, ready: FrozenHeadLearner | None) -> Fitted | None:
    """Make the plan's updates. A resumed run has no learner `ready`, and builds its own."""
    splits = brief.splits
    rows = cast(Settings, job.experiment.settings).frozen_rows or len(splits.train)
    learner, fitted = run_updates(
        job,
        splits,
        build=lambda: ready or FrozenHeadLearner(job.experiment, splits, brief.world),
        start=lambda learner: None if ready else learner.fit_head(rows),
    )
    return replace(fitted, estimate=learner.estimate, frozen=learner.frozen) if fitted else None


def is_resumed(experiment: Experiment, world: AccelerateWorld) -> bool:
    """Whether the run has recorded its plan already. All ranks must find the same."""
    with_plan = world.total(np.array([bool(experiment.plan)], dtype=np.float64))[0]
    if with_plan not in (0, world.size):
        raise UserError(
            "Only some ranks can see the run folder. To resume on several machines, put it on "
            "shared storage or copy it to each."
        )
    return bool(with_plan)


def forecast(brief: Brief, choice: Choice) -> tuple[Experiment, float]:
    """What `freeze` and `tune` would do, and the run's seconds from start to end."""
    updates = {}
    if brief.settings.seconds:
        planned = brief.settings.model_copy(update=choice.plan)
        left = brief.seconds_left() - choice.budget.frozen_pass(planned)
        updates = choice.budget.plan_updates(brief.settings, choice.plan, left)
    experiment = choice.experiment(brief, updates)
    return experiment, brief.seconds_spent() + choice.seconds(experiment)


def _announce_head(settings: Settings, splits: Splits) -> None:
    rows = settings.frozen_rows or 0
    if names := names_of(settings, splits):
        used = f"{sum(map(bool, names)):,} of {len(names):,}"
        chose("Label names", f"learning from {used}", "--no-label-names", "as there are few rows")
    if splits.unlabelled is not None:
        rows = min(rows, len(labelled_only(splits).train))
        count = min(settings.unlabelled_rows or 0, len(splits.unlabelled))
        chose("Unlabelled texts", f"learning from {count:,}", "--unlabelled-rows")
    note(f"Fitting the head on the frozen encoder, with {rows:,} rows.")


def _models(brief: Brief) -> list[tuple[str, str]]:
    """The encoders to try in turn, each with the reason for it."""
    splits, placement = brief.splits, brief.asked.placement
    if brief.settings.model is not None:
        return [(brief.settings.model, "")]
    if (pooled := pooled_of(splits)) and pooled.model:
        return [(pooled.model, "as in the folds")]
    timed = bool(brief.settings.seconds)
    found = candidates(splits, placement.kind, timed)
    if timed:
        affordable = operations_a_second(brief.world, placement.precision) * brief.seconds_left()
        fitting = [one for one in found if operations(one, splits) <= affordable]
        quickest = found[-1:] if operations(found[-1], splits) <= 4 * affordable else []
        found = fitting or quickest
    return [(one.name, one.reason) for one in found]
