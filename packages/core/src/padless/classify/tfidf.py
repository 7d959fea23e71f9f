"""A linear model on TF-IDF: the baseline that a network has to beat. Stored without any text."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from padless.classify.head import Scores
from padless.classify.linear import assign_folds, out_of_fold, sample_rows
from padless.classify.ngrams import Grams, HashedNgrams, hash_terms
from padless.data.examples import Examples
from padless.data.language import detect_language
from padless.errors import UserError
from padless.notices import waiting
from padless.runs.atomic import current
from padless.runs.model_files import check_readable
from padless.runs.record import BEST_MODEL, read_versioned
from padless.tasks.base import CompactTargets, Task

FORMAT_VERSION = 2
DESCRIPTION, WEIGHTS = "tfidf.json", "tfidf.npz"
SECONDS = 15.0
"""About what fitting may take on one core, as a run's baseline."""

_WORDS: Grams = ("word", 1, 2)
_PIECES: Grams = ("char_wb", 2, 5)
_CHARACTERS: Grams = ("char", 1, 3)
# Seconds for a character of text: to count its n-grams, and for each output to fit.
_COSTS = {_WORDS: (0.5e-6, 0.02e-6), _PIECES: (3e-6, 0.15e-6), _CHARACTERS: (3e-6, 0.15e-6)}
_MAX_FEATURES, _MAX_WEIGHTS = 300_000, 20_000_000
# An SVM aims at margins of 1. This brings them to about the size of logits.
_MARGIN_TO_LOGIT = 4.0


@dataclass(frozen=True)
class Tfidf:
    ngrams: list[HashedNgrams]
    weights: Scores
    """[features, outputs]"""
    bias: Scores
    rows: int
    """How many it was trained on."""

    @classmethod
    @waiting("Training the TF-IDF baseline")
    def fit(cls, train: Examples, task: Task, seed: int, seconds: float = SECONDS) -> Self:
        """Where all rows would take longer than about `seconds`, it trains on a sample."""
        grams, share = _affordable(train, task, seconds)
        count = max(int(share * len(train)), 2)
        train = train if share == 1 else train.take(sample_rows(train, task, count, seed))
        ngrams, features = _fit_features(train, task, grams)
        return cls(ngrams, *_fit_weights(features, train.compact_targets, task), len(train))

    def logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Scores:
        parts = [one.transform([*texts, *(text_pairs or ())]) for one in self.ngrams]
        return np.asarray(_joined(parts, len(texts)) @ self.weights + self.bias)

    def save(self, folder: Path) -> None:
        stored = {"format_version": FORMAT_VERSION, "package": "padless", "rows": self.rows}
        features = [{"grams": one.grams} for one in self.ngrams]
        (folder / DESCRIPTION).write_text(json.dumps(stored | {"features": features}))
        arrays: dict[str, Any] = {"weights": self.weights, "bias": self.bias}
        for at, one in enumerate(self.ngrams):
            arrays |= {f"hashes{at}": one.hashes, f"idf{at}": one.idf}
        np.savez(folder / WEIGHTS, **arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_versioned(folder / DESCRIPTION, FORMAT_VERSION, None)
        check_readable(folder / WEIGHTS)
        try:
            with np.load(folder / WEIGHTS, allow_pickle=False) as arrays:
                ngrams = []
                for at, part in enumerate(stored["features"]):
                    # Format 1 stored the n-grams themselves.
                    old = stored["format_version"] == 1
                    hashes = hash_terms(part["terms"]) if old else arrays[f"hashes{at}"]
                    ngrams.append(HashedNgrams(tuple(part["grams"]), hashes, arrays[f"idf{at}"]))
                return cls(ngrams, arrays["weights"], arrays["bias"], stored["rows"])
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise UserError(
                f"{folder / WEIGHTS} does not load ({error}). Train it again with --overwrite."
            ) from error


def holds_tfidf(run: Path) -> bool:
    """For a run or a model folder."""
    return any((folder / DESCRIPTION).is_file() for folder in (run, current(run / BEST_MODEL)))


def cross_validate(train: Examples, task: Task, seed: int, seconds: float = SECONDS) -> Scores:
    """Each row's logits from the other folds. The n-grams, which need no labels, are shared."""
    features = _fit_features(train, task, _affordable(train, task, seconds)[0])[1]

    def score(held: Any) -> Scores:
        weights, bias = _fit_weights(features[~held], train.compact_targets[~held], task)
        return np.asarray(features[held] @ weights + bias)

    return out_of_fold(assign_folds(train, task, seed), score)


def fitting_seconds(train: Examples, task: Task) -> float:
    """A rough forecast."""
    grams, share = _affordable(train, task, SECONDS)
    return share * _seconds(train, task, grams)


def _affordable(train: Examples, task: Task, seconds: float) -> tuple[list[Grams], float]:
    """The n-grams to count, and the share of the rows that there is time for."""
    language = detect_language(train.texts)
    grams = [_CHARACTERS] if language == "chinese" else [_WORDS, _PIECES]
    if language == "english" and _seconds(train, task, grams) > seconds:
        grams = [_WORDS]  # with this much text, pieces of words add little
    return grams, min(1.0, seconds / _seconds(train, task, grams))


def _seconds(train: Examples, task: Task, grams: list[Grams]) -> float:
    characters = sum(map(len, [*train.texts, *(train.text_pairs or ())])) + len(train)
    return characters * sum(_COSTS[one][0] + _COSTS[one][1] * task.outputs for one in grams)


def _fit_features(
    train: Examples, task: Task, grams: list[Grams]
) -> tuple[list[HashedNgrams], Any]:
    most = min(_MAX_FEATURES, _MAX_WEIGHTS // task.outputs) // len(grams)
    texts, fitted = [*train.texts, *(train.text_pairs or ())], []
    for one in grams:
        try:
            fitted.append(HashedNgrams.fit(texts, one, most))
        except ValueError:  # no word of two letters. Any text that is not blank has characters.
            fitted.append(HashedNgrams.fit(texts, _CHARACTERS, most))
    return [one for one, _ in fitted], _joined([part for _, part in fitted], len(train))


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


def _fit_weights(features: Any, targets: CompactTargets, task: Task) -> tuple[Scores, Scores]:
    from sklearn.linear_model import Ridge
    from sklearn.svm import LinearSVC

    if not task.has_labels:
        ridge = Ridge().fit(features.astype(np.float64), targets)
        return ridge.coef_[:, None], np.array([ridge.intercept_])
    features = features.astype(np.float64)
    weights = np.zeros((features.shape[1], task.outputs), dtype=np.float32)
    bias = np.zeros(task.outputs, dtype=np.float32)
    for label in range(task.outputs):
        has_label = task.has_any(targets, [label])
        if has_label.all() or not has_label.any():
            bias[label] = 2 if has_label.any() else -2
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that it stopped before the last digit
            svm = LinearSVC(dual=True, tol=1e-2, random_state=0).fit(features, has_label)
        weights[:, label], bias[label] = svm.coef_[0], svm.intercept_[0]
    return weights * _MARGIN_TO_LOGIT, bias * _MARGIN_TO_LOGIT
