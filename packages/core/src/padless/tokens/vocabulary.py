"""A vocabulary of words, and the ids that it gives a text.

It knows each word by a hash alone, so that a saved model does not list its users' words.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from padless.tokens.words import tokenize

Ids = NDArray[np.int32]

PAD, UNKNOWN = 0, 1
# The tokeniser splits off brackets, so no text can produce these.
RESERVED = ("[pad]", "[unk]")

# Such as [CLS], [unused1] and <S>, which are not pieces of text.
_SPECIAL = re.compile(r"\[.+\]|<.+>")


@lru_cache(maxsize=2**16)
def token_hash(token: str) -> str:
    """The first 16 hexadecimal digits of the SHA-256 of the token in UTF-8."""
    return hashlib.sha256(token.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Vocabulary:
    hashes: tuple[str, ...]
    """The tokens' hashes in row order, those of the reserved tokens first."""

    @classmethod
    def of(cls, tokens: Iterable[str]) -> "Vocabulary":
        return cls(tuple(map(token_hash, tokens)))

    def write(self, file: Path) -> None:
        file.write_bytes(("\n".join(self.hashes) + "\n").encode())

    def extended(self, tokens: Iterable[str]) -> "Vocabulary":
        """The vocabulary with more tokens at the end. Every row keeps its token."""
        return Vocabulary((*self.hashes, *map(token_hash, tokens)))

    def __len__(self) -> int:
        return len(self.hashes)

    def __contains__(self, token: object) -> bool:
        return isinstance(token, str) and token_hash(token) in self._rows

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {digest: row for row, digest in enumerate(self.hashes)}

    def encode(self, text: str, max_length: int) -> Ids:
        return shorten(self.look_up(words_of(text)), max_length)

    def look_up(self, tokens: Iterable[str]) -> Ids:
        return np.fromiter(map(self._rows.get, map(token_hash, tokens), repeat(UNKNOWN)), np.int32)


def words_of(text: str) -> list[str]:
    """The text's tokens, or one unknown word if it has none."""
    return tokenize(text) or [RESERVED[UNKNOWN]]


def shorten(ids: Ids, max_length: int) -> Ids:
    """Drop the middle of a long text, since verdicts tend to come first or last."""
    if len(ids) <= max_length:
        return ids
    tail = max_length // 2
    return np.concatenate([ids[: max_length - tail], ids[len(ids) - tail :]])


def lacks_capitals(tokens: Iterable[str]) -> bool:
    """Whether a pretrained vocabulary has no capital letters, and so needs lower-case text."""
    return all(token == token.lower() or _SPECIAL.fullmatch(token) for token in tokens)
