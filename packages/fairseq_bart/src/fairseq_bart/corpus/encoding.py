"""Turn lines into token ids, on all cores.

Byte-level BPE never merges across the space before a word, and most words have been seen before.
So each word is encoded once and looked up afterwards, which is several times as fast.
"""

import multiprocessing
import os
import re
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

from fairseq_bart.corpus.indexed import token_type
from fairseq_bart.corpus.options import CorpusOptions
from fairseq_bart.corpus.reading import Line
from fairseq_bart.corpus.samples import cut_point
from fairseq_bart.corpus.sentences import split_sentences
from fairseq_bart.corpus.vocabulary import EOS, Vocabulary

_BLOCK_CHARACTERS = 2**18
_CACHE_BYTES = 50_000_000
# No line holds a line end, so these two can serve as marks among the words.
_END, _UNSPACED = "\n", "\r"
_SPACE_BEFORE_A_WORD = re.compile(r" (?=[\S\n\r])")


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
        self._tokenizer, final_ids = vocabulary.plain_tokenizer()
        self._type = token_type(len(vocabulary))
        self._final_ids = final_ids.astype(self._type)
        self._vocabulary, self._options, self._limit = vocabulary, options, max_length - 2
        self._forget()

    def encode(self, lines: list[Line]) -> Block:
        items: list[str] = []
        starts, too_short = [], 0
        for text, starts_document in lines:
            if starts_document:
                starts.append(len(items))
            parts = [text]
            if self._options.split == "sentences":
                # Lines are joined again in a sample, and outside Chinese that takes a space.
                spaced = not starts_document and text[0] < "\u3000"
                parts = split_sentences(f" {text}" if spaced else text)
            if shortest := self._options.min_sentence_length:
                kept = [part for part in parts if len(part.strip()) >= shortest]
                too_short, parts = too_short + len(parts) - len(kept), kept
            items += parts
        ids = self._ids(items)
        ends = np.flatnonzero(ids == EOS) + 1
        offsets = np.concatenate([[0], ends])
        if cuts := list(self._cuts(ids, offsets)):
            ids = np.insert(ids, cuts, EOS)
            ends = np.flatnonzero(ids == EOS) + 1
            starts = (starts + np.searchsorted(cuts, offsets[starts])).tolist()
        sizes = np.diff(ends, prepend=0).astype(np.int32)
        return Block(ids, sizes, starts, sum(map(len, items)), too_short)

    def _ids(self, items: list[str]) -> NDArray[Any]:
        if self._cached_bytes > _CACHE_BYTES:
            self._forget()
        # A word stands for itself with a space in front, unless it is marked as having none.
        marked = (i[1:] if i[0] == " " and i[1:2].strip() else _UNSPACED + i for i in items)
        text = " ".join(f"{item} {_END}" for item in marked) or _UNSPACED
        words = text.split(" ")
        new = set(words).difference(self._cache)
        if any(not word[:1].strip() and word[:1] != _UNSPACED for word in new):
            # A run of white space is encoded as a whole, so it stays with the word before it.
            words = _SPACE_BEFORE_A_WORD.split(text)
            new = set(words).difference(self._cache)
        self._learn(list(new))
        return np.frombuffer(b"".join(map(self._cache.__getitem__, words)), self._type)

    def _learn(self, words: list[str]) -> None:
        texts = [word[1:] if word[0] == _UNSPACED else f" {word}" for word in words]
        found = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(texts)]
        packed = self._final_ids[list(chain.from_iterable(found))].tobytes()
        start, width = 0, self._type.itemsize
        for word, ids in zip(words, found, strict=True):
            self._cache[word] = packed[start : (start := start + len(ids) * width)]
        self._cached_bytes += 150 * len(words) + 3 * len(packed)

    def _forget(self) -> None:
        self._cache = {_END: np.array(EOS, self._type).tobytes()}
        self._cached_bytes = 0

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
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker left behind by kill -9 would hold the folder's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _encode_in_worker(lines: list[Line]) -> Block:
    return _worker_encoder.encode(lines)
