"""From settings and data to a finished run, by either recipe."""

import time
from functools import partial
from typing import Any

from hf_trainer.choices import choose_model
from hf_trainer.settings import LORA_LR, Settings
from padless.classify.api import Splitter
from padless.classify.baselines import score_tfidf
from padless.classify.forgetting import refuse_forgetting
from padless.classify.training import class_weights, classifier_experiment, fit_classifier
from padless.data.splits import Splits
from padless.devices.placement import Placement, choose_placement
from padless.devices.request import read_request
from padless.errors import UserError
from padless.notices import chose, silenced, warn
from padless.runs.experiment import Experiment, keep_released
from padless.runs.record import RECORD, TrainResult, read_record
from padless.settings import flag
from padless.studies.baseline import train_baseline
from padless.training.fit import memory_advice
from padless.training.launch import on_devices, torch_ranks

# Importing torch and loading the smallest encoder takes about this long.
_FEWEST_SECONDS = 10


def settle(settings: Settings, plain_defaults: dict[str, Any], split: Splitter) -> Settings:
    """Decide on the recipe. A run that already exists keeps its own."""
    if _continues_plain_run(settings):
        chose("recipe", "plain", "--overwrite", f"as {settings.out} began with it")
        settings = settings.with_defaults({"recipe": "plain"})

    def complete(chosen: Settings) -> Settings:
        chosen = chosen.resolved()
        return chosen.with_defaults(plain_defaults) if chosen.recipe == "plain" else chosen

    def experiment_of(chosen: Settings) -> Experiment:
        chosen = complete(chosen)
        count = read_request(chosen.device, chosen.devices, "hf_trainer").count
        return _experiment(chosen, split(chosen), Placement("cpu", (0,) * count, "fp32", ""))

    if settings.recipe == "auto":
        settings = keep_released(settings, experiment_of)
    return complete(settings)


def train(settings: Settings, splits: Splits, began: float | None = None) -> TrainResult | None:
    """--time counts from `began`, a `time.time()`."""
    settings, began = settings.resolved(), began or time.time()
    class_weights(settings.class_weights, splits)  # a mistake in them shows before a model loads
    if not settings.folds:  # a fold may lack a rare label, so `asked_experiment` checks the whole
        check_old_labels(settings, splits)
    settings = with_choices(settings, splits)
    placement = place(settings, settings.devices)
    experiment = classifier_experiment("hf_trainer", settings, splits, placement)
    if settings.recipe == "plain":
        return on_devices(partial(_train_plain, experiment, splits), placement, torch_ranks)
    record = None if settings.overwrite else experiment.stored_record()
    plan = record.plan if record else None
    too_short = (settings.seconds or _FEWEST_SECONDS) < _FEWEST_SECONDS
    if experiment.schedule.devices == 1 and (plan["model"] is None if plan else too_short):
        return _give_baseline(experiment, splits)
    job = partial(_train_auto, settings, splits, placement, began, plan)
    return on_devices(job, placement, torch_ranks)


def asked_experiment(settings: Settings, splits: Splits) -> Experiment:
    """A mistake in the settings or the model's name shows here, before a run is replaced."""
    from hf_trainer.pretrained import load_config

    class_weights(settings.class_weights, splits)
    check_old_labels(settings, splits)
    placement = place(settings, settings.devices)
    with silenced():
        experiment = _experiment(settings.resolved(), splits, placement)
    if experiment.settings.model and (settings.overwrite or not experiment.stored_record()):
        load_config(str(experiment.settings.model))
    return experiment


def check_old_labels(settings: Settings, splits: Splits) -> None:
    """Labels without rows survive only if the encoder stays as it is."""
    asked = ["--recipe plain"] if settings.recipe == "plain" else []
    if settings.max_steps != 0:
        asked += [flag(name) for name in ("epochs", "max_steps") if settings.gives(name)]
    if asked:
        keeps = f"Without {' and '.join(asked)}, only the head is trained, which keeps them."
        refuse_forgetting(settings, splits, "hf-trainer", keeps)


def place(settings: Settings, devices: int | None) -> Placement:
    auto = settings.recipe == "auto"
    return choose_placement(settings.device, devices, settings.precision, "hf_trainer", auto)


def with_choices(settings: Settings, splits: Splits) -> Settings:
    """Fill in what names the run. The automatic recipe's own choices come later, in its plan."""
    plain = settings.recipe == "plain"
    if plain and settings.lora_rank and not settings.gives("lr"):
        chose("learning rate", LORA_LR, "--lr", "as LoRA needs a higher one")
        settings = settings.model_copy(update={"lr": LORA_LR})
    if not plain and settings.model is None:
        return settings
    return settings.model_copy(update={"model": choose_model(settings.model, splits.train.texts)})


def _experiment(settings: Settings, splits: Splits, placement: Placement) -> Experiment:
    return classifier_experiment("hf_trainer", with_choices(settings, splits), splits, placement)


def _continues_plain_run(settings: Settings) -> bool:
    """A length or a rate, with the --out of a plain run, goes on with that run."""
    names_recipe = any(map(settings.gives, ("recipe", "time", "frozen_rows")))
    if settings.out is None or settings.overwrite or names_recipe:
        return False
    out = settings.out.expanduser()
    if not (settings.sets_length or settings.gives("lr")) or not (out / RECORD).is_file():
        return False
    return bool(read_record(out, "hf_trainer").settings.get("recipe", "plain") == "plain")


def _train_plain(experiment: Experiment, splits: Splits) -> TrainResult | None:
    from hf_trainer.learner import EncoderLearner
    from hf_trainer.pretrained import newest_revision
    from hf_trainer.scorer import load_scorer
    from hf_trainer.world import join_world

    experiment = experiment.with_model_revision(
        partial(newest_revision, str(experiment.settings.model))
    )
    with join_world(experiment.placement) as world:
        return fit_classifier(
            experiment,
            splits,
            world,
            build=lambda: EncoderLearner(experiment, splits, world),
            load=lambda folder: load_scorer(folder, experiment.placement),
        )


def _train_auto(
    settings: Settings,
    splits: Splits,
    placement: Placement,
    began: float,
    plan: dict[str, Any] | None,
) -> TrainResult | None:
    from hf_trainer.recipe.run import Recipe, TooShort
    from hf_trainer.world import join_world

    with join_world(placement) as world, memory_advice(settings.MEMORY_ADVICE):
        recipe = Recipe(settings, splits, placement, world, began)
        try:
            return recipe.train(plan)
        except TooShort:
            if world.size > 1:
                raise UserError(
                    f"--time {settings.time} is too short for any encoder. Give more time, or "
                    "train the TF-IDF baseline alone with `padless baseline`."
                ) from None
            experiment = classifier_experiment("hf_trainer", settings, splits, placement)
            return _give_baseline(experiment, splits, recipe)


def _give_baseline(asked: Experiment, splits: Splits, recipe: Any = None) -> TrainResult | None:
    settings = asked.settings
    assert isinstance(settings, Settings)
    warn(
        f"--time {settings.time} is too short for any encoder on this data and machine, so the "
        "model is the TF-IDF baseline. Give more time for a better one."
    )
    fit = partial(score_tfidf, splits, settings.seed, (settings.seconds or 0) / 2)
    return train_baseline(asked, splits, lambda: recipe.baseline if recipe else fit())
