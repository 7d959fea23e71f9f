"""Plan a run of the automatic recipe, or take up its recorded plan, and carry it out."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import cast

import numpy as np

from hf_trainer.pretrained import load_config, newest_revision
from hf_trainer.recipe.budget import Budget, Plan, untimed_plan
from hf_trainer.recipe.encoders import candidates, operations
from hf_trainer.recipe.learner import FrozenHeadLearner
from hf_trainer.recipe.speed import from_first_rank, measure_speed, operations_a_second
from hf_trainer.scorer import load_scorer
from hf_trainer.settings import LONG_SECONDS, Settings
from hf_trainer.world import AccelerateWorld
from padless.classify import tfidf
from padless.classify.baselines import TfidfScores, score_tfidf
from padless.classify.pooled import pooled_of
from padless.classify.training import classifier_experiment, fit_classifier, planned_experiment
from padless.classify.updating import absent_labels
from padless.data.splits import Splits
from padless.devices.placement import Placement, for_scoring
from padless.errors import UserError
from padless.notices import chose, note
from padless.report.wording import duration
from padless.runs.experiment import Experiment
from padless.runs.folder import claim
from padless.runs.record import TrainResult

# Fine-tuning stops early if the run would take this many times --time.
_LIMIT = 1.07
# Python starts before the clock does, and ends after it.
_UNSEEN_SECONDS = 1.5


class TooShort(UserError):
    """No encoder fits into --time."""


@dataclass
class Recipe:
    request: Settings
    """As the user gave them, which is what names the run."""
    splits: Splits
    placement: Placement
    world: AccelerateWorld
    began: float
    _newest: Callable[[str], str | None] = field(default_factory=lambda: cache(newest_revision))

    def train(self, recorded: Plan | None) -> TrainResult | None:
        agreeing = self.world.total(np.array([recorded is not None], dtype=np.float64))[0]
        if agreeing not in (0, self.world.size):
            raise UserError(
                "Only some ranks can see the run folder. To resume on several machines, put it on "
                "shared storage or copy it to each."
            )
        if recorded is None:
            experiment, ready = self._begin()
        else:
            experiment, ready = self._experiment(self._resumed(recorded)), None
        rows = cast(Settings, experiment.settings).frozen_rows or len(self.splits.train)
        scoring = for_scoring(self.placement, self.request.precision)
        return fit_classifier(
            experiment,
            self.splits,
            self.world,
            build=lambda: ready or FrozenHeadLearner(experiment, self.splits, self.world),
            load=lambda folder: load_scorer(folder, scoring),
            start=None if ready else lambda learner: learner.fit_head(rows),
            baseline=lambda: self.baseline,
        )

    def forecast(self) -> tuple[Experiment, float]:
        """What `train` would do, and its seconds from start to end."""
        plan, _, budget = self._prepare()
        if self.request.seconds:
            frozen = budget.frozen(plan.get("frozen_rows") or self.request.frozen_rows or 0)
            plan |= budget.plan_updates(self.request, plan, self._left() - frozen)
        experiment = self._experiment(plan)
        return experiment, self._spent() + _seconds(budget, experiment)

    @cached_property
    def baseline(self) -> TfidfScores:
        seconds = min(tfidf.SECONDS, (self.request.seconds or np.inf) / 15)
        return score_tfidf(self.splits, self.request.seed, seconds)

    def _begin(self) -> tuple[Experiment, FrozenHeadLearner]:
        """All that comes before the first update."""
        if not self.world.rank:
            with claim(self._experiment({})):  # a refusal comes before the work, not after it
                note(self.baseline.describe(self.splits))
        plan, learner, budget = self._prepare()
        settings = self.request.model_copy(update=plan)
        if not self.request.seconds:
            self._announce(self._spent() + _seconds(budget, self._experiment(plan)))
        assert settings.frozen_rows
        note(f"Fitting the head on the frozen encoder, with {settings.frozen_rows:,} rows.")
        learner.fit_head(settings.frozen_rows)
        deadline = None
        if limit := self.request.seconds:
            plan |= budget.plan_updates(self.request, plan, self._left())
            ending = budget.ending(settings) + budget.pause(settings.eval_rows)
            deadline = self.began + _LIMIT * limit - _UNSEEN_SECONDS - ending
        experiment = replace(self._experiment(plan), deadline=deadline)
        schedule = learner.plan.schedule = experiment.schedule
        if limit:
            left = _seconds(budget, experiment) - budget.frozen(settings.frozen_rows)
            early = schedule.steps == budget.most_updates
            self._announce(self._spent() + left, " More updates would not help." * early)
        epochs = schedule.steps / schedule.steps_per_epoch
        updates = f"{schedule.steps:,} updates ({epochs:.1f} epochs) at a rate of {settings.lr:.2g}"
        if not schedule.steps and absent_labels(self.splits):
            chose("fine-tuning", "none", "the old rows", "to keep the labels that have no rows")
        else:
            flags = "--time or --lr" if limit else "--epochs, --lr or --time"
            chose("fine-tuning", updates if schedule.steps else "none", flags)
        return experiment, learner

    def _prepare(self) -> tuple[Plan, FrozenHeadLearner, Budget]:
        """The plan up to the frozen pass. Without --time, that is all of it."""
        request, limit = self.request, self.request.seconds
        for model, reason in self._models():
            if reason:
                chose("model", model, "--model", reason)
            config = load_config(model)
            plan = {"model": model} | untimed_plan(request, self.splits, config, self.world.size)
            experiment = self._experiment(plan)
            learner = FrozenHeadLearner(experiment, self.splits, self.world)
            speed = measure_speed(learner, self.splits, min(0.035 * (limit or 0), 40) or 0.6)
            budget = Budget(self.splits, speed, experiment.schedule)
            frozen_pass = budget.plan_frozen_pass(request, self._left()) if limit else {}
            if frozen_pass is not None:
                return plan | frozen_pass, learner, budget
        raise TooShort

    def _models(self) -> list[tuple[str, str]]:
        if self.request.model is not None:
            return [(self.request.model, "")]
        if (pooled := pooled_of(self.splits)) and pooled.model:
            return [(pooled.model, "as in the folds")]
        timed = bool(self.request.seconds)
        found = candidates(self.splits, self.placement.kind, timed)
        if timed:
            affordable = operations_a_second(self.world, self.placement.precision) * self._left()
            fitting = [one for one in found if operations(one, self.splits) <= affordable]
            quickest = found[-1:] if operations(found[-1], self.splits) <= 4 * affordable else []
            found = fitting or quickest
        return [(one.name, one.reason) for one in found]

    def _resumed(self, recorded: Plan) -> Plan:
        """The user may lengthen a run, and move a local model."""
        plan = dict(recorded)
        if self.request.sets_length:
            plan.pop("max_steps", None)
        if self.request.model is not None:
            plan["model"] = self.request.model
        return plan

    def _experiment(self, plan: Plan) -> Experiment:
        asked = classifier_experiment("hf_trainer", self.request, self.splits, self.placement)
        experiment = planned_experiment(asked, plan)
        if model := plan.get("model"):
            return experiment.with_model_revision(partial(self._newest, model))
        return experiment

    def _announce(self, seconds: float, more: str = "") -> None:
        if seconds > LONG_SECONDS and not self.request.seconds:
            more = " For the best model in less, give a limit such as --time 10m."
        note(f"This run will take about {duration(seconds)}.{more}")

    def _spent(self) -> float:
        return from_first_rank(self.world, time.time() - self.began + _UNSEEN_SECONDS)

    def _left(self) -> float:
        assert self.request.seconds
        return self.request.seconds - self._spent()


def _seconds(budget: Budget, experiment: Experiment) -> float:
    return budget.seconds(cast(Settings, experiment.settings), experiment.schedule)
