"""Which tokens get an embedding row of their own, and text to row numbers."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property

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
        return shorten(self.look_up(tokenize(text)), max_length)

    def look_up(self, tokens: list[str]) -> Ids:
        """Never empty: a text with no tokens reads as one unknown word."""
        row_of = self.rows.get
        return np.array([row_of(token, UNKNOWN) for token in tokens] or [UNKNOWN], np.int32)


def shorten(ids: Ids, max_length: int) -> Ids:
    """Drop the middle of a long text, since verdicts tend to come first or last."""
    if len(ids) <= max_length:
        return ids
    tail = max_length // 2
    return np.concatenate([ids[: max_length - tail], ids[len(ids) - tail :]])


def count_tokens(texts: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(tokenize(text))
    return counts


def build_vocabulary(
    counts: Counter[str], min_count: int, max_size: int, pretrained: Container[str] = ()
) -> Vocabulary:
    """The commonest tokens. One that has a pretrained vector is worth a row however rare it is."""
    wanted = [token for token, count in counts.items() if count >= min_count or token in pretrained]
    wanted.sort(key=lambda token: (-counts[token], token))
    return Vocabulary((*RESERVED, *wanted)[:max_size])
