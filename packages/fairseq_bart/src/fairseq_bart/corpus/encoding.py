"""Turn lines into token ids, on all cores, word by word from a cache.

Byte-level BPE never merges across the space before a word, and most words have been seen before.
So each is encoded once and looked up afterwards, which is quicker than any tokenizer alone.
"""

import codecs
import multiprocessing
import os
import re
import signal
import sys
import threading
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import tiktoken
from numpy.typing import NDArray

from fairseq_bart.corpus.dataset import cut_point, grouped, token_type
from fairseq_bart.corpus.options import CorpusOptions
from fairseq_bart.corpus.reading import Line, continued, split_sentences
from fairseq_bart.corpus.vocabulary import ALPHABET, EOS, UNK, Vocabulary
from padless.devices.hardware import usable_cores

_BLOCK_CHARACTERS = 2**18
_CACHE_BYTES = 50_000_000
# No line holds a line end, so one can serve as a mark.
_UNSPACED = "\r"
_SPACE_BEFORE_A_WORD = re.compile(r" (?=\S)")
_GPT2_PIECES = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"


class _WhiteSpaceRunError(Exception):
    """Splitting at every space would cut a run of white space, which BPE takes as a whole."""


class WordCache(dict[str, str]):
    """Each word's ids. A word is read with a space in front, unless it is marked as having none.

    The ids are kept as the characters of their bytes, since strings join faster than bytes do.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._type, self._bytes = token_type(len(vocabulary)), 0
        self._bpe: tiktoken.Encoding | None = None
        self._pieces = vocabulary.text_tokenizer if vocabulary.wordpiece else None
        self._ids = dict(zip(vocabulary.tokens, range(len(vocabulary)), strict=True))
        if not vocabulary.encoder:
            # In a corpus, "</s>" and "<mask>" are only text.
            self._ids = {vocabulary.tokens[n]: n for n in vocabulary.ordinary.tolist()}
            return
        ranked = vocabulary.ranked
        self._ids_by_rank = [self._ids.get(token, UNK) for token in ranked]
        ranks = dict(zip(_as_bytes(ranked), range(len(ranked)), strict=True))
        self._bpe = tiktoken.Encoding(
            "corpus", pat_str=_GPT2_PIECES, mergeable_ranks=ranks, special_tokens={}
        )

    def encode(self, items: list[str]) -> NDArray[np.integer]:
        """The ids of all the items, with </s> after each. No item is empty or has a line end."""
        if self._bytes > _CACHE_BYTES:
            self.clear()
            self._bytes = 0
        parts, end = [], self._pack([EOS])
        for item in items:
            text = item[1:] if item[0] == " " and item[1:2].strip() else _UNSPACED + item
            try:
                parts.append("".join(map(self.__getitem__, text.split(" "))))
            except _WhiteSpaceRunError:
                parts.append("".join(map(self.__getitem__, _SPACE_BEFORE_A_WORD.split(text))))
        return np.frombuffer(end.join([*parts, ""]).encode("latin-1"), self._type)

    def __missing__(self, word: str) -> str:
        if word[:1].strip():
            ids = self._encode(f" {word}")
        elif word[:1] == _UNSPACED:
            ids = self._encode(word[1:])
        else:
            raise _WhiteSpaceRunError
        packed = self[word] = self._pack(ids)
        self._bytes += 150 + 3 * len(packed)
        return packed

    def _pack(self, ids: list[int]) -> str:
        return array(self._type.char, ids).tobytes().decode("latin-1")

    def _encode(self, text: str) -> list[int]:
        if self._pieces is not None:
            return list(self._pieces.encode(text, add_special_tokens=False).ids)
        if self._bpe is None:
            return [self._ids.get(word, UNK) for word in text.split()]
        return [self._ids_by_rank[rank] for rank in self._bpe.encode_ordinary(text)]


def _as_bytes(tokens: list[str]) -> list[bytes]:
    """Each token's bytes. GPT-2 spells a visible byte as itself, and the others from U+0100 on."""
    hidden = iter(ALPHABET[ALPHABET.index("\u0100") :])
    spelled = "".join(chr(byte) if chr(byte) in ALPHABET else next(hidden) for byte in range(256))
    table = {ord(character): byte for byte, character in enumerate(spelled)}
    return [codecs.charmap_encode(token, "strict", table)[0] for token in tokens]


@dataclass(frozen=True)
class Block:
    """Some consecutive items: sentences or lines, as fairseq stores them."""

    ids: NDArray[np.integer]
    """All the items' ids, each item ending in </s>."""
    sizes: NDArray[np.int32]
    document_starts: list[int]
    """The items that start a document. One past the last means that the next block starts one."""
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

    def _cuts(self, ids: NDArray[np.integer], offsets: NDArray[np.int64]) -> Iterator[int]:
        for item in np.flatnonzero(np.diff(offsets) - 1 > self._limit):
            start, end = int(offsets[item]), int(offsets[item + 1]) - 1
            while end - start > self._limit:
                start = cut_point(ids, start, self._limit, self._vocabulary.word_starts)
                yield start


def encode_lines(lines: Iterable[Line], encoder: Encoder, workers: int | None) -> Iterator[Block]:
    """Encode lines into blocks, in order, with only a few blocks in memory at a time."""
    workers = workers or usable_cores()
    groups = grouped(lines, lambda line: len(line.text), _BLOCK_CHARACTERS)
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


_worker_encoder: Encoder


def _start_worker(encoder: Encoder) -> None:
    global _worker_encoder
    _worker_encoder = encoder
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Exit when the parent does. After kill -9, a worker would hold the folder's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _encode_in_worker(lines: list[Line]) -> Block:
    return _worker_encoder.encode(lines)
