"""Arrays whose rows differ in length, such as the entities of each text or its words' logits.

Each is a NumPy array of objects, so it slices, joins and goes through folds like any other. An
element is a table: a 2-D array of floats, or a tuple of tuples of integers.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ragged = NDArray[Any]


def ragged(rows: Iterable[Any]) -> Ragged:
    return np.fromiter(rows, dtype=object)


def flattened(rows: Ragged) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """All the tables end to end, and the length of each."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    tables = [row for row in rows if len(row) or isinstance(row, np.ndarray)]
    return np.concatenate(tables) if tables else np.empty((0, 0), np.int64), lengths


def split_rows(flat: NDArray[Any], lengths: NDArray[np.int64]) -> Ragged:
    """The inverse of `flattened`."""
    whole = flat if flat.dtype.kind == "f" else tuple(map(tuple, flat.tolist()))
    return ragged(whole[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()]))


def all_finite(values: NDArray[Any]) -> bool:
    return bool(np.isfinite(flattened(values)[0] if values.dtype == object else values).all())


def as_float64(values: NDArray[Any]) -> NDArray[Any]:
    """An ordinary array in double precision. A ragged one stays as it is."""
    return values if values.dtype == object else values.astype(np.float64)


def gathered(
    own: NDArray[Any], places: NDArray[np.int64], rows: int, total: Callable[[Any], Any]
) -> NDArray[Any]:
    """All `rows` rows of floats, of which each rank has its `own`, at these places.

    `total` sums an array over the ranks. Each fills in its own rows, so the sum has every row once.
    """
    if own.dtype != object:
        whole = np.zeros((rows, own.shape[1]))
        whole[places] = own[: len(places)]
        return np.asarray(total(whole))
    flat, lengths = flattened(own)
    every = gathered(lengths[:, None], places, rows, total)[:, 0].astype(np.int64)
    is_own = np.repeat(np.isin(np.arange(rows), places), every)
    return split_rows(gathered(flat, np.flatnonzero(is_own), len(is_own), total), every)
