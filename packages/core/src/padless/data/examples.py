"""Labelled rows, ready for a tokenizer."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from padless.tasks.base import Targets


class Collection(Protocol):
    """A pandas DataFrame, or a Dataset or DatasetDict of the `datasets` library."""

    def __len__(self) -> int: ...

    def __getitem__(self, key: object, /) -> Any: ...


# A path, a hub name or "-" for standard input; or rows that are already in memory.
Source: TypeAlias = str | os.PathLike[str] | Sequence[object] | Collection


@dataclass(frozen=True, eq=False)
class Examples:
    texts: list[str] = field(repr=False)
    text_pairs: list[str] | None = field(repr=False)
    # int64 [rows] indexes into the labels, float32 [rows, labels] of 0 and 1, or float64 [rows].
    targets: Targets = field(repr=False)
    source: str = "the data"
    # The line, or the row, of the source at which each example starts, from 1.
    lines: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64), repr=False)

    def __post_init__(self) -> None:
        lines = self.lines if len(self.lines) else np.arange(1, len(self.texts) + 1)
        object.__setattr__(self, "lines", np.asarray(lines, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, indexes: Sequence[int] | NDArray[np.integer | np.bool_]) -> "Examples":
        """The rows at these indexes, or where this boolean mask is true."""
        chosen = np.asarray(indexes)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        rows = chosen.tolist()
        taken = Examples(
            [self.texts[row] for row in rows],
            None if self.text_pairs is None else [self.text_pairs[row] for row in rows],
            self.targets[chosen],
            self.source,
            self.lines[chosen],
        )
        if "_keys" in vars(self):
            vars(taken)["_keys"] = self._keys[chosen]
        return taken

    def keys(self) -> NDArray[np.uint64]:
        """A hash of each row's text or pair, the same in every process and release."""
        return self._keys

    def seen_in(self, other: "Examples") -> NDArray[np.bool_]:
        """For each row, whether its text or pair occurs in `other` too."""
        return np.isin(self.keys(), other.keys())

    def fingerprint(self) -> str:
        """A digest of the rows and their order, whatever file or format they came from."""
        digest = hashlib.sha256(self.keys().astype("<u8").tobytes())
        digest.update(self.targets.astype("<f8").tobytes())
        return digest.hexdigest()

    @cached_property
    def _keys(self) -> NDArray[np.uint64]:
        digests = b"".join(
            hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
            for text in self._joined()
        )
        return np.frombuffer(digests, dtype="<u8")

    def _joined(self) -> Iterator[str]:
        if self.text_pairs is None:
            return iter(self.texts)
        pairs = zip(self.texts, self.text_pairs, strict=True)
        return (f"{text}\0{pair}" for text, pair in pairs)
