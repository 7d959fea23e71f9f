"""Scores that take no network, so that a user sees what a network adds."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.data.checks import class_counts
from padless.data.examples import Examples
from padless.data.language import detect_language
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.errors import UserError

_MAX_FEATURES = 200_000
# Weights are features times labels, of eight bytes each.
_MAX_WEIGHTS = 50_000_000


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
    if schema.task == "regression":
        mean = float(train.targets.mean())
        return Baseline(mean, {"mse": float(np.mean((scored.targets - mean) ** 2))})
    best = int(class_counts(train, schema).argmax())
    label, counts = schema.labels[best], class_counts(scored, schema)
    hits, rows = int(counts[best]), len(scored)
    f1 = 2 * hits / (rows + hits)
    # As elsewhere, the mean is over the labels that occur as the truth or as an answer.
    macro_f1 = f1 / (int(np.count_nonzero(counts)) + (hits == 0))
    if schema.task == "multi-label":
        micro_f1 = 2 * hits / (rows + int(counts.sum()))
        return Baseline([label], {"micro_f1": micro_f1, "macro_f1": macro_f1})
    metrics = {"accuracy": hits / rows}
    if len(schema.labels) == 2:
        metrics["f1"] = f1 if label == (schema.positive_label or schema.labels[1]) else 0.0
    return Baseline(label, metrics | {"macro_f1": macro_f1, "mcc": 0.0})


def tfidf_answers(train: Examples, scored: Examples, schema: Schema) -> NDArray[Any]:
    """What a linear model on TF-IDF answers for `scored`, in the form of its targets."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import Ridge
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import LinearSVC

    known, asked = _features(train, scored, min(_MAX_FEATURES, _MAX_WEIGHTS // schema.outputs))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # About a label that every row has, and about classes with few rows.
        warnings.simplefilter("ignore", UserWarning)
        if schema.task == "regression":
            return np.asarray(Ridge().fit(known, train.targets).predict(asked))
        model = LinearSVC(random_state=0)
        if schema.task == "multi-label":
            answers = OneVsRestClassifier(model).fit(known, train.targets).predict(asked)
            return np.asarray(answers, dtype=bool)
        return np.asarray(model.fit(known, train.targets).predict(asked))


def _features(train: Examples, scored: Examples, features: int) -> tuple[Any, Any]:
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer

    # Characters need no word splitter, and so suit any language.
    language = detect_language(train.texts)
    vectorizer = TfidfVectorizer(
        analyzer="word" if language == "english" else "char",
        ngram_range=(1, 3) if language == "other" else (1, 2),
        max_features=features,
        sublinear_tf=True,
    )
    try:
        fitted = vectorizer.fit_transform(train.texts + (train.text_pairs or []))
    except ValueError:
        raise UserError(f"{train.source} has no words for TF-IDF. Leave out --tfidf.") from None

    def combined(matrix: Any, rows: int) -> Any:
        if matrix.shape[0] == rows:
            return matrix
        # A linear model cannot compare two texts by itself: give it what they share and do not.
        first, second = matrix[:rows], matrix[rows:]
        shared = first.multiply(second)
        return sparse.hstack([abs(first - second), shared, shared.sum(axis=1)], format="csr")

    asked = vectorizer.transform(scored.texts + (scored.text_pairs or []))
    return combined(fitted, len(train)), combined(asked, len(scored))
