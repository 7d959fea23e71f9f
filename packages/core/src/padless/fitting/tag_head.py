"""A linear head that tags words, on fixed vectors of them."""

from collections.abc import Sequence

import numpy as np

from padless.classify.ragged import Ragged, flattened
from padless.fitting.linear import fit_linear
from padless.tasks.base import Floats, Integers, Scores, Targets, Task
from padless.tasks.entities.tags import Words
from padless.tasks.single_label import SingleLabel

_MOST_OF_A_SORT = 8000
_ITERATIONS = 60


def thinned(tags: Integers, seed: int) -> Floats:
    """A weight for each word, which is 0 for most `O`s in a large set, and more for the rest."""
    is_entity = (tags > 0).astype(np.int64)
    shares = np.minimum(_MOST_OF_A_SORT / np.maximum(np.bincount(is_entity, minlength=2), 1), 1)
    is_kept = np.random.default_rng(seed).random(len(tags)) < shares[is_entity]
    return np.asarray(is_kept * shares[1] / shares[is_entity])


def fit_tag_head(
    vectors: Scores,
    tags: Targets,
    weights: Scores,
    outputs: int,
    prior: tuple[Floats, Floats] | None = None,
    absent: Sequence[int] | Integers = (),
) -> tuple[Floats, Floats]:
    """The head's weights, [outputs, size], and its bias. They are drawn to `prior`, or to zero.

    These rows say nothing of the `absent` labels, so `prior` tells those from `O` in them.
    """
    vectors = vectors.astype(np.float32)
    centre = vectors.mean(axis=0)
    length = max(float(np.linalg.norm(vectors - centre, axis=1).mean()), 1e-3)
    task = SingleLabel(tuple(map(str, range(outputs))))
    wanted = task.as_outputs(tags)
    if prior:
        unmarked = [0, *(2 * label + part for label in absent for part in (1, 2))]
        logits = vectors @ prior[0][unmarked].T + prior[1][unmarked]
        wanted[:, unmarked] = wanted[:, :1] * task.expected(logits)
        prior = prior[0] * length, prior[1] + prior[0] @ centre
    standard, wanted = (vectors - centre) / length, wanted * weights[:, None]
    weight, bias = fit_linear(standard, wanted, task, prior=prior, iterations=_ITERATIONS)
    return weight / length, bias - weight @ centre / length


def cross_validated_tags(vectors: Ragged, targets: Ragged, task: Task, folds: Integers) -> Ragged:
    """Each row's logits from a head that was fitted on the other folds.

    A row's `vectors` are a table with a line for each word: its start, its end, and its vector.
    """
    flat, lengths = flattened(vectors)
    starts, ends = flat[:, :2].astype(np.int64).T
    words = Words(starts, ends, np.zeros((len(flat), task.outputs)), lengths)
    tags = words.true_tags(targets)
    for fold in np.unique(folds):
        held = folds[words.rows] == fold
        weights = thinned(tags, int(fold)) * ~held
        kept = weights > 0
        weight, bias = fit_tag_head(flat[kept, 2:], tags[kept], weights[kept], task.outputs)
        words.logits[held] = flat[held, 2:] @ weight.T.astype(np.float32) + bias
    return words.tables()
