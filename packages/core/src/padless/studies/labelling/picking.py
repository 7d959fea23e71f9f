"""The texts most worth labelling next, with random ones among them to score the model on.

Each pick is the text that best stands for others which no labelled text is near. Those others
count by how unsure the model is of them, and more if their likely label has few rows. At first the
model is unsure of all, so the picks cover the data.
"""

import heapq
from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from padless.fitting.few_labels import unit_length
from padless.studies.labelling.review import Labelled
from padless.tasks.base import Floats, Integers, Mask, Scores

RANDOM_EVERY = 5
_CANDIDATES, _WIDTH, _RARITY = 3000, 0.4, 2


def pick(
    labelled: Labelled,
    probabilities: Scores,
    count: int,
    excluded: Mask | None = None,
    seed: int = 0,
) -> list[tuple[int, bool]]:
    """Up to `count` texts' indexes, each with whether it was drawn at random.

    None is labelled or `excluded`, nor a near-duplicate of such a text or of another pick.
    """
    keys, done = labelled.near_keys, len(labelled.rows)
    taken = np.zeros(len(keys), dtype=bool) if excluded is None else excluded.copy()
    taken[labelled.rows] = True
    # By hash, so that the picks do not depend on the order of the sheet's rows.
    free = np.flatnonzero(~np.isin(keys, keys[taken]))
    free = free[np.argsort(keys[free], kind="stable")]
    random = np.random.default_rng([seed, done])
    free = random.permutation(free)
    free = free[np.sort(np.unique(keys[free], return_index=True)[1])]
    # Random rows come from a fixed part of the texts that is never chosen from. Else they would be
    # the easy ones that the choosing has left.
    is_reserved = _is_reserved(keys[free])
    is_random = (done + np.arange(min(count, len(free)))) % RANDOM_EVERY == RANDOM_EVERY - 1
    is_random[np.flatnonzero(is_random)[is_reserved.sum() :]] = False
    is_random[np.flatnonzero(~is_random)[(~is_reserved).sum() :]] = True
    drawn, free = free[is_reserved][: is_random.sum()], free[~is_reserved]

    # They cover nothing: else the picks would avoid their neighbours, and so lower their score.
    known = labelled.is_chosen | ~_is_reserved(keys[labelled.rows])
    worth, most = _worth(labelled, probabilities[free]), max(_CANDIDATES, count)
    if len(free) > most:  # a sample that leans to the worthy, which then need less weight
        kept = np.argsort(random.exponential(size=len(free)) / worth)[:most]
        free, worth = free[kept], np.sqrt(worth[kept])
    picks = _covering(labelled.standardised[0], free, worth, labelled.rows[known])
    chosen, others = islice(picks, int((~is_random).sum())), iter(drawn.tolist())
    return [(next(others if by_chance else chosen), by_chance) for by_chance in is_random.tolist()]


def _is_reserved(keys: NDArray[np.uint64]) -> Mask:
    return np.asarray(keys % np.uint64(RANDOM_EVERY) == 0)


def _worth(labelled: Labelled, probabilities: Scores) -> Floats:
    task = labelled.task
    rows = task.label_counts(labelled.targets)[probabilities.argmax(axis=1)]
    return np.asarray((task.uncertainty(probabilities) + 1e-3) * (1 + _RARITY / (1 + rows)))


def _covering(vectors: Scores, free: Integers, worth: Floats, done: Integers) -> Iterator[int]:
    """Yield the `free` texts, each time the one that adds most to how well they are covered."""
    candidates, weights = unit_length(vectors[free]), worth[:_CANDIDATES].astype(np.float32)

    def nearness(cosines: Scores) -> Scores:
        return np.asarray(np.exp((cosines - 1) / _WIDTH))

    near = nearness(candidates @ candidates[:_CANDIDATES].T)
    covered = np.zeros(len(weights), dtype=np.float32)
    for start in range(0, len(done), _CANDIDATES):
        cosines = candidates[:_CANDIDATES] @ unit_length(vectors[done[start:][:_CANDIDATES]]).T
        covered = np.maximum(covered, nearness(cosines.max(axis=1)))
    # A text's gain only falls, so only the best one's has to be computed again.
    queue = [
        *zip((-np.maximum(near - covered, 0) @ weights).tolist(), range(len(free)), strict=True)
    ]
    heapq.heapify(queue)
    while queue:
        at = heapq.heappop(queue)[1]
        gain = float(np.maximum(near[at] - covered, 0) @ weights)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, at))
        else:
            covered = np.maximum(covered, near[at])
            yield int(free[at])
