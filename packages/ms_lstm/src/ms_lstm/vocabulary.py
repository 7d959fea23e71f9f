"""Which tokens get an embedding row of their own, and text to row numbers."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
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
