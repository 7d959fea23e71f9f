"""For `plan`: what either recipe would do with the data, and how long that takes here."""

import time
from typing import cast

from hf_trainer.choices import candidates
from hf_trainer.entities.learner import learner_for
from hf_trainer.learner import EncoderLearner
from hf_trainer.pretrained import load_config
from hf_trainer.recipe import stages
from hf_trainer.recipe.budget import Budget, untimed_plan
from hf_trainer.recipe.reading import reading_plan
from hf_trainer.recipe.speed import measure_speed
from hf_trainer.settings import Settings
from hf_trainer.training import place, with_choices
from hf_trainer.world import join_world
from padless.data.splits import Splits
from padless.devices.request import read_request
from padless.errors import UserError
from padless.fitting.experiments import NO_UPDATES, classifier_experiment
from padless.models.tfidf import fitting_seconds
from padless.notices import note


def forecast(
    settings: Settings, splits: Splits, devices: int, began: float
) -> tuple[Settings, float | None]:
    """The settings with the recipe's choices, and the seconds if one local device will train."""
    settings = with_choices(settings, splits)
    try:
        if devices > 1:
            raise UserError("it is measured on one device")
        placement = place(settings, None)
    except UserError as error:
        if settings.time:
            raise UserError(f"A run with --time cannot be planned ahead: {error}") from None
        note(f"There is no forecast of the time: {error}")
        return _untimed(settings, splits, devices), None
    baseline = fitting_seconds(splits.train, splits.schema.task_type)
    began -= baseline if splits.valid else 3 * baseline  # as if it had been trained by now
    with join_world(placement) as world:
        experiment = classifier_experiment("hf_trainer", settings, splits, placement)
        if settings.recipe == "auto":
            brief = stages.Brief(experiment, splits, world, began)
            if (choice := stages.choose(brief)) is None:
                return settings.model_copy(update=NO_UPDATES), 2 + baseline
            experiment, seconds = stages.forecast(brief, choice)
            return cast(Settings, experiment.settings), seconds
        learner = learner_for(splits, EncoderLearner)(experiment, splits, world)
        speed = measure_speed(learner, splits)
        budget = Budget(splits, speed, experiment.schedule)
        return settings, time.time() - began + budget.seconds(settings, experiment.schedule)


def _untimed(settings: Settings, splits: Splits, devices: int) -> Settings:
    if settings.recipe == "plain":
        return settings
    kind = read_request(settings.device, settings.devices, "hf_trainer").kind or "cuda"
    model = settings.model or candidates(splits, kind, timed=False)[0].name
    plan = untimed_plan(settings, splits, config := load_config(model), devices)
    plan |= reading_plan(settings, splits, model, config)
    return settings.model_copy(update=plan | {"model": model})
