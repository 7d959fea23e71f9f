"""Texts as token ids: which tokens get an embedding row, and batches of a few shapes."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, repeat

import numpy as np
from numpy.typing import NDArray

from ms_lstm.tokenizer import tokenize

Ids = NDArray[np.int32]

PAD, UNKNOWN = 0, 1
# The tokeniser splits off brackets, so no text can produce these.
RESERVED = ("[pad]", "[unk]")


@dataclass(frozen=True)
class Vocabulary:
    tokens: tuple[str, ...]
    """In row order, the reserved ones first."""

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {token: row for row, token in enumerate(self.tokens)}

    def encode(self, text: str, max_length: int) -> Ids:
        return shorten(self.look_up(_read(text)), max_length)

    def look_up(self, tokens: Iterable[str]) -> Ids:
        return np.fromiter(map(self.rows.get, tokens, repeat(UNKNOWN)), np.int32)


@dataclass(frozen=True)
class Corpus:
    """Training texts, tokenised once, before there is a vocabulary."""

    counts: Counter[str]
    rows: list[Ids]
    """Each token's place in `counts`."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Corpus":
        places: defaultdict[str, int] = defaultdict(count().__next__)
        rows = [np.fromiter(map(places.__getitem__, _read(text)), np.int32) for text in texts]
        totals = np.bincount(np.concatenate(rows)).tolist()
        return cls(Counter(dict(zip(places, totals, strict=True))), rows)

    def share(self, tokens: Container[str]) -> float:
        """How much of the running text these tokens make up."""
        return sum(n for token, n in self.counts.items() if token in tokens) / self.counts.total()

    def encode(self, vocabulary: Vocabulary) -> list[Ids]:
        ids = vocabulary.look_up(self.counts)
        return [ids[row] for row in self.rows]


def _read(text: str) -> list[str]:
    """Never empty: a text with no tokens reads as one unknown word."""
    return tokenize(text) or [RESERVED[UNKNOWN]]


def shorten(ids: Ids, max_length: int) -> Ids:
    """Drop the middle of a long text, since verdicts tend to come first or last."""
    if len(ids) <= max_length:
        return ids
    tail = max_length // 2
    return np.concatenate([ids[: max_length - tail], ids[len(ids) - tail :]])


def build_vocabulary(
    counts: Counter[str], min_count: int, max_size: int, pretrained: Container[str] = ()
) -> Vocabulary:
    """The commonest tokens. One that has a pretrained vector is worth a row however rare it is."""
    wanted = {token for token, n in counts.items() if n >= min_count or token in pretrained}
    ranked = sorted(wanted - set(RESERVED), key=lambda token: (-counts[token], token))
    return Vocabulary((*RESERVED, *ranked)[:max_size])


def bucket_length(length: int) -> int:
    """Round up to a multiple of 8, and to one of four steps between powers of two.

    MindSpore keeps kernels and memory for every shape that it has seen. Ascend compiles for each.
    """
    step = max(8, 1 << max(0, (length - 1).bit_length() - 3))
    return -(-length // step) * step


def pad(rows: Sequence[Ids], width: int | None = None) -> tuple[Ids, Ids]:
    """Ids [time, width] and lengths [width]. Spare columns hold one padding token."""
    lengths = np.ones(width or len(rows), np.int32)
    lengths[: len(rows)] = [len(row) for row in rows]
    ids = np.full((bucket_length(int(lengths.max())), len(lengths)), PAD, np.int32)
    for column, row in enumerate(rows):
        ids[: len(row), column] = row
    return ids, lengths


def scoring_batches(
    rows: Sequence[Ids], max_tokens: int = 16_384, max_rows: int = 256
) -> Iterator[tuple[NDArray[np.intp], Ids, Ids]]:
    """Every row once, longest first: their indexes, then what `pad` gives for them."""
    order = np.argsort([-len(row) for row in rows], kind="stable")
    while len(order):
        fitting = min(max_rows, max(1, max_tokens // bucket_length(len(rows[order[0]]))))
        # Widths are powers of two, so that a server's ever-changing batches share shapes.
        width = min(1 << (fitting.bit_length() - 1), 1 << (len(order) - 1).bit_length())
        indexes, order = order[:width], order[width:]
        yield indexes, *pad([rows[index] for index in indexes], width)
