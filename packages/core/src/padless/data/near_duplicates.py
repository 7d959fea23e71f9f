"""Texts that differ only in case, width, spacing, punctuation or their numbers."""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
# A template has at least so many texts, and more than this share of its class.
_TEMPLATES = ((5, 1 / 2), (20, 1 / 5))
_LARGEST_UNIT = 1 / 5


class _Letters(dict[int, int | None]):
    """A table for `str.translate` that keeps letters, digits and marks (many scripts' vowels)."""

    def __missing__(self, code: int) -> int | None:
        self[code] = code if not code or unicodedata.category(chr(code))[0] in "LMN" else None
        return self[code]


_LETTERS = _Letters()


def skeleton(text: str) -> str:
    """The text without case, spacing, punctuation and numbers: the same for near-duplicates."""
    bare = _NUMBER.sub("0", unicodedata.normalize("NFKC", text).casefold()).translate(_LETTERS)
    return bare if bare.strip("0\0") else text  # emoji or numbers alone are all that tell it apart


def duplicate_sets(keys: Keys, near_keys: Keys, classes: NDArray[np.int64]) -> Keys:
    """For each row, the smallest key among its near-duplicates.

    The texts of a template, such as "Your code is 1234", each keep their own key: they make up so
    much of their class that it could not be split otherwise.
    """
    _, first, text = np.unique(keys, return_index=True, return_inverse=True)
    _, smallest, near = np.unique(near_keys[first], return_index=True, return_inverse=True)
    is_template = np.zeros(len(smallest), dtype=bool)
    for part in (classes[first], np.zeros_like(near)):  # of a class, and of all the rows
        in_part = np.unique(near * (part.max() + 1) + part, return_inverse=True)[1]
        texts = np.bincount(in_part)[in_part]
        for fewest, share in _TEMPLATES:
            is_template[near[(texts >= fewest) & (texts > share * np.bincount(part)[part])]] = True
    return np.where(is_template[near], keys[first], keys[first][smallest][near])[text]


def joined_groups(groups: Keys, duplicates: Keys) -> Keys:
    """Merge the groups that share a text, unless a common text would chain too many together."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    names, group = np.unique(groups, return_inverse=True)
    text = np.unique(duplicates, return_inverse=True)[1] + len(names)
    links = sparse.coo_array((np.ones(len(group)), (group, text)), shape=(text.max() + 1,) * 2)
    part = connected_components(links, directed=False)[1][: len(names)]
    _, smallest, part = np.unique(part, return_index=True, return_inverse=True)
    too_large = np.bincount(part[group]) > _LARGEST_UNIT * len(groups)
    return np.where(too_large[part], names, names[smallest][part])[group]
