"""Choosing rows: to hold out, for each fold of a cross-validation, or as a sample."""

import heapq
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from padless.data.examples import Examples
from padless.tasks.base import CompactTargets, Mask, Scores, Task

FOLDS = 5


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
        held = _by_stratum(_seeded_ranks(keys, seed), strata, sizes, fraction)
    else:
        held = _by_size(_seeded_ranks(keys, seed), sizes, fraction)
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
    """Choose whole groups to hold out, whatever their classes. If none fits, take the smallest."""
    held, quota = np.zeros(len(ranks), dtype=bool), fraction * sizes.sum()
    for candidate in np.argsort(ranks)[:-1]:
        if sizes[candidate] < 2 * quota:
            held[candidate] = True
            quota -= sizes[candidate]
    if not held.any() and len(held) > 1:
        held[np.lexsort((ranks, sizes))[0]] = True
    return held


def _seeded_ranks(keys: NDArray[np.uint64], seed: int) -> NDArray[np.uint64]:
    """Mix the seed into the keys, so that each seed sorts them in an unrelated order."""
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
    return other_units(rows.units(), rows.compact_targets, task)


def other_units(keys: NDArray[np.uint64], targets: CompactTargets, task: Task) -> NDArray[np.int64]:
    """As `other_examples`, where rows with the same key count as one."""
    fewest, (at, labels) = np.full(len(keys), len(keys)), task.label_pairs(targets)
    units = np.unique(keys, return_inverse=True)[1]
    examples = np.bincount(np.unique(units[at] * task.outputs + labels) % task.outputs)
    np.minimum.at(fewest, at, examples[labels] - 1)
    return fewest


def out_of_fold(folds: NDArray[np.int64], score: Callable[[Mask], Scores]) -> Scores:
    """Each row's logits from a model that was trained on the other folds.

    `score` trains on the rows outside a mask, and gives the logits of those inside it.
    """
    parts = [score(folds == fold) for fold in np.unique(folds)]
    return np.asarray(np.concatenate(parts)[np.argsort(folds, kind="stable").argsort()])


def sample_rows(rows: Examples, task: Task, count: int, seed: int) -> NDArray[np.int64]:
    """At most `count` row indexes, sorted: a few of each class, and the rest at random."""
    order = np.random.default_rng(seed).permutation(len(rows))
    strata = task.strata(rows.compact_targets)[order]
    by_stratum = np.argsort(strata, kind="stable")
    place = np.empty(len(rows), dtype=np.int64)
    place[by_stratum] = np.arange(len(rows)) - strata[by_stratum].searchsorted(strata[by_stratum])
    return np.sort(order[np.argsort(np.minimum(place, 2), kind="stable")[:count]])
