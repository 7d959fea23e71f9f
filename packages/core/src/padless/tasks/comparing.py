"""How far a score could move by chance, and whether one model's answers beat another's."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from padless.tasks import LOWER_IS_BETTER
from padless.tasks.base import Floats, Targets, Task

Interval = tuple[float, float]
Outcome = Literal["better", "worse", "same", "undecided"]

MARGIN = 0.02
"""Scores that differ by less are the same. For an error such as MSE, it is `RELATIVE_MARGIN`."""
RELATIVE_MARGIN = 0.05
# Fewer rows than this can all favour one side by chance, once in twenty times or more.
_FEWEST_DIFFERING = 6
_RESAMPLES, _DRAWS = (200, 1000), 20_000_000


@dataclass(frozen=True)
class Comparison:
    metric: str
    rows: int
    scores: tuple[float, float]
    interval: Interval
    """The 95% interval of the first score less the second, by a paired bootstrap."""
    outcome: Outcome
    """Of the first answers against the second."""


def compare_answers(
    first: Targets, second: Targets, targets: Targets, task: Task, metric: str
) -> Comparison:
    ours, theirs = (
        float(task.weighted_metrics(answers, targets)(np.ones(len(targets)))[0][metric])
        for answers in (first, second)
    )
    interval = paired_interval(first, second, targets, task, metric)
    sign = -1 if metric in LOWER_IS_BETTER else 1
    low, high = sorted(sign * end for end in interval)
    margin = RELATIVE_MARGIN * max(ours, theirs) if metric in LOWER_IS_BETTER else MARGIN
    outcome: Outcome = "undecided"
    if task.differs(first, second).sum() >= _FEWEST_DIFFERING and (low > 0 or high < 0):
        outcome = "better" if low > 0 else "worse"
    # A bootstrap cannot see a difference that no row shows. In n rows, that may be up to 3 / n.
    elif max(-low, high) <= margin and 3 / len(targets) <= MARGIN:
        outcome = "same"
    return Comparison(metric, len(targets), (ours, theirs), interval, outcome)


def intervals(
    answers: Targets, targets: Targets, task: Task
) -> tuple[dict[str, Interval], list[Interval | None]]:
    """95% confidence intervals: by metric, and for each label's F1.

    A bootstrap resample is a weight for each row. A score that none moves gets no interval.
    """
    from scipy import stats

    rows, measure = len(targets), task.weighted_metrics(answers, targets)
    samples = [measure(weights) for weights in resamples(rows)]
    spans = _middles(np.array([list(metrics.values()) for metrics, _ in samples]))
    found = {name: span for name, span in zip(samples[0][0], spans, strict=True) if span}
    if "accuracy" in samples[0][0]:
        # Wilson's interval holds for few rows and for a perfect score, where the bootstrap fails.
        hits = stats.binomtest(int(np.sum(answers == targets)), rows)
        low, high = hits.proportion_ci(method="wilson")
        found["accuracy"] = (float(low), float(high))
    return found, _middles(np.array([f1 for _, f1 in samples]))


def _middles(samples: Floats) -> list[Interval | None]:
    """The middle 95% of each column of [resamples, scores]."""
    if not samples.size:
        return []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about a score that is never defined
        lows, highs = np.nanpercentile(samples, [2.5, 97.5], axis=0).tolist()
    return [(a, b) if b - a > 1e-9 * abs(b) else None for a, b in zip(lows, highs, strict=True)]


def paired_interval(
    first: Targets, second: Targets, targets: Targets, task: Task, metric: str
) -> Interval:
    """The 95% interval of how much higher the first answers score than the second."""
    measures = [task.weighted_metrics(answers, targets) for answers in (first, second)]
    gaps = [
        measures[0](weights)[0][metric] - measures[1](weights)[0][metric]
        for weights in resamples(len(targets))
    ]
    low, high = np.percentile(np.nan_to_num(gaps), [2.5, 97.5])
    return float(low), float(high)


def resamples(rows: int) -> Iterator[Floats]:
    random = np.random.default_rng(0)
    for _ in range(int(np.clip(_DRAWS // rows, *_RESAMPLES))):
        yield np.bincount(random.integers(rows, size=rows), minlength=rows).astype(np.float64)
