"""TF-IDF features that know each n-gram by its hash alone, so that a saved model holds no text."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Grams = tuple[str, int, int]
"""scikit-learn's analyzer, and the shortest and longest n-gram."""

_BUCKETS = 2**31 - 1
_LONG_NUMBER = re.compile(r"\d(?:[ .()-]{0,2}\d){6,}")
_FEWEST_SHARING = 3


@dataclass(frozen=True)
class HashedNgrams:
    grams: Grams
    hashes: NDArray[np.int32]
    """The hash of each feature's n-gram."""
    idf: NDArray[np.float32]

    @classmethod
    def fit(cls, texts: Sequence[str], grams: Grams, most: int) -> tuple[Self, Any]:
        """Learn at most `most` n-grams, and also return the texts' features."""
        from sklearn.feature_extraction.text import CountVectorizer

        counter = CountVectorizer(**_options(grams))
        counts = _count(counter.fit_transform, _without_private_numbers(texts), grams)
        terms = counter.get_feature_names_out()
        if len(terms) > most:
            common = np.sort((-np.asarray(counts.sum(axis=0)).ravel()).argsort()[:most])
            counts, terms = counts[:, common], terms[common]
        rows, hashes = np.bincount(counts.indices, minlength=len(terms)), hash_terms(terms)
        # In the order of their hashes, since that of the alphabet would give the n-grams away.
        kept = np.unique(hashes, return_index=True)[1]
        idf = np.log((1 + len(texts)) / (1 + rows[kept])) + 1
        fitted = cls(grams, hashes[kept], idf.astype(np.float32))
        return fitted, fitted._weighted(counts[:, kept])

    def transform(self, texts: Sequence[str]) -> Any:
        """The texts' features, as a sparse matrix of [texts, features]."""
        return self.read(texts)[0]

    def read(self, texts: Sequence[str]) -> tuple[Any, NDArray[np.float64]]:
        """The features, and the share of each text's squared weights that is in known n-grams."""
        from scipy import sparse

        counts = _count(_hasher(self.grams).transform, texts, self.grams)
        rows = np.arange(len(texts)).repeat(np.diff(counts.indptr))
        order, ascending = self._sorted
        features = order[ascending.searchsorted(counts.indices).clip(max=len(order) - 1)]
        known = self.hashes[features] == counts.indices
        weights = (np.log(counts.data) + 1) * np.where(known, self.idf[features], self._highest_idf)
        own, whole = (np.bincount(rows, one**2, len(texts)) for one in (weights * known, weights))
        values = (weights[known] / np.sqrt(own)[rows[known]]).astype(np.float32)
        starts = np.concatenate([[0], known.cumsum()])[counts.indptr]
        matrix = sparse.csr_matrix((values, features[known], starts), (len(texts), len(order)))
        return matrix, own / np.maximum(whole, 1e-9)

    def as_fitted_on(self, features: Any, texts: NDArray[np.bool_]) -> Any:
        """The features that `fit` gave, as if it had seen only some of the texts.

        Otherwise a held-out text's own n-grams dilute it, and it scores milder than a new one.
        """
        from sklearn.preprocessing import normalize

        rows, own = np.bincount(features[texts].indices, minlength=len(self.idf)), features.copy()
        idf = (np.log((1 + texts.sum()) / (1 + rows)) + 1) * (rows > 0)
        own.data *= (idf / self.idf)[own.indices]
        return normalize(own)

    def _weighted(self, counts: Any) -> Any:
        """Weight and normalise counts as `TfidfVectorizer(sublinear_tf=True)` does."""
        from sklearn.preprocessing import normalize

        counts.data = (np.log(counts.data) + 1) * self.idf[counts.indices]
        return normalize(counts)

    @cached_property
    def _highest_idf(self) -> np.float32:
        return np.float32(self.idf.max())

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        order = self.hashes.argsort(kind="stable")
        return order, self.hashes[order]


@cache
def _hasher(grams: Grams) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer(
        n_features=_BUCKETS, alternate_sign=False, norm=None, **_options(grams)
    )


def _count(vectorize: Callable[[Sequence[str]], Any], texts: Sequence[str], grams: Grams) -> Any:
    """`vectorize(texts)`. N-grams that stay within words are found once for each distinct word."""
    from scipy import sparse

    if grams[0] != "char_wb" or len(texts) == 1:
        return vectorize(texts)
    rows, numbers = [text.lower().split() for text in texts], dict[str, int]()
    words = [numbers.setdefault(word, len(numbers)) for row in rows for word in row]
    cells = np.ones(len(words), np.float32), words, np.cumsum([0, *map(len, rows)])
    by_word = vectorize([*numbers] or [""])
    # A product takes memory for each column, and nearly all the columns of hashes are empty.
    used, columns = np.unique(by_word.indices, return_inverse=True)
    narrow = sparse.csr_matrix(
        (by_word.data, columns, by_word.indptr), (by_word.shape[0], len(used))
    )
    counts = sparse.csr_matrix(cells, (len(rows), narrow.shape[0])) @ narrow
    counts.sort_indices()
    cells = counts.data, used[counts.indices], counts.indptr
    return sparse.csr_matrix(cells, (len(rows), by_word.shape[1]))


def hash_terms(terms: Sequence[str]) -> NDArray[np.int32]:
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(_BUCKETS, input_type="string", alternate_sign=False)
    return np.asarray(hasher.transform([term] for term in terms).indices, dtype=np.int32)


def _without_private_numbers(texts: Sequence[str]) -> Sequence[str]:
    """Replace rare long numbers by 0. A phone or card number could be guessed from its hashes."""
    rows = Counter(number for text in texts for number in set(_LONG_NUMBER.findall(text)))
    if not rows:
        return texts
    return [
        _LONG_NUMBER.sub(lambda n: n[0] if rows[n[0]] >= _FEWEST_SHARING else "0", t) for t in texts
    ]


def _options(grams: Grams) -> dict[str, Any]:
    return {"analyzer": grams[0], "ngram_range": grams[1:], "dtype": np.float32}
