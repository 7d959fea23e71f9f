"""fairseq's memory-mapped format, without the seconds that importing fairseq takes.

SPLIT.bin holds the ids of all items, end to end. SPLIT.idx holds a header, each item's size (int32)
and each item's byte offset (int64). SPLIT.docs is Padless's own: the index (int64) of the first
item of each document.
"""

import shutil
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from padless import UserError

_BYTES_AT_ONCE = 2**18
_HEADER = struct.Struct("<9sQBQ")
_MAGIC = b"MMIDIDX\0\0"
_TYPES = {code: np.dtype(name) for code, name in {4: "<i4", 5: "<i8", 8: "<u2", 9: "<u4"}.items()}


def token_type(vocabulary_size: int) -> np.dtype[Any]:
    # fairseq-preprocess decides at 65,500 symbols, before <mask> is added.
    return _TYPES[8] if vocabulary_size - 1 < 65_500 else _TYPES[9]


def read_blocks(path: Path, kind: DTypeLike, count: int = 0) -> Iterator[NDArray[Any]]:
    with path.open("rb") as file:
        while data := file.read(count * np.dtype(kind).itemsize or _BYTES_AT_ONCE):
            yield np.frombuffer(data, kind)


def write_index(path: Path, sizes: Path, kind: np.dtype[Any]) -> None:
    """`sizes` is a file of the items' sizes, as int32."""
    code = next(code for code, known in _TYPES.items() if known == kind)
    with path.open("wb") as index, sizes.open("rb") as source:
        index.write(_HEADER.pack(_MAGIC, 1, code, sizes.stat().st_size // 4))
        shutil.copyfileobj(source, index)
        done = 0
        for block in read_blocks(sizes, "<i4"):
            ends = done + np.cumsum(block, dtype=np.int64)
            index.write(((ends - block) * kind.itemsize).astype("<i8").tobytes())
            done = int(ends[-1])


def map_split(folder: Path, split: str) -> tuple[NDArray[Any], NDArray[np.int32]]:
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
