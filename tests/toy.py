"""A bag-of-words classifier in NumPy: a real learner for testing the core without a framework."""

import zlib
from dataclasses import dataclass

import numpy as np

from padless.api.classifier import BaseClassifier
from padless.batching import BatchPlan, step_seed
from padless.classify.scoring import Outputs
from padless.devices.placement import CPU, Placement
from padless.fitting.distilling import training_targets
from padless.fitting.experiments import classifier_experiment
from padless.fitting.settings import ClassifierSettings
from padless.fitting.trainer import Recipes, Trainer, run_updates
from padless.models.loading import KINDS
from padless.training.learner import Update

BUCKETS = 512
WORDS = ["the", "a", "room", "food", "film", "was", "quite", "today", "we", "it", "and", "very"]


def reviews(rows=120, seed=0, signals=(("bad", "awful"), ("good", "lovely"))):
    """(text, label) rows in which one word among random ones gives the label away."""
    random = np.random.default_rng(seed)
    made = []
    for row in range(rows):
        label, signal = signals[row % len(signals)]
        words = [*random.choice(WORDS, random.integers(4, 12)), signal]
        made.append((" ".join(random.permutation(words)), label))
    return made


class ToySettings(ClassifierSettings):
    lr: float = 1.0


KINDS["toy"] = __name__


def place(device, precision):
    return CPU


def load(folder, head, placement):
    return ToyModel(np.load(folder / "weights.npy"))


class ToyModel:
    kind = "toy"

    def __init__(self, weights):
        self.weights = weights

    def scores(self, inputs):
        counts = count_words(inputs.texts, inputs.text_pairs)
        return Outputs(counts @ self.weights, counts)


class ToyLearner(ToyModel):
    """SGD with momentum and dropout, so that a resumed run has state and randomness to restore."""

    def __init__(self, experiment, splits):
        super().__init__(np.zeros((BUCKETS, splits.schema.outputs)))
        self.momentum = np.zeros_like(self.weights)
        self.parameters = self.trainable = self.weights.size
        self.splits, self.seed = splits, experiment.settings.seed
        self.counts = count_words(splits.train.texts, splits.train.text_pairs)
        self.lengths = np.array([len(text.split()) for text in splits.train.texts])
        self.plan = BatchPlan(self.lengths, experiment.schedule, self.seed)

    def update(self, step, lr):
        rows, schema = self.plan.rows(step), self.splits.schema
        random = np.random.default_rng(step_seed(self.seed, step))
        x = self.counts[rows] * (random.random((len(rows), BUCKETS)) > 0.05)
        targets = training_targets(self.splits)[rows]
        error = schema.task_type.expected(x @ self.weights) - schema.task_type.as_outputs(targets)
        self.momentum = 0.5 * self.momentum + x.T @ error / len(rows)
        self.weights = self.weights - lr * self.momentum
        return Update(float((error**2).mean()), len(rows), int(self.lengths[rows].sum()))

    def save_checkpoint(self, folder):
        np.save(folder / "state.npy", [self.weights, self.momentum])

    def load_checkpoint(self, folder):
        self.weights, self.momentum = np.load(folder / "state.npy")

    def save_model(self, folder):
        np.save(folder / "weights.npy", self.weights)


@dataclass
class ToyTrainer(Trainer):
    learner: type

    def fit(self, job):
        return run_updates(job, self.splits, lambda: self.learner(job.experiment, self.splits))[1]


class Toy(BaseClassifier):
    PACKAGE = "hf_trainer"
    SETTINGS = ToySettings
    LEARNER = ToyLearner

    def _recipes(self):
        return Recipes(self.PACKAGE, self._choose_trainer)

    def _choose_trainer(self, settings, splits, began):
        placement = Placement("cpu", (0,), "fp32", "test")
        experiment = classifier_experiment(self.PACKAGE, settings, splits, placement)
        return ToyTrainer(experiment, splits, self.LEARNER)


def count_words(texts, text_pairs):
    counts = np.zeros((len(texts), BUCKETS))
    for row, text in enumerate(texts):
        words = text.split() + (text_pairs[row].split() if text_pairs else [])
        for word in words:
            counts[row, zlib.crc32(word.encode()) % BUCKETS] += len(words) ** -0.5
    return counts
