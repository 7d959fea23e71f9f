"""Divide an encoded corpus into train, valid and test, through files, so that memory stays flat."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO

import numpy as np

from fairseq_bart.corpus.dataset import read_blocks, write_index
from fairseq_bart.corpus.encoding import Block
from fairseq_bart.corpus.vocabulary import Ids
from padless import UserError
from padless.notices import warn

_DOCUMENTS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Spool:
    """A corpus in three files: ids, items' sizes, and each document's first item and first id."""

    stem: Path
    kind: np.dtype[np.integer]
    items: int
    ids: int
    characters: int
    too_short: int

    def path(self, suffix: str) -> Path:
        return self.stem.with_suffix(suffix)


@dataclass(frozen=True)
class Segment:
    """Consecutive documents that go to one split."""

    split: str
    bounds: Ids
    """[documents + 1, 2]: item and id at each start, and at the end."""


def spool(blocks: Iterable[Block], stem: Path, kind: np.dtype[np.integer]) -> Spool:
    items = ids = characters = too_short = 0
    starts_next = True
    with ExitStack() as stack:
        id_file, size_file, start_file = (
            stack.enter_context(stem.with_suffix(suffix).open("wb"))
            for suffix in (".ids", ".sizes", ".starts")
        )
        for block in blocks:
            starts = sorted({*block.document_starts, *([0] if starts_next else [])})
            starts_next = len(block.sizes) in starts[-1:]
            firsts = np.array(starts[:-1] if starts_next else starts, np.int64)
            offsets = np.cumsum(block.sizes, dtype=np.int64) - block.sizes
            start_file.write(np.stack([items + firsts, ids + offsets[firsts]], axis=1).tobytes())
            id_file.write(block.ids.tobytes())
            size_file.write(block.sizes.tobytes())
            items, ids = items + len(block.sizes), ids + len(block.ids)
            characters, too_short = characters + block.characters, too_short + block.too_short
    return Spool(stem, kind, items, ids, characters, too_short)


def write_splits(corpus: Spool, folder: Path, rest: str, held: dict[str, float], seed: int) -> None:
    """Give each split in `held` its share of the tokens, and what remains to `rest`."""
    got = dict.fromkeys([rest, *held], 0)
    for segment in _by_document(corpus, rest, held, seed):
        got[segment.split] += int(segment.bounds[-1, 1] - segment.bounds[0, 1])
    if got[rest] and all(0.5 <= got[name] / (corpus.ids * held[name]) <= 2 for name in held):
        segments = _by_document(corpus, rest, held, seed)
    else:
        segments = _from_the_end(corpus, rest, held)
    _copy(corpus, segments, folder, list(got))


def _documents(corpus: Spool) -> Iterator[Ids]:
    """Yield the documents' bounds, as in `Segment`, for many documents at a time."""
    bounds = np.empty((0, 2), np.int64)
    for block in read_blocks(corpus.path(".starts"), np.int64, 2 * _DOCUMENTS_AT_ONCE):
        if len(bounds):
            yield np.concatenate([bounds, [block[:2]]])
        bounds = block.reshape(-1, 2).astype(np.int64, copy=False)
    yield np.concatenate([bounds, [[corpus.items, corpus.ids]]])


def _by_document(corpus: Spool, rest: str, held: dict[str, float], seed: int) -> Iterator[Segment]:
    random, names = np.random.default_rng(seed), [rest, *held]
    wanted = dict.fromkeys(held, 0.0)
    for bounds in _documents(corpus):
        lengths = np.diff(bounds[:, 1]).tolist()
        choice = np.zeros(len(lengths), np.int8)
        for number, name in enumerate(held, 1):
            wanted[name] += held[name] * sum(lengths)
            for document in random.permutation(np.flatnonzero(choice == 0)).tolist():
                # A document is taken if that brings the split nearer to its share.
                if lengths[document] < 2 * wanted[name]:
                    choice[document] = number
                    wanted[name] -= lengths[document]
        edges = [0, *(np.flatnonzero(np.diff(choice)) + 1), len(choice)]
        yield from (Segment(names[choice[a]], bounds[a : b + 1]) for a, b in pairwise(edges))


def _from_the_end(corpus: Spool, rest: str, held: dict[str, float]) -> Iterator[Segment]:
    counts = [max(1, round(corpus.items * share)) for share in held.values()]
    if sum(counts) >= corpus.items:
        raise UserError(
            f"The corpus has only {corpus.items} sentences or lines: too few to hold some out. "
            "Add text, or pass --valid none."
        )
    warn(
        "Too few documents to hold out whole ones: the end of the corpus is held out instead, so "
        "the splits may share a document."
    )
    sizes = np.memmap(corpus.path(".sizes"), np.int32, "r")
    items = np.cumsum([0, corpus.items - sum(counts), *counts])
    edges = np.array([[item, sizes[:item].sum(dtype=np.int64)] for item in items])
    for bounds in _documents(corpus):
        for name, (low, high) in zip([rest, *held], pairwise(edges), strict=True):
            inside = np.unique(bounds.clip(low, high), axis=0)
            if len(inside) > 1:
                yield Segment(name, inside)


def _copy(corpus: Spool, segments: Iterable[Segment], folder: Path, splits: list[str]) -> None:
    with ExitStack() as stack:
        ids, sizes = (stack.enter_context(corpus.path(s).open("rb")) for s in (".ids", ".sizes"))
        files = {
            (split, suffix): stack.enter_context((folder / f"{split}{suffix}").open("wb"))
            for split in splits
            for suffix in (".bin", ".sizes", ".docs")
        }
        for segment in segments:
            split, (items, offsets) = segment.split, segment.bounds.T
            firsts = items[:-1] - items[0] + files[split, ".sizes"].tell() // 4
            files[split, ".docs"].write(firsts.astype("<i8").tobytes())
            _copy_range(sizes, files[split, ".sizes"], *items[[0, -1]] * 4)
            _copy_range(ids, files[split, ".bin"], *offsets[[0, -1]] * corpus.kind.itemsize)
    for split in splits:
        write_index(folder / f"{split}.idx", folder / f"{split}.sizes", corpus.kind)
        (folder / f"{split}.sizes").unlink()


def _copy_range(source: IO[bytes], target: IO[bytes], start: int, end: int) -> None:
    source.seek(start)
    for position in range(start, end, 2**16):
        target.write(source.read(min(2**16, end - position)))
