"""A linear head on fixed vectors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from padless.data.holdout import out_of_fold
from padless.notices import waiting
from padless.tasks.base import Floats, Integers, Mask, Scores, Targets, Task
from padless.tasks.svm import MANY_LABELS

_LOGITS_AT_ONCE = 2**21
# With many labels: rows times labels times features, over all iterations. A few seconds of a core.
_MOST_WORK, _FEWEST_ITERATIONS = 50_000_000_000, 10

UNTUNED = ", before fine-tuning"
"""Ends the `model` of an `Estimate` from a frozen encoder."""


@dataclass(frozen=True)
class Estimate:
    """Logits for training rows, each from a model that did not train on that row."""

    rows: NDArray[np.int64]
    logits: Scores
    model: str
    """The model that gave them, in words."""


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
    penalty: float | None = None,
    bias_penalty: float = 0.01,
    iterations: int = 100,
) -> tuple[Floats, Floats]:
    """The weights, [outputs, size], and bias of a logistic or ridge regression.

    Unlike scikit-learn's, it has an output for every label, also for one without rows. `targets`
    may be probabilities, [rows, outputs]. The penalty draws the result to `prior`, or else to zero.
    `bias_penalty` is relative to it: by default, just enough to keep every label's bias finite.
    """
    from scipy.optimize import minimize

    x = np.column_stack([vectors, np.full(len(vectors), float(has_bias))]).astype(np.float32)
    # A part of the rows at a time: with thousands of labels, all their logits take gigabytes.
    step = max(1, _LOGITS_AT_ONCE // task.outputs)
    wanted = task.as_outputs(targets) if len(x) <= step else None
    if task.outputs > MANY_LABELS:
        iterations = min(iterations, max(_FEWEST_ITERATIONS, _MOST_WORK // (x.size * task.outputs)))
    start = np.column_stack(prior) if prior else np.zeros((task.outputs, x.shape[1]))
    pull = np.full(x.shape[1], penalty or task.penalty)
    pull[-1] *= bias_penalty

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(task.outputs, -1)
        narrow, gradient, loss = weights.astype(np.float32), pull * (weights - start), 0.0
        for rows in (slice(at, at + step) for at in range(0, len(x), step)):
            own, errors = task.summed_loss(
                (x[rows] @ narrow.T).astype(np.float64),
                task.as_outputs(targets[rows]) if wanted is None else wanted,
                1 if label_weights is None else label_weights,
            )
            loss, gradient = loss + own, gradient + errors.astype(np.float32).T @ x[rows]
        return float(loss + (pull * (weights - start) ** 2).sum() / 2), gradient.ravel()

    limits = {"maxiter": iterations, "ftol": 1e-6, "maxcor": 5}
    found = minimize(loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=limits)
    weights = found.x.reshape(task.outputs, -1)
    return weights[:, :-1], weights[:, -1]


def fit_centred(vectors: Scores, targets: Targets, task: Task) -> tuple[Floats, Floats]:
    """`fit_linear` for vectors of any mean and size."""
    centre = vectors.mean(axis=0)
    length = np.linalg.norm(vectors - centre, axis=1).mean() or 1.0
    weights, bias = fit_linear((vectors - centre) / length, targets, task)
    return weights / length, bias - weights @ centre / length


def cross_validated(vectors: Scores, targets: Targets, task: Task, folds: Integers) -> Scores:
    """Each row's logits from a head that was fitted on the other folds."""

    def held_out(held: Mask) -> Scores:
        weights, bias = fit_centred(vectors[~held], targets[~held], task)
        return np.asarray(vectors[held] @ weights.T + bias)

    return out_of_fold(folds, held_out)


def spread_of(features: Floats) -> Floats:
    """What to divide features of different units by."""
    return np.asarray(features.std(axis=0).clip(min=0.05))
