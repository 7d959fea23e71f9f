"""Token ids, stored without padding, and padded a batch at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from padless.batching import Indexes

Chunk = Mapping[str, Sequence[Sequence[int]]]
"""The ids of some rows, by the name of the model's input."""

MOST_TRAINED_TOKENS = 4096
"""The limit in training for a text that is read whole, as the backward pass holds all of it."""


@dataclass(frozen=True)
class Encoded:
    flat: dict[str, NDArray[np.int32]]
    """`input_ids`, and `token_type_ids` if the model has them: all rows end to end."""
    lengths: Indexes
    cut: NDArray[np.bool_]
    """For each text, whether a part of it is left out."""
    pad_id: int
    pad_left: bool = False

    @classmethod
    def of(
        cls, chunks: Iterable[tuple[Chunk, Sequence[bool]]], pad_id: int, pad_left: bool = False
    ) -> Self:
        """Join chunks of ids, each of which comes with whether each of its rows was cut."""
        parts: dict[str, list[NDArray[np.int32]]] = {}
        lengths: list[int] = []
        cut: list[bool] = []
        for chunk, flags in chunks:
            lengths += map(len, chunk["input_ids"])
            cut += flags
            for name, rows in chunk.items():
                parts.setdefault(name, []).append(np.fromiter(chain.from_iterable(rows), np.int32))
        flat = {name: np.concatenate(values) for name, values in parts.items()}
        return cls(flat, np.array(lengths, dtype=np.int64), np.array(cut, bool), pad_id, pad_left)

    @property
    def truncated(self) -> int:
        return int(self.cut.sum())

    @cached_property
    def starts(self) -> Indexes:
        return _starts(self.lengths)

    def batch(self, rows: Indexes, width: int | None = None) -> dict[str, Indexes]:
        """Pad some rows into a model's inputs, each [rows, width]. By default to the longest."""
        lengths = self.lengths[rows, None]
        width = width or int(lengths.max())
        offsets = np.arange(width) - (width - lengths if self.pad_left else 0)
        real = (offsets >= 0) & (offsets < lengths)
        places = self.starts[rows, None] + offsets * real
        inputs = {"attention_mask": real.astype(np.int64)}
        for name, values in self.flat.items():
            padding = self.pad_id if name == "input_ids" else 0
            inputs[name] = np.where(real, values[places], padding).astype(np.int64)
        return inputs


@dataclass(frozen=True)
class Windows:
    """Texts that are each one row or several. A text's answer is the mean of its rows'."""

    rows: Encoded
    counts: Indexes
    """The number of rows of each text."""

    @classmethod
    def one_each(cls, encoded: Encoded) -> Self:
        return cls(encoded, np.ones(len(encoded.lengths), dtype=np.int64))

    @classmethod
    def split(
        cls, whole: Encoded, special: Sequence[int], longest: int, most: int | None = None
    ) -> Self:
        """Cut texts into the fewest windows of even length, each with the text's special tokens.

        `special` is the special-tokens mask of any text. Beyond `most` windows, that many are kept:
        the first, the last, and others evenly between.
        """
        if whole.lengths.max(initial=0) <= longest:
            return cls.one_each(whole)
        before, after = list(special).index(0), list(special)[::-1].index(0)
        bodies = whole.lengths - before - after
        needed = np.maximum(-(-bodies // (longest - before - after)), 1)
        counts = np.minimum(needed, most or needed)
        text = np.repeat(np.arange(len(counts)), counts)
        number = ranges(0 * counts, counts) * (needed - 1)[text] // np.maximum(counts - 1, 1)[text]
        first, end = (bodies[text] * (number + step) // needed[text] for step in (0, 1))
        start, ones = whole.starts[text], np.ones_like(text)
        starts = np.column_stack([start, start + before + first, start + before + bodies[text]])
        sizes = np.column_stack([before * ones, end - first, after * ones])
        places = ranges(starts.ravel(), sizes.ravel())
        flat = {name: values[places] for name, values in whole.flat.items()}
        return cls(
            replace(whole, flat=flat, lengths=sizes.sum(axis=1), cut=whole.cut | (counts < needed)),
            counts,
        )

    @cached_property
    def firsts(self) -> Indexes:
        return _starts(self.counts)

    @cached_property
    def lengths(self) -> Indexes:
        """The number of tokens of each text."""
        return np.asarray(np.add.reduceat(self.rows.lengths, self.firsts))

    def rows_of(self, texts: Indexes) -> Indexes:
        return ranges(self.firsts[texts], self.counts[texts])

    def averaging(self, texts: Indexes) -> NDArray[np.float32]:
        """A matrix of [texts, their rows], the product with which takes each text's mean."""
        counts = self.counts[texts]
        return np.diag(1 / counts).repeat(counts, axis=1).astype(np.float32)

    def mean(self, values: NDArray[np.floating]) -> NDArray[np.floating]:
        """Average each text's rows: from [rows, size] to [texts, size]."""
        if len(values) == len(self.counts):
            return values
        return np.asarray(np.add.reduceat(values, self.firsts) / self.counts[:, None])


def ranges(starts: Indexes, sizes: Indexes) -> Indexes:
    """Each `range(start, start + size)`, end to end."""
    return np.asarray(np.repeat(starts - _starts(sizes), sizes) + np.arange(sizes.sum()))


def _starts(sizes: Indexes) -> Indexes:
    return np.asarray(sizes.cumsum() - sizes)
