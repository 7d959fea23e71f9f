"""Which classes are taken for which: the commonest pairs, and a matrix small enough to read."""

from collections import Counter
from typing import Any

import numpy as np

from padless.tasks.base import Integers

# A phone has room for 14 columns. With more classes, the last column is for all the others.
_COLUMNS, _PAIRS = 14, 10


def confusion(answers: Integers, targets: Integers, labels: tuple[str, ...]) -> dict[str, Any]:
    """The matrix, [true, predicted], and each direction of the most confused pairs."""
    taken = _taken_for(answers, targets)
    kept, place = _matrix_classes(taken, targets, len(labels))
    counts = np.zeros((place.max() + 1,) * 2, dtype=np.int64)
    np.add.at(counts, (place[targets], place[answers]), 1)
    return {
        "labels": [labels[at] for at in kept],
        "counts": counts.tolist(),
        "commonest": [
            {"true": labels[true], "predicted": labels[given], "rows": taken[true, given]}
            for true, given in _commonest(taken)
        ],
    }


def confusion_groups(answers: Integers, targets: Integers, classes: int) -> Integers:
    """A number for each row. Rows of one cell, or of one direction of a pair, share theirs."""
    taken = _taken_for(answers, targets)
    place = _matrix_classes(taken, targets, classes)[1]
    groups = (place[targets] * _COLUMNS + place[answers]) * 2 + (answers == targets)
    for at, (true, given) in enumerate(_commonest(taken), 1):
        groups[(targets == true) & (answers == given)] = -at
    return np.asarray(groups)


def _taken_for(answers: Integers, targets: Integers) -> Counter[tuple[int, int]]:
    wrong = answers != targets
    return Counter(zip(targets[wrong].tolist(), answers[wrong].tolist(), strict=True))


def _pairs(taken: Counter[tuple[int, int]]) -> list[tuple[int, int]]:
    """The pairs, most confused first when counted both ways. Each is in its commoner direction."""
    pairs = [pair for pair in taken if (taken[pair], pair[::-1]) > (taken[pair[::-1]], pair)]
    return sorted(pairs, key=lambda pair: (-taken[pair] - taken[pair[::-1]], pair))


def _commonest(taken: Counter[tuple[int, int]]) -> list[tuple[int, int]]:
    return [way for pair in _pairs(taken)[:_PAIRS] for way in (pair, pair[::-1]) if taken[way]]


def _matrix_classes(
    taken: Counter[tuple[int, int]], targets: Integers, classes: int
) -> tuple[list[int], Integers]:
    """The classes with a row of their own, and each class's row. A confused pair is adjacent."""
    kept = list(range(classes))
    if classes > _COLUMNS:
        by_size = np.argsort(-np.bincount(targets, minlength=classes), kind="stable").tolist()
        confused = [label for pair in _pairs(taken) for label in pair]
        kept = list(dict.fromkeys(confused + by_size))[: _COLUMNS - 2]
    place = np.full(classes, len(kept))
    place[kept] = np.arange(len(kept))
    return kept, place
