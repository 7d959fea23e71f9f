"""Encode text word by word, from a cache.

Byte-level BPE never merges across the space before a word, and most words have been seen before.
So each is encoded once and looked up afterwards, which is quicker than any tokenizer alone.
"""

import codecs
import re
from array import array
from typing import Any

import numpy as np
import tiktoken
from numpy.typing import NDArray

from fairseq_bart.corpus.indexed import token_type
from fairseq_bart.corpus.vocabulary import ALPHABET, EOS, UNK, Vocabulary

_CACHE_BYTES = 50_000_000
# No line holds a line end, so one can serve as a mark.
_UNSPACED = "\r"
_SPACE_BEFORE_A_WORD = re.compile(r" (?=\S)")
_GPT2_PIECES = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"


class _WhiteSpaceRunError(Exception):
    """Splitting at every space would cut a run of white space, which BPE takes as a whole."""


class WordCache(dict[str, str]):
    """A word stands for itself with a space in front, unless it is marked as having none.

    Its ids are kept as the characters of their bytes, since strings join faster than bytes do.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._type, self._bytes = token_type(len(vocabulary)), 0
        self._bpe: tiktoken.Encoding | None = None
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

    def encode(self, items: list[str]) -> NDArray[Any]:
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
        if self._bpe is None:
            return [self._ids.get(word, UNK) for word in text.split()]
        return [self._ids_by_rank[rank] for rank in self._bpe.encode_ordinary(text)]


def _as_bytes(tokens: list[str]) -> list[bytes]:
    """In GPT-2's spelling a visible byte is its own character. The others follow from U+0100."""
    hidden = iter(ALPHABET[ALPHABET.index("\u0100") :])
    spelled = "".join(chr(byte) if chr(byte) in ALPHABET else next(hidden) for byte in range(256))
    table = {ord(character): byte for byte, character in enumerate(spelled)}
    return [codecs.charmap_encode(token, "strict", table)[0] for token in tokens]
