"""hf_trainer's learner on its own, outside a run."""

from contextlib import contextmanager

import numpy as np

from hf_trainer.learner import EncoderLearner
from hf_trainer.settings import Settings
from hf_trainer.world import join_world
from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.devices.placement import choose_placement
from padless.fitting.experiments import classifier_experiment
from toy import reviews


@contextmanager
def open_learner(model, rows=None, device="cpu", precision="fp32", **settings):
    texts, labels = zip(*(rows or reviews(70)), strict=True)
    examples = Examples(Inputs(list(texts)), np.array([int(label == "good") for label in labels]))
    splits = Splits(examples, None, None, Schema("single-label", ("bad", "good")))
    placement = choose_placement(device, None, precision, "hf_trainer")
    settings = Settings(model=model).model_copy(update=settings)
    with join_world(placement) as world:
        experiment = classifier_experiment("hf_trainer", settings, splits, placement)
        yield EncoderLearner(experiment, splits, world)


def weights_of(learner):
    return {name: value.clone() for name, value in learner.model.network.state_dict().items()}
