"""Texts that differ only in case, width, spacing, punctuation or their numbers."""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from padless.data.examples import Examples, hashed

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_IGNORED = re.compile(r"[^\w\0]|_")


def near_keys(rows: Examples) -> NDArray[np.uint64]:
    """A hash that near-duplicates share. One for each row, so finding them takes linear time."""
    return hashed(map(_skeleton, rows.joined()))


def nearly_seen(
    held: Examples, train: Examples, train_keys: NDArray[np.uint64]
) -> NDArray[np.bool_]:
    """The rows that training has a near-duplicate of, and no exact repeat."""
    return np.isin(near_keys(held), train_keys) & ~held.seen_in(train)


def _skeleton(text: str) -> str:
    folded = _NUMBER.sub("0", unicodedata.normalize("NFKC", text).casefold())
    # Many scripts write their vowels as marks, which `\w` does not match.
    bare = _IGNORED.sub(lambda m: m[0] * unicodedata.category(m[0]).startswith("M"), folded)
    return bare if bare.strip("0\0") else text  # emoji or numbers alone are all that tell it apart
