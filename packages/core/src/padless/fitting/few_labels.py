"""A linear head from few labelled rows or none, helped by the labels' names and unlabelled texts.

Each label starts as the direction of its name and its rows. The unlabelled texts then take the
head's own answers, and a linear discriminant is fitted to those. Last, a logistic regression on the
labelled rows is drawn towards the result.

Moving each label towards its nearest texts would follow whatever the texts cluster by, such as
topic where the labels are sentiments. The discriminant plays down the directions in which a label's
own texts vary, is fitted only two or three times and keeps a share of the start, so it cannot
drift far.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from padless.fitting.linear import fit_linear
from padless.tasks.base import Floats, Scores, Targets, Task

_ROWS_IN_A_NAME = 3
_TRUSTED_NEARNESS, _ASSUMED_ROWS = 0.6, 10
"""In standard deviations. Until rows say otherwise, names are taken to be this near to theirs."""
_SPREAD = 2.2
"""The standard deviation of the logits before the regression."""
_ROUNDS, _SHARPNESS, _SHRINKAGE, _START_SHARE = 2, 2.7, 4, 0.2
_BIAS_PENALTY, _NO_EVIDENCE = 3, -10
_MEASURED_TEXTS, _ITERATIONS = 2000, 30


@dataclass(frozen=True)
class Hints:
    """Vectors of what is known beside the rows: all centred alike, with a length of about 1."""

    names: Scores
    """For each label. Zeros where its name is a code."""
    unlabelled: Scores

    def map(self, change: Callable[[Scores], Scores]) -> "Hints":
        """A copy with `change` applied to every vector. A code keeps its zeros."""
        names = change(self.names) * self.names.any(axis=1, keepdims=True)
        return Hints(names.astype(np.float32), change(self.unlabelled).astype(np.float32))

    @cached_property
    def scatter(self) -> Scores:
        return self.unlabelled.T @ self.unlabelled

    @cached_property
    def directions(self) -> Scores:
        """What sets each name apart from the other names."""
        named = self.names.any(axis=1, keepdims=True)
        shared = self.names.sum(axis=0) / named.sum() if named.sum() > 1 else 0
        return unit_length((self.names - shared) * named)


def fit_with_hints(
    vectors: Scores, targets: Targets, task: Task, hints: Hints, label_weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """The weights, [labels, size], and the bias of a head. There may be no labelled row."""
    rows, pool = vectors.astype(np.float32), hints.unlabelled
    wanted = task.as_outputs(targets) if len(rows) else np.zeros((0, task.outputs))
    wanted = wanted.astype(np.float32)
    texts = np.concatenate([pool[:_MEASURED_TEXTS], rows[:_MEASURED_TEXTS]])
    names = hints.directions * _ROWS_IN_A_NAME * _trust(hints.directions, rows, wanted, texts)
    start = unit_length(names + wanted.T @ rows)
    is_known = np.asarray(start.any(axis=1))

    def scaled(weights: Scores) -> Scores:
        return weights * (_SPREAD / max(float((texts @ weights.T).std()), 1e-6))

    def bias_of(weights: Scores) -> Floats:
        return np.where(is_known, task.starting_bias(texts @ weights.T, wanted), _NO_EVIDENCE)

    weights = start = scaled(start)
    rounds = _ROUNDS if len(rows) else _ROUNDS + 1
    for _ in range(rounds if len(pool) and is_known.any() else 0):
        logits = pool @ weights.T + bias_of(weights).astype(np.float32)
        found = _discriminant(rows, wanted, hints, task.expected(_SHARPNESS * logits))
        weights = (1 - _START_SHARE) * scaled(found * is_known[:, None]) + _START_SHARE * start
    prior = weights.astype(np.float64), bias_of(weights)
    if not len(rows):
        return prior
    # With few rows a label, the regression would mostly learn which labels happen to have none.
    penalty = task.penalty * (1 + min(8 * task.outputs / len(rows), 4))
    return fit_linear(
        rows, wanted, task, label_weights, True, prior, penalty, _BIAS_PENALTY, _ITERATIONS
    )


def unit_length(vectors: Scores) -> Scores:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), dtype=np.float32)


def _trust(directions: Scores, rows: Scores, wanted: Scores, texts: Scores) -> float:
    """Near 0 if rows lie no nearer to their label's name than other texts do, and at most 1."""
    usual, named = texts @ directions.T, wanted * directions.any(axis=1)
    nearness = (rows @ directions.T - usual.mean(axis=0)) / (usual.std(axis=0) + 1e-9)
    assumed = _ASSUMED_ROWS * _TRUSTED_NEARNESS
    mean = ((named * nearness).sum() + assumed) / (named.sum() + _ASSUMED_ROWS)
    return float(np.clip(mean / _TRUSTED_NEARNESS, 0.01, 1))


def _discriminant(rows: Scores, wanted: Scores, hints: Hints, guessed: Scores) -> Scores:
    """Each label's mean text, in a space where the texts of one label vary alike in all ways."""
    guessed = guessed.astype(np.float32)
    sums = (guessed.T @ hints.unlabelled + wanted.T @ rows).astype(np.float64)
    overlap = (guessed.T @ guessed + wanted.T @ wanted).astype(np.float64)
    counts = guessed.sum(axis=0) + wanted.sum(axis=0) + 1e-3
    # A label's rows count once each, so that soft answers do not explain more than hard ones.
    np.fill_diagonal(overlap, counts)
    total = hints.scatter + rows.T @ rows
    within = total - sums.T @ np.linalg.solve(overlap, sums)
    within += np.eye(len(total)) * (_SHRINKAGE * np.trace(total) / len(total) + 1e-9)
    means = sums / counts[:, None]
    weights = np.linalg.solve(within, means.T).T
    lengths = np.sqrt(np.abs((weights * means).sum(axis=1, keepdims=True))) + 1e-9
    return np.asarray(weights / lengths, dtype=np.float32)
