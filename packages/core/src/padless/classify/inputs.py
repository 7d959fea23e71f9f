"""A batch of rows as a model reads them. Only this module lists a row's fields."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

READ_CHARACTERS = 100_000
"""A classifier reads no more of one text, so that no row can take all the time and memory."""
_PART_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Inputs:
    """A batch of rows. Each field has a value for every row, or is None."""

    texts: Sequence[str]
    text_pairs: Sequence[str] | None = None
    # Each row's cells in the schema's `extra_columns`. They are no part of its key.
    extras: Sequence[tuple[str, ...]] | None = None

    @classmethod
    def concatenated(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, with the fields that every part with rows has."""
        parts = [part for part in parts if len(part)] or parts[:1]
        names = [name for name in parts[0]._given if all(name in p._given for p in parts)]
        return cls(**{n: [*chain.from_iterable(getattr(p, n) for p in parts)] for n in names})

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: slice | Sequence[int]) -> Self:
        if isinstance(rows, slice):
            return self._each(lambda values: values[rows])
        return self._each(lambda values: [values[row] for row in rows])

    def map(self, change: Callable[[str], str]) -> Self:
        """A copy with `change` applied to every text."""
        changed = self.without_extras()._each(lambda texts: [*map(change, texts)])
        return replace(changed, extras=self.extras)

    def readable(self) -> tuple[Self, NDArray[np.bool_]]:
        """The rows as far as a classifier reads them, and for each whether that cuts it."""
        lengths = [np.fromiter(map(len, side), np.int64, len(self)) for side in self.sides]
        cut = np.max(lengths, axis=0) > READ_CHARACTERS
        return self.map(lambda text: text[:READ_CHARACTERS]) if cut.any() else self, cut

    def parts(self, rows: int) -> Iterator[Self]:
        """The rows in order, in parts of at most `rows`, or of fewer where the texts are long."""
        ends, start = self.characters().cumsum(), 0
        while start < len(self):
            fitting = int(ends.searchsorted(ends[start] + _PART_CHARACTERS, "right"))
            yield self[start : (stop := min(fitting, start + rows))]
            start = stop

    def without_extras(self) -> Self:
        """The texts alone."""
        return replace(self, extras=None)

    def row(self, row: int) -> dict[str, str | None]:
        """One row's texts by the names that JSON output uses: `text` and `text_pair`."""
        return {
            "text": self.texts[row],
            "text_pair": self.sides[1][row] if self.text_pairs else None,
        }

    def columns(self) -> dict[str, Sequence[str]]:
        """The texts that it has, by the names of `row`."""
        return dict(zip(("text", "text_pair"), self.sides, strict=False))

    @property
    def sides(self) -> list[Sequence[str]]:
        """The texts and, for pairs, the second texts."""
        return [self.texts] if self.text_pairs is None else [self.texts, self.text_pairs]

    def joined(self) -> Iterator[str]:
        """Each row as one string."""
        return map("\0".join, zip(*self.sides, strict=True))

    def keys(self) -> NDArray[np.uint64]:
        """A hash of each row, the same in every process and release."""
        return hashed(self.joined())

    def characters(self) -> NDArray[np.int64]:
        """The length of each row's texts together."""
        lengths = [np.fromiter(map(len, side), np.int64, len(self)) for side in self.sides]
        return np.asarray(np.sum(lengths, axis=0))

    def filled(self) -> list[int]:
        """The rows in which no text is blank."""
        rows = enumerate(zip(*self.sides, strict=True))
        return [row for row, texts in rows if all(map(str.strip, texts))]

    @property
    def _given(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if values is not None}

    def _each(self, change: Callable[[Sequence[Any]], Sequence[Any]]) -> Self:
        return type(self)(**{name: change(values) for name, values in self._given.items()})


def hashed(texts: Iterable[str]) -> NDArray[np.uint64]:
    digests = b"".join(
        hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
        for text in texts
    )
    return np.frombuffer(digests, dtype="<u8")
