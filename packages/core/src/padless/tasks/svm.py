"""A linear SVM for each label, on sparse features.

With many labels, fitting each against all rows would cost rows times labels. Nearly all of those
rows are far from the label and have no say in its SVM, so it gets only the nearest of them.
"""

import warnings
from typing import Any

import numpy as np

from padless.tasks.base import Integers, Scores

MANY_LABELS = 100
"""Above this, each label is fitted against its nearest rows, and the weights are sparse."""
_ROUNDS, _FEWEST_RIVALS, _RIVALS_A_ROW = 2, 100, 4
# Of a label's features: those by which its nearest rows are found, and those that it keeps.
_TELLING, _KEPT = 300, 2000
_MOST_WEIGHTS = 20_000_000
# An SVM aims at margins of 1. This brings them to about the size of logits.
_MARGIN_TO_LOGIT = 4.0


def fit_svms(features: Any, rows: Integers, labels: Integers, outputs: int) -> tuple[Any, Scores]:
    """The weights, [features, outputs], and biases. `rows[i]` has the label `labels[i]`."""
    from scipy import sparse

    shape = outputs, features.shape[0]
    members = sparse.csr_array((np.ones(len(rows)), (labels, rows)), shape=shape)
    fit = _against_nearest if outputs > MANY_LABELS else _against_all
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it stopped before the last digit
        weights, bias = fit(features, members)
    return weights * _MARGIN_TO_LOGIT, bias * _MARGIN_TO_LOGIT


def passes_over(rows: int, outputs: int) -> float:
    """About how many of the labels' SVMs each row takes part in."""
    nearest = (1 + _ROUNDS) * (1 + _RIVALS_A_ROW + _FEWEST_RIVALS * outputs / max(rows, 1))
    return min(outputs, nearest) if outputs > MANY_LABELS else outputs


def fixed_seconds(outputs: int) -> float:
    """About what fitting takes on one core, however few the rows are."""
    return 0.004 * outputs if outputs > MANY_LABELS else 0.0


def _against_all(features: Any, members: Any) -> tuple[Scores, Scores]:
    weights = np.zeros((features.shape[1], members.shape[0]), dtype=np.float32)
    bias = np.zeros(members.shape[0], dtype=np.float32)
    for label in range(len(bias)):
        weights[:, label], bias[label] = _svm(features, members[[label]].toarray()[0] > 0)
    return weights, bias


def _against_nearest(features: Any, members: Any) -> tuple[Any, Scores]:
    from scipy import sparse

    features, values, places = sparse.csr_array(features), [], []
    by_feature, bias = features.T.tocsr(), np.zeros(members.shape[0], dtype=np.float32)
    for label, own in enumerate(np.split(members.indices, members.indptr[1:-1])):
        rows, (used, part) = own, _narrowed(features[own])
        weights = part.sum(axis=0)
        # First the rows most like the label's own, and then those that its first SVM mistakes.
        for _ in range(_ROUNDS):
            telling = _largest(np.abs(weights), _TELLING)
            likeness = weights[telling] @ by_feature[used[telling]]
            likeness[rows] = -np.inf
            wanted = min(_FEWEST_RIVALS + _RIVALS_A_ROW * len(own), len(likeness) - len(rows))
            rows = np.concatenate([rows, _largest(likeness, wanted)])
            used, part = _narrowed(features[rows])
            weights, bias[label] = _svm(part, np.arange(len(rows)) < len(own))
        kept = np.sort(_largest(np.abs(weights), min(_KEPT, _MOST_WEIGHTS // len(bias))))
        values.append(weights[kept].astype(np.float32))
        places.append(used[kept].astype(np.int32))
    starts = np.cumsum([0, *map(len, values)], dtype=np.int32)
    cells = np.concatenate(values), np.concatenate(places), starts
    return sparse.csc_array(cells, shape=(features.shape[1], len(bias))).tocsr(), bias


def _narrowed(part: Any) -> tuple[Integers, Any]:
    """The features that some rows have, and the rows with only those columns."""
    is_used = np.zeros(part.shape[1], dtype=bool)
    is_used[part.indices] = True
    used = np.flatnonzero(is_used)
    places = np.empty(part.shape[1], np.int32)
    places[used] = np.arange(len(used))
    cells = part.data, places[part.indices], part.indptr.astype(np.int32)
    return used, type(part)(cells, shape=(part.shape[0], len(used)))


def _largest(values: Scores, count: int) -> Integers:
    """The places of the `count` largest values."""
    return (
        np.argpartition(-values, count)[:count] if values[count:].size else np.arange(len(values))
    )


def _svm(features: Any, has_label: Any) -> tuple[Scores, float]:
    from sklearn import config_context
    from sklearn.svm import LinearSVC

    if has_label.all() or not has_label.any() or not features.shape[1]:
        return np.zeros(features.shape[1]), 2 if has_label.all() else -2
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm = LinearSVC(dual=True, tol=1e-2, random_state=0).fit(features, has_label)
    return svm.coef_[0], svm.intercept_[0]
