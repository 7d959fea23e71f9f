"""A vocabulary of words, and the ids that it gives a text."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from padless.tokens.words import tokenize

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
        return shorten(self.look_up(words_of(text)), max_length)

    def look_up(self, tokens: Iterable[str]) -> Ids:
        return np.fromiter(map(self.rows.get, tokens, repeat(UNKNOWN)), np.int32)


def words_of(text: str) -> list[str]:
    """Never empty: a text with no tokens reads as one unknown word."""
    return tokenize(text) or [RESERVED[UNKNOWN]]


def shorten(ids: Ids, max_length: int) -> Ids:
    """Drop the middle of a long text, since verdicts tend to come first or last."""
    if len(ids) <= max_length:
        return ids
    tail = max_length // 2
    return np.concatenate([ids[: max_length - tail], ids[len(ids) - tail :]])
