"""`train`, from the splits to the finished run."""

from dataclasses import replace
from functools import partial

from ms_lstm.msrun import expose_npus, is_scheduler, msrun_ranks
from ms_lstm.placement import place
from ms_lstm.preparation import Prepared, prepare
from ms_lstm.settings import Settings
from padless.classify.distilling import training_targets
from padless.classify.forgetting import refuse_forgetting
from padless.classify.training import classifier_experiment, fit_classifier
from padless.data.splits import Splits
from padless.devices.diagnosis import diagnosed
from padless.devices.placement import Placement
from padless.notices import silenced
from padless.runs.experiment import Experiment, keep_released
from padless.runs.record import TrainResult
from padless.training.fit import memory_advice
from padless.training.launch import count_devices, on_devices
from padless.training.learner import launched_size


def train(settings: Settings, splits: Splits) -> TrainResult | None:
    if not settings.folds:  # a fold may lack a rare label, so `asked_experiment` checks the whole
        refuse_forgetting(settings, splits, "ms-lstm")
    placement = place(settings.device, settings.devices, settings.precision)
    if is_scheduler():
        from ms_lstm.world import connect

        connect(placement.kind)
        return None
    settings = keep_released(settings, lambda former: _plan(former, splits, placement)[0])
    experiment, prepared = _plan(settings, splits, placement)
    job = partial(_train_rank, experiment, splits, prepared)
    return on_devices(job, placement, partial(msrun_ranks, placement.kind))


def asked_experiment(settings: Settings, splits: Splits) -> Experiment:
    refuse_forgetting(settings, splits, "ms-lstm")
    placement = place(settings.device, settings.devices, settings.precision)
    with silenced():
        return _plan(settings, splits, placement)[0]


def _plan(settings: Settings, splits: Splits, placement: Placement) -> tuple[Experiment, Prepared]:
    with memory_advice(settings.MEMORY_ADVICE):
        prepared = prepare(settings, splits, count_devices(placement))
    experiment = classifier_experiment("ms_lstm", prepared.settings, splits, placement)
    if prepared.embeddings:
        experiment = replace(experiment, data=experiment.data | {"embeddings": prepared.embeddings})
    return experiment, prepared


def _train_rank(experiment: Experiment, splits: Splits, prepared: Prepared) -> TrainResult | None:
    if experiment.placement.kind == "npu" and launched_size():
        expose_npus(experiment.placement.indexes)
    with diagnosed("ms_lstm"):
        from ms_lstm.learner import LstmLearner
        from ms_lstm.scorer import load_scorer
        from ms_lstm.world import join

        world = join(experiment.placement)
        build = partial(LstmLearner, prepared, training_targets(splits), experiment.schedule, world)
        return fit_classifier(experiment, splits, world, build, load_scorer)
