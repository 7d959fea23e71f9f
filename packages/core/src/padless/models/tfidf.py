"""A linear model on TF-IDF: the baseline that a network has to beat. Stored without any text."""

import json
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.data.examples import Examples
from padless.data.holdout import assign_folds, out_of_fold, sample_rows
from padless.data.language import detect_language
from padless.devices.placement import CPU, Placement
from padless.errors import UserError
from padless.models.head import Head
from padless.notices import waiting
from padless.runs.formats import FORMAT_VERSION, TFIDF, read_stored
from padless.runs.model_files import check_readable
from padless.tasks.base import Scores, Task, dense
from padless.tasks.svm import MANY_LABELS, fixed_seconds, passes_over
from padless.tokens.ngrams import Grams, HashedNgrams

_ARRAYS = "tfidf.npz"
SECONDS = 15.0
"""About what fitting may take on one core, as a run's baseline."""

_WORDS: Grams = ("word", 1, 2)
_PIECES: Grams = ("char_wb", 2, 5)
_CHARACTERS: Grams = ("char", 1, 3)
# Seconds for a character of text: to count its n-grams, and for each output to fit.
_COSTS = {_WORDS: (0.5e-6, 0.02e-6), _PIECES: (3e-6, 0.15e-6), _CHARACTERS: (3e-6, 0.15e-6)}
_MAX_FEATURES, _MAX_WEIGHTS = 300_000, 20_000_000
_VECTOR_SIZE = 1024


@dataclass(frozen=True)
class Tfidf:
    kind = "tfidf"

    ngrams: list[HashedNgrams]
    weights: Any
    """[features, outputs]. With many labels, a sparse matrix."""
    bias: Scores
    rows: int
    """How many it was trained on."""
    gives_vectors: bool = True

    @classmethod
    @waiting("Training the TF-IDF baseline")
    def fit(cls, train: Examples, task: Task, seed: int, seconds: float = SECONDS) -> Self:
        """Train on the rows, or on a sample where all would take longer than about `seconds`."""
        grams, share = _affordable(train, task, seconds)
        count = max(int(share * len(train)), 2)
        train = train if share == 1 else train.take(sample_rows(train, task, count, seed))
        ngrams, parts = _fit_features(train, task, grams)
        features = _joined(parts, len(train))
        return cls(
            ngrams, *task.fit_sparse(features.astype(np.float64), train.compact_targets), len(train)
        )

    @property
    def parameters(self) -> int:
        return int(self.weights.size)

    def scores(self, inputs: Inputs) -> Outputs:
        inputs, cut = inputs.readable()
        found = zip(*map(self._scores, inputs.parts(len(inputs))), strict=True)
        logits, *vectors = map(np.concatenate, found)
        return Outputs(logits, next(iter(vectors), None), cut)

    def _scores(self, inputs: Inputs) -> list[Scores]:
        parts, shares = zip(
            *(one.read([*chain(*inputs.sides)]) for one in self.ngrams), strict=True
        )
        features = _joined(list(parts), len(inputs))
        known = np.reshape(shares, (-1, len(inputs))).mean(axis=0)
        # With another type, the product would first convert all the weights.
        logits = dense(features.astype(self.weights.dtype, copy=False) @ self.weights) + self.bias
        return [logits, _sketched(features, known, inputs)] if self.gives_vectors else [logits]

    def save_model(self, folder: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, "package": "padless", "rows": self.rows}
        features = [{"grams": one.grams} for one in self.ngrams]
        (folder / TFIDF).write_text(json.dumps(stored | {"features": features}))
        arrays: dict[str, Any] = {"weights": self.weights, "bias": self.bias}
        if not isinstance(self.weights, np.ndarray):
            cells = self.weights
            arrays |= {"weights": cells.data, "outputs": cells.indices, "starts": cells.indptr}
        for at, one in enumerate(self.ngrams):
            arrays |= {f"hashes{at}": one.hashes, f"idf{at}": one.idf}
        np.savez(folder / _ARRAYS, **arrays)


def place(device: str, precision: str) -> Placement:
    return CPU


def load(folder: Path, head: Head, placement: Placement) -> Tfidf:
    from scipy import sparse

    stored = read_stored(folder / TFIDF)
    check_readable(folder / _ARRAYS)
    try:
        with np.load(folder / _ARRAYS, allow_pickle=False) as arrays:
            ngrams = []
            for at, part in enumerate(stored["features"]):
                hashes = arrays.get(f"hashes{at}", part.get("hashes"))
                ngrams.append(HashedNgrams(tuple(part["grams"]), hashes, arrays[f"idf{at}"]))
            weights, bias = arrays["weights"], arrays["bias"]
            if "starts" in arrays:
                cells = weights, arrays["outputs"], arrays["starts"]
                weights = sparse.csr_array(cells, shape=(len(cells[2]) - 1, len(bias)))
                weights.check_format()
            return Tfidf(ngrams, weights, bias, stored["rows"])
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise UserError(
            f"{folder / _ARRAYS} does not load ({error}). Train it again with --overwrite."
        ) from error


def cross_validate(train: Examples, task: Task, seed: int, seconds: float = SECONDS) -> Scores:
    """Each row's logits from the other folds. The n-grams are counted once, for all of them."""
    ngrams, parts = _fit_features(train, task, _affordable(train, task, seconds)[0])

    def score(held: Any) -> Scores:
        trained = np.tile(~held, len(train.inputs.sides))
        own = [one.as_fitted_on(part, trained) for one, part in zip(ngrams, parts, strict=True)]
        features = _joined(own, len(train))
        weights, bias = task.fit_sparse(
            features[~held].astype(np.float64), train.compact_targets[~held]
        )
        return np.asarray(dense(features[held] @ weights) + bias)

    return out_of_fold(assign_folds(train, task, seed), score)


def is_affordable(train: Examples, task: Task) -> bool:
    """Whether `cross_validate` takes no more than a few minutes."""
    return _affordable(train, task, 4 * SECONDS)[1] == 1


def fitting_seconds(train: Examples, task: Task) -> float:
    """A rough forecast of how long `Tfidf.fit` takes."""
    grams, share = _affordable(train, task, SECONDS)
    return share * _seconds(train, task, grams) + fixed_seconds(task.outputs)


def _affordable(train: Examples, task: Task, seconds: float) -> tuple[list[Grams], float]:
    """The n-grams to count, and the share of the rows that there is time for."""
    language = detect_language(train.texts)
    grams = [_CHARACTERS] if language == "chinese" else [_WORDS, _PIECES]
    # Fewer rows would not save the time that each of many labels takes.
    seconds = max(seconds, fixed := fixed_seconds(task.outputs))
    has_words = language == "english" or (fixed and all(" " in text for text in train.texts[:20]))
    if has_words and grams[1:] and _seconds(train, task, grams) > seconds:
        grams = [_WORDS]  # with this much text, pieces of words add little
    return grams, min(1.0, seconds / _seconds(train, task, grams))


def _seconds(train: Examples, task: Task, grams: list[Grams]) -> float:
    characters = int(train.inputs.readable()[0].characters().sum()) + len(train)
    fits = passes_over(len(train), task.outputs)
    return characters * sum(_COSTS[one][0] + _COSTS[one][1] * fits for one in grams)


def _fit_features(
    train: Examples, task: Task, grams: list[Grams]
) -> tuple[list[HashedNgrams], list[Any]]:
    most = min(_MAX_FEATURES, _MAX_WEIGHTS // min(task.outputs, MANY_LABELS)) // len(grams)
    texts, fitted = [*chain(*train.inputs.readable()[0].sides)], []
    for one in grams:
        try:
            fitted.append(HashedNgrams.fit(texts, one, most))
        except ValueError:  # no word of two letters. Any text that is not blank has characters.
            fitted.append(HashedNgrams.fit(texts, _CHARACTERS, most))
    return [one for one, _ in fitted], [part for _, part in fitted]


def _sketched(features: Any, known: Scores, inputs: Inputs) -> Scores:
    """Short vectors with about the same cosines, for familiarity: a count sketch.

    What training never saw of a text points in a direction of that text's own.
    """
    from sklearn.preprocessing import normalize

    cells = features.tocoo()
    turn, place = np.divmod(cells.col, _VECTOR_SIZE)  # features are in the order of their hashes
    places, signed = cells.row * _VECTOR_SIZE + place, cells.data * (1 - 2 * (turn % 2))
    sums = np.bincount(places, signed, len(inputs) * _VECTOR_SIZE).reshape(-1, _VECTOR_SIZE)
    own = np.sin(np.outer(inputs.keys() % 4093 + 1, np.arange(_VECTOR_SIZE) ** 2 % 4093))
    known = known.clip(0, 1)[:, None]
    return np.asarray(
        normalize(sums) * known**0.5 + normalize(own) * (1 - known) ** 0.5, np.float32
    )


def _joined(parts: list[Any], rows: int) -> Any:
    """One matrix of [rows, features], from each vectorizer's for the texts and then their pairs."""
    from scipy import sparse

    matrix = sparse.hstack(parts, format="csr") / len(parts) ** 0.5
    if matrix.shape[0] == rows:
        return matrix
    # A linear model cannot compare two texts by itself: give it what they share and do not.
    first, second = matrix[:rows], matrix[rows:]
    shared = first.multiply(second)
    return sparse.hstack([abs(first - second), shared, shared.sum(axis=1)], format="csr")
