"""A bag-of-words classifier in NumPy: a real learner for testing the core without a framework."""

import zlib
from functools import partial

import numpy as np

from padless.batching import BatchPlan, step_seed
from padless.classify.api import BaseClassifier
from padless.classify.distilling import training_targets
from padless.classify.scoring import Outputs
from padless.classify.settings import ClassifierSettings
from padless.classify.training import classifier_experiment, fit_classifier
from padless.devices.placement import Placement
from padless.runs.experiment import keep_released
from padless.training.learner import Alone, Update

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


class ToyScorer:
    def __init__(self, weights):
        self.weights = weights

    def logits(self, texts, text_pairs=None):
        return count_words(texts, text_pairs) @ self.weights

    def outputs(self, texts, text_pairs=None):
        return Outputs(self.logits(texts, text_pairs), count_words(texts, text_pairs))


class ToyLearner(ToyScorer):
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
        if schema.task == "regression":
            error = x @ self.weights - targets[:, None]
        else:
            wanted = np.eye(schema.outputs)[targets] if targets.ndim == 1 else targets
            error = schema.task_type.probabilities(x @ self.weights) - wanted
        self.momentum = 0.5 * self.momentum + x.T @ error / len(rows)
        self.weights = self.weights - lr * self.momentum
        return Update(float((error**2).mean()), len(rows), int(self.lengths[rows].sum()))

    def save_checkpoint(self, folder):
        np.save(folder / "state.npy", [self.weights, self.momentum])

    def load_checkpoint(self, folder):
        self.weights, self.momentum = np.load(folder / "state.npy")

    def save_model(self, folder):
        np.save(folder / "weights.npy", self.weights)


class Toy(BaseClassifier):
    PACKAGE = "hf_trainer"
    SETTINGS = ToySettings
    LEARNER = ToyLearner

    def _fit(self, settings, splits):
        placement = Placement("cpu", (0,), "fp32", "test")
        plan = partial(classifier_experiment, self.PACKAGE, splits=splits, placement=placement)
        experiment = plan(keep_released(settings, plan))
        return fit_classifier(
            experiment, splits, Alone(), lambda: self.LEARNER(experiment, splits), self._open
        )

    def _asked(self, settings, splits):
        placement = Placement("cpu", (0,), "fp32", "test")
        return classifier_experiment(self.PACKAGE, settings, splits, placement)

    def _open(self, folder):
        return ToyScorer(np.load(folder / "weights.npy"))


def count_words(texts, text_pairs):
    counts = np.zeros((len(texts), BUCKETS))
    for row, text in enumerate(texts):
        words = text.split() + (text_pairs[row].split() if text_pairs else [])
        for word in words:
            counts[row, zlib.crc32(word.encode()) % BUCKETS] += len(words) ** -0.5
    return counts
