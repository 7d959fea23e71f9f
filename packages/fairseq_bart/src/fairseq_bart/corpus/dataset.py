"""A split on disk, and its items packed into samples that stay inside one document.

The format is fairseq's, read without the seconds that importing fairseq takes. SPLIT.bin holds the
ids of all items, end to end. SPLIT.idx holds a header, each item's size (int32) and its byte
offset (int64). SPLIT.docs is Padless's own: the index (int64) of the first item of each document.
"""

import shutil
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fairseq_bart.corpus.vocabulary import EOS, Flags, Ids
from padless import UserError

T = TypeVar("T")

_BYTES_AT_ONCE = 2**18
_HEADER = struct.Struct("<9sQBQ")
_MAGIC = b"MMIDIDX\0\0"
_TYPES = {code: np.dtype(name) for code, name in {4: "<i4", 5: "<i8", 8: "<u2", 9: "<u4"}.items()}


def token_type(vocabulary_size: int) -> np.dtype[np.integer]:
    # fairseq-preprocess decides at 65,500 symbols, before <mask> is added.
    return _TYPES[8] if vocabulary_size - 1 < 65_500 else _TYPES[9]


def read_blocks(path: Path, kind: DTypeLike, count: int = 0) -> Iterator[NDArray[np.integer]]:
    with path.open("rb") as file:
        while data := file.read(count * np.dtype(kind).itemsize or _BYTES_AT_ONCE):
            yield np.frombuffer(data, kind)


def write_index(path: Path, sizes: Path, kind: np.dtype[np.integer]) -> None:
    """Write SPLIT.idx from `sizes`, a file of the items' sizes as int32."""
    code = next(code for code, known in _TYPES.items() if known == kind)
    with path.open("wb") as index, sizes.open("rb") as source:
        index.write(_HEADER.pack(_MAGIC, 1, code, sizes.stat().st_size // 4))
        shutil.copyfileobj(source, index)
        done = 0
        for block in read_blocks(sizes, "<i4"):
            ends = done + np.cumsum(block, dtype=np.int64)
            index.write(((ends - block) * kind.itemsize).astype("<i8").tobytes())
            done = int(ends[-1])


def map_split(folder: Path, split: str) -> tuple[NDArray[np.integer], NDArray[np.int32]]:
    """The ids and the sizes of a split, mapped and not read."""
    index, data = folder / f"{split}.idx", folder / f"{split}.bin"
    try:
        with index.open("rb") as file:
            magic, version, code, count = _HEADER.unpack(file.read(_HEADER.size))
        if (magic, version) != (_MAGIC, 1) or code not in _TYPES:
            raise ValueError("it was not written with --dataset-impl mmap, the default")
        sizes = np.asarray(np.memmap(index, "<i4", "r", _HEADER.size, (count,)))
        ids = np.asarray(np.memmap(data, _TYPES[code], "r"))
        if sizes.sum(dtype=np.int64) != len(ids):
            raise ValueError("its size does not match the index")
    except (OSError, ValueError, struct.error) as error:
        raise UserError(f"Cannot read {data}: {error}. Prepare the text again.") from error
    return ids, sizes


@dataclass(frozen=True)
class Samples:
    folder: Path
    split: str
    bounds: Ids
    """[samples, 2]: where each sample starts and ends in `ids`."""
    joiner: int | None = None
    """The id to put between items. Whole lines need one: they are stored with no space in front."""

    @cached_property
    def ids(self) -> NDArray[np.integer]:
        """The whole split, with </s> after each item."""
        return map_split(self.folder, self.split)[0]

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle without the ids: another rank maps the file itself."""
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
    ids: NDArray[np.integer],
    sizes: NDArray[np.int32],
    documents: Ids,
    limit: int,
    word_starts: Flags,
    joined: bool = False,
) -> Ids:
    """Each sample's bounds: whole items while they fit, and an item over the limit cut at words.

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


def cut_point(ids: NDArray[np.integer], start: int, limit: int, word_starts: Flags) -> int:
    """The last word start that leaves at most `limit` ids before it, unless that is far back."""
    earliest = start + max(1, limit // 2)
    found = np.flatnonzero(word_starts[ids[earliest : start + limit + 1]])
    return earliest + int(found[-1]) if len(found) else start + limit


def grouped(items: Iterable[T], size: Callable[[T], int], least: int) -> Iterator[list[T]]:
    """Consecutive items, in lists that each but the last reach a total size of `least`."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= least:
            yield group
            group, total = [], 0
    if group:
        yield group
