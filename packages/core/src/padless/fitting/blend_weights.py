"""The weight of each part of a blend, from logits for rows that no part trained on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from padless.models.blend import weighted_sum
from padless.tasks.base import Floats, Scores, Targets, Task

_MOST_CELLS, _FEWEST_ROWS = 200_000, 300
_STANDARD_ERRORS = 1.0
"""A part stays if the blend's loss is lower with it by this many."""
_LEAST_GAIN = 0.005
"""And by this share of the loss."""


@dataclass(frozen=True)
class Weights:
    parts: Floats
    """0 for a part that is left out."""
    bias: Floats

    def applied(self, logits: Sequence[Scores]) -> Floats:
        return weighted_sum(logits, self.parts) + self.bias


def choose_weights(
    logits: Sequence[Scores],
    targets: Targets,
    task: Task,
    label_weights: Floats | None = None,
    favoured: Collection[int] = (),
    prior: Floats | None = None,
) -> Weights:
    """Fit the weights, and leave out in turn each part that adds nothing beyond noise.

    Any gain keeps a `favoured` part, as there is other evidence for it.
    """
    most = max(_MOST_CELLS // task.outputs, _FEWEST_ROWS)
    rows = np.sort(np.random.default_rng(0).permutation(len(targets))[:most])
    logits, targets = [one[rows].astype(np.float64) for one in logits], targets[rows]

    def fit(kept: list[int]) -> tuple[Weights, Scores]:
        some = fit_weights([logits[at] for at in kept], targets, task, label_weights, prior)
        found = Weights(np.bincount(kept, some.parts, len(logits)).astype(np.float64), some.bias)
        return found, task.losses(found.applied(logits), targets)

    best, losses = fit([*range(len(logits))])
    while len(kept := np.flatnonzero(best.parts).tolist()) > 1:
        without = {part: fit([at for at in kept if at != part]) for part in kept}
        useless = [
            part
            for part, (_, others) in without.items()
            if not _gains(losses, others, lenient=part in favoured)
        ]
        if not useless:
            break
        best, losses = min((without[part] for part in useless), key=lambda one: one[1].mean())
    return best


def _gains(ours: Scores, others: Scores, lenient: bool) -> bool:
    gains = others - ours
    noise = 0 if lenient else _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    return bool(gains.mean() > max(noise, _LEAST_GAIN * ours.mean()))


def fit_weights(
    logits: list[Scores],
    targets: Targets,
    task: Task,
    label_weights: Floats | None = None,
    prior: Floats | None = None,
) -> Weights:
    """Weights of 0 or more, drawn gently towards the mean of the parts, and the bias.

    The outputs share one bias, unless the user weighted the labels, which TF-IDF knows nothing of.
    It may hold any multiple of the logits `prior`: a sum of parts that read different things
    would otherwise count twice how common each label is.
    """
    from scipy.optimize import minimize

    count, wanted = len(logits), task.as_outputs(targets)
    by_label = 1.0 if label_weights is None else label_weights
    means = np.array([one.mean() for one in logits])
    centred = np.stack([one - mean for one, mean in zip(logits, means, strict=True)])
    # A regressor's numbers may have any size, so the loss and the bias get units of their own.
    spread = centred.std() or 1.0
    unit = task.summed_loss(np.mean(logits, axis=0), wanted, by_label)[0] / len(targets) or 1.0
    biases = np.ones((1, task.outputs)) if label_weights is None else np.eye(task.outputs)
    biases *= spread
    biases = biases if prior is None else np.vstack([biases, prior - prior.mean()])
    start = np.r_[np.full(count, 1 / count), np.zeros(len(biases))]

    def loss_and_gradient(values: Floats) -> tuple[float, Floats]:
        blended = np.tensordot(values[:count], centred, 1) + means.mean() + values[count:] @ biases
        loss, errors = task.summed_loss(blended, wanted, by_label)
        gradient = np.r_[np.tensordot(centred, errors, 2), biases @ errors.sum(axis=0)]
        moved = values - start
        rows = len(targets)
        return (loss / unit + moved @ moved / 2) / rows, (gradient / unit + moved) / rows

    bounds = [(0, None)] * count + [(None, None)] * (len(start) - count)
    limits = {"maxiter": 50, "ftol": 1e-6}
    values = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=limits).x
    # Parts that are all worse than a constant answer still have to give one.
    weights = values[:count] if values[:count].any() else 1e-3 * (np.arange(count) == 0)
    return Weights(weights, means.mean() + values[count:] @ biases - weights @ means)
