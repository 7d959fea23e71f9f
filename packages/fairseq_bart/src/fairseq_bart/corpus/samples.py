"""Pack a split's items into samples that fit the length limit and stay inside one document."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairseq_bart.corpus.indexed import map_split
from fairseq_bart.corpus.vocabulary import EOS, Flags, Ids


@dataclass(frozen=True)
class Samples:
    folder: Path
    split: str
    bounds: Ids
    """[samples, 2]: where each sample starts and ends in `ids`."""
    joiner: int | None = None
    """The id to put between items. Whole lines need one: they are stored with no space in front."""

    @cached_property
    def ids(self) -> NDArray[Any]:
        """The whole split, with </s> after each item."""
        return map_split(self.folder, self.split)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another rank maps the file itself, and gets no copy of it."""
        return Samples, (self.folder, self.split, self.bounds, self.joiner)

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, index: int) -> tuple[Ids, Flags]:
        """A sample's ids with no special token, and which of them start an item."""
        start, end = self.bounds[index]
        ids = self.ids[start:end].astype(np.int64)
        kept = ids != EOS
        starts = np.concatenate([[True], ~kept[:-1]]) & kept
        if self.joiner is not None:
            between = np.flatnonzero(starts)[1:] - 1
            ids[between], kept[between] = self.joiner, True
        return ids[kept], starts[kept]

    def spread(self, count: int) -> "Samples":
        """At most `count` samples, evenly spaced."""
        if count >= len(self):
            return self
        return replace(self, bounds=self.bounds[np.arange(count) * len(self) // count])


def pack(
    ids: NDArray[Any],
    sizes: NDArray[np.int32],
    documents: Ids,
    limit: int,
    word_starts: Flags,
    joined: bool = False,
) -> Ids:
    """Samples' bounds: whole items while they fit, and an item over the limit cut at words.

    With `joined`, each </s> but a sample's last takes room, for the token that replaces it.
    """
    # Before item i lie offsets[i] ids, of which i are </s> and taken[i] take room.
    offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    free, room = int(not joined), limit + joined
    taken = offsets - free * np.arange(len(offsets))
    firsts, stops = documents, np.append(documents[1:], len(sizes))
    lengths = taken[stops] - taken[firsts]
    short = (offsets[stops] - offsets[firsts] > stops - firsts) & (lengths <= room)
    bounds = []
    for item, stop in zip(firsts[lengths > room], stops[lengths > room], strict=True):
        start = offsets[item]
        while start - item < offsets[stop] - stop:
            fitting = min(taken.searchsorted(start - free * item + room, "right") - 1, stop)
            end = offsets[fitting] if fitting > item else cut_point(ids, start, limit, word_starts)
            if end - fitting > start - item:
                bounds.append((start, end))
            item, start = fitting, end
    whole = np.stack([offsets[firsts[short]], offsets[stops[short]]], axis=1)
    together = np.concatenate([whole, np.array(bounds, np.int64).reshape(-1, 2)])
    return together[np.argsort(together[:, 0])]


def cut_point(ids: NDArray[Any], start: int, limit: int, word_starts: Flags) -> int:
    """The last word start that leaves at most `limit` ids before it, unless that is far back."""
    earliest = start + max(1, limit // 2)
    found = np.flatnonzero(word_starts[ids[earliest : start + limit + 1]])
    return earliest + int(found[-1]) if len(found) else start + limit
