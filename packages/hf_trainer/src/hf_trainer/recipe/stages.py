"""The automatic recipe's stages: choose an encoder, fit a head on it frozen, and fine-tune."""

import time
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from hf_trainer.choices import (
    Encoder,
    candidates,
    depths_of,
    operations,
    second_model,
)
from hf_trainer.entities.learner import learner_for
from hf_trainer.pretrained import load_config, newest_revision
from hf_trainer.recipe.budget import (
    Budget,
    Plan,
    is_blind,
    token_cost,
    untimed_plan,
)
from hf_trainer.recipe.learner import FrozenHeadLearner
from hf_trainer.recipe.others import with_other_parts
from hf_trainer.recipe.reading import reading_plan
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
from padless.fitting.updating import absent_labels
from padless.notices import chose, note, warn
from padless.report.wording import duration
from padless.runs.experiment import Experiment
from padless.training.job import Job

# Fine-tuning stops early if the run would take this many times --time.
_LIMIT = 1.07
# Python starts before the clock does, and ends after it.
_UNSEEN_SECONDS = 1.5
_LATE_SHARE = 0.25
# A second encoder may take this share of the time left or, without --time, of a row's cost.
_SECOND_SHARE, _CHEAP = 0.25, 0.6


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

    def seconds_to_begin(self) -> float:
        """For the frozen encoder. After a slow start, a little late is better than none."""
        return max(self.seconds_left(), _LATE_SHARE * (self.settings.seconds or 0))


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
    for encoder in _encoders(brief):
        model, plan = encoder.name, dict[str, Any](model=encoder.name)
        if encoder.reason:
            chose("model", model, "--model", encoder.reason)
        if encoder.layers and not settings.layers:
            chose("layers", f"the first {encoder.layers}", "--layers", "as --time is short")
            plan["layers"] = encoder.layers
        config = load_config(model)
        plan |= untimed_plan(settings.model_copy(update=plan), splits, config, brief.world.size)
        plan |= reading_plan(settings, splits, model, config)
        revision = newest_revision(model)
        experiment = replace(planned_experiment(brief.asked, plan), model_revision=revision)
        learner = learner_for(splits, FrozenHeadLearner)(experiment, splits, brief.world)
        speed = measure_speed(learner, splits, min(0.035 * (limit or 0), 40) or 0.6)
        budget = Budget(splits, speed, experiment.schedule, is_blind(splits, config))
        frozen_pass = budget.plan_frozen_pass(settings, brief.seconds_to_begin()) if limit else {}
        if frozen_pass is not None:
            return _with_second(brief, Choice(plan | frozen_pass, revision, learner, budget))
    return None


def _with_second(brief: Brief, choice: Choice) -> Choice:
    """Plan a second encoder, if it adds little to the run's time."""
    settings, first = brief.settings, choice.learner.model.network.config
    name = second_model(settings, brief.splits, choice.plan["model"])
    if name is None or name == "none":
        return choice
    try:
        cost = token_cost(load_config(name)) / token_cost(first)
    except UserError:
        if settings.second_model:
            raise
        warn(f"{name} does not load, so the blend has no second encoder.")
        return choice
    budget, alone = replace(choice.budget, second_cost=cost), choice.experiment(brief, {})
    if settings.seconds:
        needed = choice.seconds(choice.experiment(brief, {"max_steps": 0}))
        spare = (brief.seconds_left() - needed) * (_SECOND_SHARE if alone.schedule.steps else 0.8)
        fits = budget.second() < spare
    else:  # no clock decides this, so that the run repeats
        fits = cost < _CHEAP or brief.splits.schema.pairs
    if not (fits or settings.second_model):
        return choice
    if not settings.second_model:
        chose("second encoder", name, "--second-model", "frozen, for the blend")
    return replace(choice, plan=choice.plan | {"second_model": name}, budget=budget)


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
        rows = "the old rows" if absent_labels(brief.splits) else "more rows"
        chose("fine-tuning", "none", f"{rows} or --folds" if settings.has_goals else rows, reason)
    else:
        flags = "--time or --lr" if limit else "--epochs, --lr or --time"
        chose("fine-tuning", length if schedule.steps else "none", flags)
    return experiment


def tune(job: Job, brief: Brief, ready: FrozenHeadLearner | None) -> Fitted | None:
    """Make the plan's updates. A resumed run has no learner `ready`, and builds its own."""
    splits = brief.splits
    rows = cast(Settings, job.experiment.settings).frozen_rows or len(splits.train)
    kind = learner_for(splits, FrozenHeadLearner)
    learner, fitted = run_updates(
        job,
        splits,
        build=lambda: ready or kind(job.experiment, splits, brief.world),
        start=lambda learner: None if ready else learner.fit_head(rows),
    )
    if fitted is None:
        return None
    fitted = replace(fitted, estimate=learner.estimate, frozen=learner.frozen)
    return with_other_parts(job, learner, fitted) if brief.settings.blend else fitted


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


def _encoders(brief: Brief) -> list[Encoder]:
    """The encoders to try in turn."""
    settings, splits, placement = brief.settings, brief.splits, brief.asked.placement
    timed = bool(settings.seconds)
    if settings.model is not None:
        found = depths_of(settings.model, "", splits)
    elif (pooled := pooled_of(splits)) and pooled.model:
        found = depths_of(pooled.model, "as in the folds", splits)
    else:
        found = candidates(splits, placement.kind, timed)
    if not timed or not found[-1].weights:
        return found[:1]
    affordable = operations_a_second(brief.world, placement.precision) * brief.seconds_to_begin()
    fitting = [one for one in found if operations(one, splits) <= affordable]
    quickest = found[-1:] if operations(found[-1], splits) <= 4 * affordable else []
    return fitting or quickest
