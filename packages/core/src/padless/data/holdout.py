"""Setting rows aside for validation."""

import numpy as np
from numpy.typing import NDArray

from padless.data.examples import Examples
from padless.tasks.base import Task


def hold_out(examples: Examples, task: Task, fraction: float, seed: int) -> NDArray[np.bool_]:
    """A mask of about `fraction` of the rows, with each class in proportion.

    Rows of one group, and near-duplicates, stay together. Every class keeps a row for
    training, so the mask is empty when no class has two different texts. The choice follows from
    the texts and the seed alone: not from the order of the rows, nor a library's random stream.
    """
    keys, first, unit, sizes = np.unique(
        examples.units(), return_index=True, return_inverse=True, return_counts=True
    )
    if examples.groups is None:
        strata = task.strata(examples.compact_targets)[first]
        held = _by_stratum(_scrambled(keys, seed), strata, sizes, fraction)
    else:
        held = _by_size(_scrambled(keys, seed), sizes, fraction)
    # Give training back a label whose rows all left as part of another label's stratum.
    kept = task.label_counts(examples.compact_targets[~held[unit]])
    for label in np.flatnonzero(kept == 0).tolist():
        held[unit[task.has_any(examples.compact_targets, [label]).argmax()]] = False
    return held[unit]


def _by_stratum(
    ranks: NDArray[np.uint64], strata: NDArray[np.int64], sizes: NDArray[np.int64], fraction: float
) -> NDArray[np.bool_]:
    order = np.lexsort((ranks, strata))
    stratum_rows = np.bincount(strata, weights=sizes).astype(np.int64)
    quotas = _quotas(stratum_rows, fraction).tolist()
    held = np.zeros(len(ranks), dtype=bool)
    start = 0
    for quota, texts in zip(quotas, np.bincount(strata).tolist(), strict=True):
        # The last text of a stratum is never a candidate.
        candidates = order[start : start + max(texts - 1, 0)]
        start += texts
        for candidate in candidates:
            if quota <= 0:
                break
            if sizes[candidate] <= 2 * quota:
                held[candidate] = True
                quota -= int(sizes[candidate])
    return held


def _by_size(
    ranks: NDArray[np.uint64], sizes: NDArray[np.int64], fraction: float
) -> NDArray[np.bool_]:
    """A group has rows of many classes. If all groups are too large, the smallest is held."""
    held, quota = np.zeros(len(ranks), dtype=bool), fraction * sizes.sum()
    for candidate in np.argsort(ranks)[:-1]:
        if sizes[candidate] < 2 * quota:
            held[candidate] = True
            quota -= sizes[candidate]
    if not held.any() and len(held) > 1:
        held[np.lexsort((ranks, sizes))[0]] = True
    return held


def _scrambled(keys: NDArray[np.uint64], seed: int) -> NDArray[np.uint64]:
    """Two rounds of multiply and shift, so that each seed gives an unrelated order."""
    mixed = keys + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed


def _quotas(rows: NDArray[np.int64], fraction: float) -> NDArray[np.int64]:
    """Rows to hold from each stratum, by largest remainder, leaving at least one in each."""
    exact = rows * fraction
    quotas = exact.astype(np.int64)
    has_room = quotas < rows - 1
    # Two rows at least, so that a tiny file still gives a score with more than one class in it.
    short = max(2, round(float(exact.sum()))) - int(quotas.sum())
    by_remainder = np.argsort(quotas - exact, kind="stable")
    quotas[by_remainder[has_room[by_remainder]][: max(short, 0)]] += 1
    return quotas
