"""Fit the rule that turns probabilities into answers, on held-out rows.

Multi-label gets a threshold for each label. Single-label gets an offset for each class, where the
main metric is macro F1. Neither changes a probability.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head, Scores
from padless.classify.linear import assign_folds, out_of_fold
from padless.data.examples import Examples
from padless.tasks.base import Floats, Targets

# A threshold fitted to fewer positive rows than this would follow their noise.
_FEWEST_POSITIVES = 5
_STRENGTHS, _RIVALS = np.linspace(0, 2, 401), 10
# Offsets that differ by this share of the margins' spread count as one choice.
_SMOOTHING = 0.1


def fit_decisions(head: Head, logits: Scores, targets: Targets, counts: Targets | None) -> Head:
    """`counts` has the training rows of each class, if macro F1 is to be served."""
    task = head.schema.task_type
    if task.many_labels:
        columns = (head.probabilities(logits[:, [at]])[:, 0] for at in range(task.outputs))
        return replace(head, thresholds=tuple(map(_fit_threshold, columns, targets.T)))
    if task.one_label and counts is not None:
        offsets = _fit_offsets(logits / head.temperature, targets, counts)
        return replace(head, offsets=tuple(offsets.tolist()) if offsets.any() else None)
    return head


def cross_fitted_answers(
    head: Head, logits: Scores, rows: Examples, counts: Targets | None
) -> Targets:
    """Each row's answer by a rule that was fitted on the other rows, so that it can be scored."""
    task, plain = head.schema.task_type, replace(head, thresholds=None, offsets=None)
    folds = assign_folds(rows, task, seed=0)
    if not (task.many_labels or (task.one_label and counts is not None)) or not folds.any():
        return plain.decide(logits)

    def answers(held: NDArray[np.bool_]) -> Targets:
        return fit_decisions(plain, logits[~held], rows.targets[~held], counts).decide(logits[held])

    return out_of_fold(folds, answers)


def _fit_threshold(probabilities: Scores, truth: Targets) -> float:
    """The cut with the best F1, midway between two rows. 0.5 stays unless a cut beats it."""
    if (positives := truth.sum()) < _FEWEST_POSITIVES:
        return 0.5
    cuts, place, rows = np.unique(-probabilities, return_inverse=True, return_counts=True)
    f1 = 2 * np.bincount(place, truth).cumsum() / (rows.cumsum() + positives)
    best, usual = len(f1) - 1 - int(f1[::-1].argmax()), probabilities >= 0.5
    if f1[best] <= 2 * truth[usual].sum() / (usual.sum() + positives) + 1e-12:
        return 0.5
    return float(-(cuts[best] + (cuts[best + 1] if best + 1 < len(cuts) else 0)) / 2)


def _fit_offsets(logits: Scores, targets: Targets, counts: Targets) -> Floats:
    """Each class's offset is the log of its rarity, times the strength with the best macro F1.

    A rare class has too few held-out rows for an offset that is fitted to it alone.
    """
    from scipy.ndimage import gaussian_filter1d

    rarity = np.log(counts.max() / np.maximum(counts, 1)) * (counts > 0)
    classes = np.argsort(-logits, axis=1)[:, :_RIVALS]
    scores, rows = np.take_along_axis(logits, classes, axis=1), np.arange(len(logits))
    true = np.bincount(targets, minlength=len(counts))

    def macro_f1(strength: float) -> float:
        answers = classes[rows, (scores + strength * rarity[classes]).argmax(axis=1)]
        hits = np.bincount(answers[answers == targets], minlength=len(counts))
        both = true + np.bincount(answers, minlength=len(counts))
        return float(np.mean(2 * hits[both > 0] / both[both > 0]))

    if not rarity.any():
        return np.asarray(rarity)
    width = _SMOOTHING * np.std(scores[:, 0] - scores[:, 1]) / rarity.max() / _STRENGTHS[1]
    curve = gaussian_filter1d([*map(macro_f1, _STRENGTHS)], max(width, 0.1), mode="nearest")
    return np.asarray(_STRENGTHS[curve.round(9).argmax()] * rarity)
