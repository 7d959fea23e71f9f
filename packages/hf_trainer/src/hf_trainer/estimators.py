"""Encoders as scikit-learn estimators."""

from hf_trainer.api import Classifier
from padless.api.estimators import ClassifierEstimator, RegressorEstimator


class TextClassifier(ClassifierEstimator):
    """A BERT-style classifier of texts or pairs, with one label or several for each row.

    Keywords are the flags of `hf-trainer train` with underscores, and None means the default.
    `epochs=0` fits only a head, on the frozen encoder. `verbose=True` shows progress.
    """

    TRAINER = Classifier


class TextRegressor(RegressorEstimator):
    """A BERT-style model that gives a number for each text or pair.

    It takes the keywords of `TextClassifier`.
    """

    TRAINER = Classifier
