"""The LSTM's recipe, as a trainer for the core's `train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

from ms_lstm.msrun import expose_npus, is_scheduler, msrun_ranks
from ms_lstm.placement import place
from ms_lstm.preparation import Prepared, prepare
from ms_lstm.settings import Settings
from padless.data.splits import Splits
from padless.devices.diagnosis import diagnosed
from padless.fitting.distilling import training_targets
from padless.fitting.experiments import classifier_experiment
from padless.fitting.trainer import Fitted, Recipes, Trainer, run_updates
from padless.fitting.updating import refuse_forgetting
from padless.training.job import Job
from padless.training.launch import Launcher, count_devices
from padless.training.learner import World, launched_size

if TYPE_CHECKING:
    from ms_lstm.world import Ranks


@dataclass
class LstmTrainer(Trainer):
    prepared: Prepared

    @property
    def launcher(self) -> Launcher:
        return partial(msrun_ranks, self.experiment.placement.kind)

    @contextmanager
    def join(self) -> Iterator[World]:
        placement = self.experiment.placement
        if placement.kind == "npu" and launched_size():
            expose_npus(placement.indexes)
        with diagnosed("ms_lstm"):
            from ms_lstm.world import join

            yield join(placement)

    def fit(self, job: Job) -> Fitted | None:
        from ms_lstm.learner import LstmLearner

        targets, world = training_targets(self.splits), cast("Ranks", job.world)
        build = partial(LstmLearner, self.prepared, targets, job.experiment.schedule, world)
        return run_updates(job, self.splits, build)[1]


def choose_trainer(settings: Settings, splits: Splits, began: float) -> LstmTrainer:
    placement = place(settings.device, settings.devices, settings.precision)
    if is_scheduler():
        from ms_lstm.world import connect

        connect(placement.kind)  # which never returns
    prepared = prepare(settings, splits, count_devices(placement))
    experiment = classifier_experiment("ms_lstm", prepared.settings, splits, placement)
    if prepared.embeddings:
        experiment = replace(experiment, data=experiment.data | {"embeddings": prepared.embeddings})
    return LstmTrainer(experiment, splits, prepared)


def check(settings: Settings, splits: Splits) -> None:
    splits.schema.task_type.require_one_answer("The LSTM", "Use `hf-trainer train`.")
    refuse_forgetting(settings, splits, "ms-lstm")


RECIPES = Recipes("ms_lstm", choose_trainer, check)
