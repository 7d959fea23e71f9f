"""Texts as token ids: which tokens get an embedding row, and batches of a few shapes."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from padless.tokens.vocabulary import PAD, RESERVED, Ids, Vocabulary, words_of


@dataclass(frozen=True)
class Corpus:
    """Training texts, tokenised once, before there is a vocabulary."""

    counts: Counter[str]
    rows: list[Ids]
    """Each token's place in `counts`."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Corpus":
        places: defaultdict[str, int] = defaultdict(count().__next__)
        rows = [np.fromiter(map(places.__getitem__, words_of(text)), np.int32) for text in texts]
        totals = np.bincount(np.concatenate(rows)).tolist()
        return cls(Counter(dict(zip(places, totals, strict=True))), rows)

    def share(self, tokens: Container[str]) -> float:
        """How much of the running text these tokens make up."""
        return sum(n for token, n in self.counts.items() if token in tokens) / self.counts.total()

    def encode(self, vocabulary: Vocabulary) -> list[Ids]:
        ids = vocabulary.look_up(self.counts)
        return [ids[row] for row in self.rows]


def commonest_tokens(
    counts: Mapping[str, int], min_count: float, most: int, pretrained: Container[str] = ()
) -> list[str]:
    """Choose the vocabulary. A token with a pretrained vector stays however rare."""
    wanted = {token for token, n in counts.items() if n >= min_count or token in pretrained}
    return sorted(wanted - set(RESERVED), key=lambda token: (-counts[token], token))[:most]


def build_vocabulary(
    counts: Counter[str], min_count: int, max_size: int, pretrained: Container[str] = ()
) -> Vocabulary:
    tokens = commonest_tokens(counts, min_count, max_size - len(RESERVED), pretrained)
    return Vocabulary.of((*RESERVED, *tokens))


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
