"""Where in a text an entity may begin and end. Nothing here changes the text."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from padless.batching import Indexes
from padless.classify.ragged import Ragged
from padless.tasks.entities.tags import listed_spans
from padless.tokens.words import UNSPACED

_BLANK, _LETTER, _MARK, _OTHER = range(4)
# Fewer entities than this share that end inside a word are taken for slips of the mouse.
_CUTTING_SHARE = 0.02


@dataclass(frozen=True)
class Characters:
    """Some texts end to end, with a blank before each and after the last."""

    kinds: NDArray[np.int8]
    firsts: Indexes
    """Where each text begins."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        joined = " ".join(["", *texts, ""]).encode("utf-32-le", "surrogatepass")
        codes, places = np.unique(np.frombuffer(joined, "<u4"), return_inverse=True)
        kinds = np.fromiter(map(_kind, codes.tolist()), np.int8)[places]
        sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
        return cls(kinds, sizes.cumsum() - sizes + 1)

    def joins(self, whole_words: bool) -> NDArray[np.bool_]:
        """For each character, whether it belongs to the one before.

        An accent or another mark does. With `whole_words`, so does each letter or digit of a run,
        in the scripts that have spaces between words.
        """
        is_mark = self.kinds == _MARK
        bases = np.maximum.accumulate(np.where(is_mark, 0, np.arange(len(is_mark))))
        before = np.roll(self.kinds[bases], 1)
        in_run = (self.kinds == _LETTER) & (before == _LETTER) & whole_words
        return np.asarray((is_mark & (np.roll(self.kinds, 1) != _BLANK)) | in_run)

    def trimmed(self, starts: Indexes, ends: Indexes) -> tuple[Indexes, Indexes]:
        """Spans without the blanks at their ends. A blank span ends before it starts."""
        visible = np.r_[-1, np.flatnonzero(self.kinds != _BLANK), len(self.kinds)]
        return visible[visible.searchsorted(starts)], visible[visible.searchsorted(ends) - 1] + 1

    def words(self) -> tuple[Indexes, Indexes]:
        """The starts and ends of the words and of the signs between them."""
        edges = np.flatnonzero(~self.joins(whole_words=True))
        is_word = self.kinds[edges[:-1]] != _BLANK
        return edges[:-1][is_word], edges[1:][is_word]

    def rows_of(self, places: Indexes) -> Indexes:
        return np.asarray(self.firsts.searchsorted(places, "right") - 1)


def marks_whole_words(texts: Sequence[str], targets: Ragged) -> bool:
    """Whether these entities begin and end between words, as they do not in Korean.

    Only ends at a letter or digit count, so a few Latin names decide it for Chinese.
    """
    characters, (rows, spans) = Characters.of(texts), listed_spans(targets)
    starts, ends = spans[:, :2].T + characters.firsts[rows]
    at_letters = characters.kinds[np.r_[starts, ends - 1]] == _LETTER
    cutting = characters.joins(whole_words=True)[np.r_[starts, ends]]
    return bool((cutting & at_letters).sum() <= _CUTTING_SHARE * at_letters.sum())


@cache
def _kind(code: int) -> int:
    category = unicodedata.category(chr(code))
    if category[0] == "Z" or category in ("Cc", "Cf"):
        return _BLANK
    if category[0] == "M":
        return _MARK
    return _LETTER if category[0] in "LN" and not re.match(f"[{UNSPACED}]", chr(code)) else _OTHER
