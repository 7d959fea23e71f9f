"""What the labels so far give: a model's answers, its score by number of labels, and its doubts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Value
from padless.data.holdout import FOLDS, other_units, out_of_fold
from padless.fitting.few_labels import Hints, fit_with_hints
from padless.fitting.hints import FEWEST_SCORED, MOST_UNLABELLED
from padless.fitting.suspects import rank_labels
from padless.tasks.base import Integers, Mask, Scores, Targets, Task

_CURVE_SHARES = (0, 1 / 8, 1 / 4, 1 / 2, 1)
_WANTED_ROWS = 3
"""A label with fewer rows than this needs more."""
_FEWEST_TO_JUDGE, _WORTHWHILE_GAIN, _CLOSER = 30, 0.01, 0.03
_DOUBT, _SURE, _MOST_DOUBTED = 0.5, 0.002, 20
_Z = 1.96


@dataclass(frozen=True)
class Labelled:
    """All texts as vectors, and the labels that some of them have so far."""

    vectors: Scores
    names: Scores
    """The vector of each label's name, or zeros where that is a code."""
    task: Task
    near_keys: NDArray[np.uint64]
    rows: Integers
    """The indexes of the labelled texts, in the order of labelling."""
    targets: Targets
    is_chosen: Mask
    """For each of `rows`: whether it was picked for being hard. Only the others are scored."""

    @cached_property
    def standardised(self) -> tuple[Scores, Scores]:
        """The texts' and the names' vectors, centred, and scaled to a mean length of 1."""
        vectors = self.vectors.astype(np.float32)
        vectors -= (centre := vectors.mean(axis=0))
        vectors /= (length := max(float(np.linalg.norm(vectors, axis=1).mean()), 1e-9))
        names = (self.names - centre) / length * self.names.any(axis=1, keepdims=True)
        return vectors, names.astype(np.float32)

    @cached_property
    def hints(self) -> Hints:
        vectors, names = self.standardised
        free = np.setdiff1d(np.arange(len(vectors)), self.rows)
        by_hash = free[np.argsort(self.near_keys[free], kind="stable")]
        return Hints(names, vectors[by_hash[:MOST_UNLABELLED]])

    def logits(self, learned: Mask | slice, texts: Integers | slice) -> Scores:
        """Fit a head on those of `rows` that are `learned`, and score the `texts`."""
        vectors = self.standardised[0]
        rows, targets = vectors[self.rows[learned]], self.targets[learned]
        weights, bias = fit_with_hints(rows, targets, self.task, self.hints)
        return np.asarray(vectors[texts] @ weights.T.astype(np.float32) + bias.astype(np.float32))


@dataclass(frozen=True)
class Point:
    """The score with so many labels, and its 95% interval."""

    labels: int
    score: float
    low: float
    high: float


@dataclass(frozen=True)
class Review:
    metric: str
    scored_rows: int
    """How many random rows the estimate rests on."""
    curve: list[Point]
    """The last point is today's estimate. With too few random rows, there is none."""
    advice: Literal["too_few", "pays", "flat"]
    """Whether more labelling still pays."""
    needy: list[int]
    """The labels that need rows, the neediest first."""
    doubted: list[tuple[int, Value]]
    """Labelled texts for which a model that has not seen them is sure of another answer."""


def predict(labelled: Labelled) -> Scores:
    """Every text's probabilities, [texts, labels]."""
    return labelled.task.expected(labelled.logits(slice(None), slice(None)))


def suggest(
    labelled: Labelled, probabilities: Scores, rows: Integers | list[int]
) -> list[Value | None]:
    """The model's answer for each of `rows`, or None while it knows nothing of any label."""
    task, is_blank = labelled.task, not len(labelled.rows) and not labelled.names.any()
    return [None if is_blank else task.value(one) for one in task.likeliest(probabilities[rows])]


def review(labelled: Labelled) -> Review:
    task, done, is_scored = labelled.task, len(labelled.rows), ~labelled.is_chosen
    counts, targets = task.label_counts(labelled.targets), labelled.targets[is_scored]
    needy = [at for at in np.argsort(counts, kind="stable").tolist() if counts[at] < _WANTED_ROWS]
    doubted = _doubted(labelled) if done >= FEWEST_SCORED else []
    if len(targets) < FEWEST_SCORED:
        return Review(task.metric_names[0], len(targets), [], "too_few", needy, doubted)
    sizes = sorted({int(share * done) for share in _CURVE_SHARES if share or labelled.names.any()})
    logits = [_out_of_fold(labelled, size, is_scored) for size in sizes]
    curve = [_point(*pair, targets, task) for pair in zip(sizes, logits, strict=True)]
    advice: Literal["too_few", "pays", "flat"] = "too_few"
    if len(targets) >= _FEWEST_TO_JUDGE:
        advice = "flat" if _is_flat(curve, logits, targets, task) else "pays"
    return Review(task.metric_names[0], len(targets), curve, advice, needy, doubted)


def _out_of_fold(labelled: Labelled, size: int, wanted: Mask) -> Scores:
    """Logits for the `wanted` rows, each from a head on the first `size` rows but for its fold.

    A fold has only wanted rows and their near-duplicates, so with few of those, few folds will do.
    """
    keys, folds = labelled.near_keys[labelled.rows], min(math.ceil(10 * wanted.mean()), FOLDS)
    fold = np.unique(keys[wanted], return_inverse=True)[1] % max(folds, 2)

    def score(held: Mask) -> Scores:
        learned = (np.arange(len(keys)) < size) & ~np.isin(keys, keys[wanted][held])
        return labelled.logits(learned, labelled.rows[wanted][held])

    return out_of_fold(fold, score)


def _point(size: int, logits: Scores, targets: Targets, task: Task) -> Point:
    """Wilson's interval, which unlike a bootstrap's stays wide when few rows are all right."""
    score = task.metrics(task.decide(logits), targets)[task.metric_names[0]]
    pull = _Z**2 / len(targets)
    middle = (score + pull / 2) / (1 + pull)
    half = math.sqrt(pull * score * (1 - score) + pull**2 / 4) / (1 + pull)
    return Point(size, score, max(middle - half, 0), min(middle + half, 1))


def _is_flat(curve: list[Point], logits: list[Scores], targets: Targets, task: Task) -> bool:
    """Whether the last two doublings of the labels gained next to nothing.

    On few rows the score moves in steps, so the distance of the probabilities is asked too.
    """
    truth = task.as_outputs(targets)
    before, now = (task.gaps(task.expected(found), truth).mean() for found in logits[-2:])
    gains = [curve[-1].score - point.score for point in curve[-3:-1]]
    return max(gains[-1], gains[0] / 2) < _WORTHWHILE_GAIN and bool(before - now < _CLOSER)


def _doubted(labelled: Labelled) -> list[tuple[int, Value]]:
    """Judge the labels as `audit` does."""
    rows, targets = labelled.rows, labelled.targets
    logits = _out_of_fold(labelled, len(rows), np.ones(len(rows), dtype=bool))
    others = other_units(labelled.near_keys[rows], targets, labelled.task)
    found = rank_labels(logits, targets, others, labelled.task)
    # A lone slip among few rows is too little for that estimate, so a very sure model counts too.
    is_sure = labelled.task.uncertainty(labelled.task.expected(logits)) < _SURE
    order = [at for at in found.order[: found.count] if found.scores[at] > _DOUBT or is_sure[at]]
    return [(int(rows[at]), found.suggestion(at)) for at in order[:_MOST_DOUBTED]]
