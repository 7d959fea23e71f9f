"""Scores that take no network, so that a user sees what a network adds."""

from dataclasses import dataclass

import numpy as np

from padless.classify.distilling import TaughtSplits, labelled_only
from padless.classify.head import Scores
from padless.classify.linear import FOLDS
from padless.classify.pooled import FoldedSplits
from padless.classify.scoring import score
from padless.classify.settings import FEW_ROWS
from padless.classify.tfidf import SECONDS, Tfidf, cross_validate
from padless.data.examples import Examples
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.notices import waiting


@dataclass(frozen=True)
class Baseline:
    # The commonest class, the commonest label as a list of one, or the mean.
    answer: str | list[str] | float
    metrics: dict[str, float]


def splits_baseline(splits: Splits) -> Baseline:
    """The commonest-class baseline on the validation rows, or failing those on training's."""
    scored = splits.train if splits.valid is None else splits.valid
    return commonest_baseline(splits.train, scored, splits.schema)


def commonest_baseline(train: Examples, scored: Examples, schema: Schema) -> Baseline:
    """The score of always giving training's commonest answer, in closed form.

    A constant has no correlation with anything, so regression has only `mse`.
    """
    task = schema.task_type
    if not task.has_labels:
        mean = float(train.targets.mean())
        return Baseline(mean, {"mse": float(np.mean((scored.targets - mean) ** 2))})
    best = int(task.label_counts(train.compact_targets).argmax())
    label, counts = schema.labels[best], task.label_counts(scored.compact_targets)
    hits, rows = int(counts[best]), len(scored)
    f1 = 2 * hits / (rows + hits)
    # As elsewhere, the mean is over the labels that occur as the truth or as an answer.
    macro_f1 = f1 / (int(np.count_nonzero(counts)) + (hits == 0))
    if task.many_labels:
        micro_f1 = 2 * hits / (rows + int(counts.sum()))
        return Baseline([label], {"micro_f1": micro_f1, "macro_f1": macro_f1})
    metrics = {"accuracy": hits / rows}
    if task.binary:
        metrics["f1"] = f1 if label == (schema.positive_label or schema.labels[1]) else 0.0
    return Baseline(label, metrics | {"macro_f1": macro_f1, "mcc": 0.0})


@dataclass(frozen=True)
class TfidfScores:
    model: Tfidf
    logits: dict[str, Scores]
    """By split. Cross-validated, `valid` stands for all the training rows."""

    def describe(self, splits: Splits) -> str:
        return "Trained the TF-IDF baseline."


@waiting("Scoring the TF-IDF baseline")
def score_tfidf(
    splits: Splits, seed: int, seconds: float = SECONDS, folds: bool = True
) -> TfidfScores:
    """With `folds`, few rows that lack validation data are cross-validated."""
    task, folds = splits.schema.task_type, folds and cross_validates(splits)
    splits = labelled_only(splits)
    model = Tfidf.fit(splits.train, task, seed, seconds)
    parts = {"valid": splits.valid, "test": splits.test}
    logits = {name: score(model, rows) for name, rows in parts.items() if rows is not None}
    if folds:
        logits["valid"] = cross_validate(splits.train, task, seed, seconds)
    return TfidfScores(model, logits)


def cross_validates(splits: Splits) -> bool:
    """Whether a linear model's score is estimated on the training rows."""
    few = len(splits.train) < FEW_ROWS and len(np.unique(splits.train.units())) >= FOLDS
    return splits.valid is None and few and not isinstance(splits, FoldedSplits | TaughtSplits)
