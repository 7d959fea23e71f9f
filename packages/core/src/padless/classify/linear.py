"""A linear head on fixed vectors, and cross-validation, which is cheap for linear models."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Scores
from padless.data.examples import Examples
from padless.notices import waiting
from padless.tasks.base import Classification, Floats, Targets, Task

FOLDS = 5
Mask = NDArray[np.bool_]

# For vectors of about unit length. As in scikit-learn, these are 1 / C and ridge's alpha.
_LABEL_PENALTY, _NUMBER_PENALTY = 0.1, 1.0
_ITERATIONS = 100


@dataclass(frozen=True)
class Estimate:
    """Logits for training rows, each from a model that did not train on that row."""

    rows: NDArray[np.int64]
    logits: Scores
    model: str
    """Whose they are, in words."""


@dataclass(frozen=True)
class Frozen:
    """Training rows' vectors from an encoder that had not trained on them."""

    rows: NDArray[np.int64]
    vectors: Scores


@waiting("Fitting the head")
def fit_linear(
    vectors: Scores,
    targets: Targets,
    task: Task,
    label_weights: Floats | None = None,
    has_bias: bool = True,
    prior: tuple[Floats, Floats] | None = None,
) -> tuple[Floats, Floats]:
    """The weights, [outputs, size], and bias of a logistic or ridge regression.

    Unlike scikit-learn's, it has an output for every label, also for one without rows. `targets`
    may be probabilities, [rows, outputs]. The penalty draws the result to `prior`, or else to zero.
    """
    from scipy.optimize import minimize

    x = np.column_stack([vectors, np.full(len(vectors), float(has_bias))]).astype(np.float32)
    wanted = targets.astype(np.float64) if targets.ndim == 2 else task.as_outputs(targets)
    start = np.column_stack(prior) if prior else np.zeros((task.outputs, x.shape[1]))
    penalty = np.full(x.shape[1], _LABEL_PENALTY if task.has_labels else _NUMBER_PENALTY)
    penalty[-1] *= 0.01  # just enough to keep the bias of a label without rows finite
    # As in fine-tuning, a weight counts for a class's whole row, or for a label's positive cells.
    positive = wanted if label_weights is None else wanted * label_weights
    row_weights = positive.sum(axis=1, keepdims=True) if task.one_label else positive + 1 - wanted

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(task.outputs, -1)
        logits = (x @ weights.astype(np.float32).T).astype(np.float64)
        if isinstance(task, Classification):
            logs = task.log_probabilities(logits)
            errors = row_weights * np.exp(logs) - positive
            loss = -(positive * logs).sum()
            if task.many_labels:
                loss -= ((1 - wanted) * (logs - logits)).sum()
        else:
            errors = logits - wanted
            loss = (errors**2).sum() / 2
        gradient = errors.astype(np.float32).T @ x + penalty * (weights - start)
        return float(loss + (penalty * (weights - start) ** 2).sum() / 2), gradient.ravel()

    limits = {"maxiter": _ITERATIONS, "ftol": 1e-6, "maxcor": 5}
    found = minimize(loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=limits)
    weights = found.x.reshape(task.outputs, -1)
    return weights[:, :-1], weights[:, -1]


def assign_folds(rows: Examples, task: Task, seed: int, folds: int = FOLDS) -> NDArray[np.int64]:
    """Each row's fold. Classes are spread evenly, and a group's or a text's rows stay together."""
    _, first, unit, sizes = np.unique(
        rows.units(), return_index=True, return_inverse=True, return_counts=True
    )
    shuffled = np.random.default_rng(seed).random(len(first))
    fold = np.empty(len(first), dtype=np.int64)
    strata = task.strata(rows.compact_targets)[first]
    if rows.groups is None:
        fold[np.lexsort((shuffled, strata))] = np.arange(len(first)) % folds
        return fold[unit]
    filled = [(0, number) for number in range(folds)]
    for group in np.lexsort((shuffled, strata, -sizes)):  # the largest first, to the emptiest fold
        count, number = filled[0]
        fold[group] = number
        heapq.heapreplace(filled, (count + int(sizes[group]), number))
    return fold[unit]


def other_examples(rows: Examples, task: Task) -> NDArray[np.int64]:
    """For each row, how many others cross-validation has to learn its rarest label from.

    A group, and a text with its near-duplicates, count as one.
    """
    fewest, targets = np.full(len(rows), len(rows)), rows.compact_targets
    if task.has_labels:
        at, labels = targets.nonzero() if task.many_labels else (np.arange(len(rows)), targets)
        units = np.unique(rows.units(), return_inverse=True)[1]
        examples = np.bincount(np.unique(units[at] * task.outputs + labels) % task.outputs)
        np.minimum.at(fewest, at, examples[labels] - 1)
    return fewest


def out_of_fold(folds: NDArray[np.int64], score: Callable[[Mask], Scores]) -> Scores:
    """`score` trains on the rows outside a mask, and gives the logits of those inside it."""
    parts = [score(folds == fold) for fold in np.unique(folds)]
    return np.asarray(np.concatenate(parts)[np.argsort(folds, kind="stable").argsort()])


def sample_rows(rows: Examples, task: Task, count: int, seed: int) -> NDArray[np.int64]:
    """At most `count` indexes, in order: a few of each class first, and then any at random."""
    order = np.random.default_rng(seed).permutation(len(rows))
    strata = task.strata(rows.compact_targets)[order]
    by_stratum = np.argsort(strata, kind="stable")
    place = np.empty(len(rows), dtype=np.int64)
    place[by_stratum] = np.arange(len(rows)) - strata[by_stratum].searchsorted(strata[by_stratum])
    return np.sort(order[np.argsort(np.minimum(place, 2), kind="stable")[:count]])
