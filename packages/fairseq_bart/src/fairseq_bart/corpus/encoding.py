"""Turn lines into token ids, on all cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairseq_bart.corpus.options import CorpusOptions
from fairseq_bart.corpus.reading import Line
from fairseq_bart.corpus.samples import cut_point
from fairseq_bart.corpus.sentences import continued, split_sentences
from fairseq_bart.corpus.vocabulary import EOS, Vocabulary
from fairseq_bart.corpus.words import WordCache

_BLOCK_CHARACTERS = 2**18


@dataclass(frozen=True)
class Block:
    """Some consecutive items: sentences or lines, as fairseq stores them."""

    ids: NDArray[Any]
    """All the items' ids, each item ending in </s>."""
    sizes: NDArray[np.int32]
    document_starts: list[int]
    """Indexes of items. One past the last means that the next block starts a document."""
    characters: int
    too_short: int


class Encoder:
    def __init__(self, vocabulary: Vocabulary, options: CorpusOptions, max_length: int) -> None:
        self._words = WordCache(vocabulary)
        self._vocabulary, self._options, self._limit = vocabulary, options, max_length - 2

    def encode(self, lines: list[Line]) -> Block:
        items: list[str] = []
        starts, too_short = [], 0
        for text, starts_document in lines:
            if starts_document:
                starts.append(len(items))
            parts = [text]
            if self._options.split == "sentences":
                parts = split_sentences(text if starts_document else continued(text))
            if shortest := self._options.min_sentence_length:
                kept = [part for part in parts if len(part.strip()) >= shortest]
                too_short, parts = too_short + len(parts) - len(kept), kept
            items += parts
        ids = self._words.encode(items)
        ends = np.flatnonzero(ids == EOS) + 1
        offsets = np.concatenate([[0], ends])
        if cuts := list(self._cuts(ids, offsets)):
            ids = np.insert(ids, cuts, EOS)
            ends = np.flatnonzero(ids == EOS) + 1
            starts = (starts + np.searchsorted(cuts, offsets[starts])).tolist()
        sizes = np.diff(ends, prepend=0).astype(np.int32)
        return Block(ids, sizes, starts, sum(map(len, items)), too_short)

    def _cuts(self, ids: NDArray[Any], offsets: NDArray[np.int64]) -> Iterator[int]:
        for item in np.flatnonzero(np.diff(offsets) - 1 > self._limit):
            start, end = int(offsets[item]), int(offsets[item + 1]) - 1
            while end - start > self._limit:
                start = cut_point(ids, start, self._limit, self._vocabulary.word_starts)
                yield start


def encode_lines(lines: Iterable[Line], encoder: Encoder, workers: int | None) -> Iterator[Block]:
    """In order, with only a few blocks in memory at a time."""
    workers = workers or _cores()
    groups = _grouped(lines)
    first = list(islice(groups, workers + 2))
    if workers == 1 or len(first) < 4:
        yield from map(encoder.encode, chain(first, groups))
        return
    workers = min(workers, len(first))
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (encoder,)) as pool:
        pending: deque[Future[Block]] = deque()
        for group in chain(first, groups):
            pending.append(pool.submit(_encode_in_worker, group))
            if len(pending) > 3 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _grouped(lines: Iterable[Line]) -> Iterator[list[Line]]:
    group, characters = [], 0
    for line in lines:
        group.append(line)
        if (characters := characters + len(line.text)) >= _BLOCK_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_worker_encoder: Encoder


def _start_worker(encoder: Encoder) -> None:
    global _worker_encoder
    _worker_encoder = encoder
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker left behind by kill -9 would hold the folder's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _encode_in_worker(lines: list[Line]) -> Block:
    return _worker_encoder.encode(lines)
