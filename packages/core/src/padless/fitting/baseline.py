"""The baseline of a run, so that a user sees what a network adds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from padless.data.holdout import FOLDS
from padless.data.splits import Splits
from padless.fitting.distilling import TaughtSplits, labelled_only
from padless.fitting.folds import FoldedSplits
from padless.fitting.settings import FEW_ROWS
from padless.models import dictionary, tfidf
from padless.models.base import score_rows
from padless.models.dictionary import Dictionary
from padless.models.tfidf import SECONDS, Tfidf
from padless.notices import waiting
from padless.tasks.base import Scores

_BY_NAME: dict[str, tuple[type[Tfidf | Dictionary], Callable[..., Scores]]] = {
    "TF-IDF": (Tfidf, tfidf.cross_validate),
    "dictionary": (Dictionary, dictionary.cross_validate),
}


@dataclass(frozen=True)
class TfidfScores:
    model: Tfidf | Dictionary
    logits: dict[str, Scores]
    """By split. Cross-validated, `valid` stands for all the training rows."""


@waiting("Scoring the baseline")
def score_tfidf(
    splits: Splits, seed: int, seconds: float = SECONDS, folds: bool = True
) -> TfidfScores:
    """Train the baseline. With `folds`, also cross-validate it if no rows are held out."""
    task, folds = splits.schema.task_type, folds and cross_validates(splits)
    splits = labelled_only(splits)
    kind, cross_validate = _BY_NAME[task.baseline_name]
    model = kind.fit(splits.train, task, seed, seconds)
    parts = {"valid": splits.valid, "test": splits.test}
    logits = {
        name: score_rows(model, rows.inputs).logits
        for name, rows in parts.items()
        if rows is not None
    }
    if folds:
        logits["valid"] = cross_validate(splits.train, task, seed, seconds)
    return TfidfScores(model, logits)


def cross_validates(splits: Splits) -> bool:
    """Whether a linear model's score is estimated on the training rows."""
    few = len(splits.train) < FEW_ROWS and len(np.unique(splits.train.units())) >= FOLDS
    return splits.valid is None and few and not isinstance(splits, FoldedSplits | TaughtSplits)
