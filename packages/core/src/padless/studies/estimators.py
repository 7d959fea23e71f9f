"""The TF-IDF baseline as a scikit-learn estimator."""

from padless.api.estimators import ClassifierEstimator
from padless.data.options import ReadOptions
from padless.studies.baseline import USED, Baseline


class TfidfClassifier(ClassifierEstimator):
    """A linear model on TF-IDF, for texts or pairs, with one label or several for each row.

    Keywords are the flags of `padless baseline` with underscores, and None means the default.
    `verbose=True` shows progress.
    """

    TRAINER = Baseline

    @classmethod
    def _setting_names(cls) -> list[str]:
        return sorted(USED | set(ReadOptions.model_fields))
