"""Rows of ids to rectangles of a few shapes.

MindSpore keeps kernels and memory for every shape that it has seen, and Ascend compiles for each.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ms_lstm.vocabulary import PAD, Ids


def bucket_length(length: int) -> int:
    """Round up to a multiple of 8, and to one of four steps between powers of two."""
    step = max(8, 1 << max(0, (length - 1).bit_length() - 3))
    return -(-length // step) * step


def pad(rows: Sequence[Ids], width: int | None = None) -> tuple[Ids, Ids]:
    """Ids [time, width] and lengths [width]. Spare columns hold one padding token."""
    lengths = np.ones(width or len(rows), np.int32)
    lengths[: len(rows)] = [len(row) for row in rows]
    ids = np.full((bucket_length(int(lengths.max())), len(lengths)), PAD, np.int32)
    for column, row in enumerate(rows):
        ids[: len(row), column] = row
    return ids, lengths


def scoring_batches(
    rows: Sequence[Ids], max_tokens: int = 16_384, max_rows: int = 256
) -> Iterator[tuple[NDArray[np.intp], Ids, Ids]]:
    """Every row once, longest first: their indexes, then what `pad` gives for them."""
    order = np.argsort([-len(row) for row in rows], kind="stable")
    while len(order):
        fitting = min(max_rows, max(1, max_tokens // bucket_length(len(rows[order[0]]))))
        # Widths are powers of two, so that a server's ever-changing batches share shapes.
        width = min(1 << (fitting.bit_length() - 1), 1 << (len(order) - 1).bit_length())
        indexes, order = order[:width], order[width:]
        yield indexes, *pad([rows[index] for index in indexes], width)
