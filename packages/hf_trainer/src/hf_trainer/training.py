"""From settings and data to a finished run."""

from functools import partial

from hf_trainer.choices import choose_model
from hf_trainer.settings import Settings
from padless.classify.training import class_weights, classifier_experiment, fit_classifier
from padless.data.splits import Splits
from padless.devices.placement import choose_placement
from padless.errors import UserError
from padless.notices import chose
from padless.runs.experiment import Experiment
from padless.runs.record import TrainResult
from padless.training.launch import on_devices, torch_ranks

_LORA_LR = 5e-4


def train(settings: Settings, splits: Splits) -> TrainResult | None:
    class_weights(settings.class_weights, splits)  # a mistake in them shows before a model loads
    if settings.lora_alpha and not settings.lora_rank:
        raise UserError("--lora-alpha needs --lora-rank, such as --lora-rank 8.")
    if settings.lora_rank and "lr" not in settings.model_fields_set:
        chose("learning rate", _LORA_LR, "--lr", "as LoRA needs a higher one")
        settings = settings.model_copy(update={"lr": _LORA_LR})
    settings = settings.model_copy(
        update={"model": choose_model(settings.model, splits.train.texts)}
    )
    placement = choose_placement(
        settings.device, settings.devices, settings.precision, "hf_trainer"
    )
    experiment = classifier_experiment("hf_trainer", settings, splits, placement)
    return on_devices(partial(_train_rank, experiment, splits), placement, torch_ranks)


def _train_rank(experiment: Experiment, splits: Splits) -> TrainResult | None:
    from hf_trainer.learner import EncoderLearner
    from hf_trainer.scorer import load_scorer
    from hf_trainer.world import join_world

    with join_world(experiment.placement) as world:
        return fit_classifier(
            experiment,
            splits,
            world,
            build=lambda: EncoderLearner(experiment, splits, world),
            load=lambda folder: load_scorer(folder, experiment.placement),
        )
