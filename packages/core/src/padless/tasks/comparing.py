"""Whether one set of answers is better than another, as far as the scored rows can tell."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from padless.tasks import LOWER_IS_BETTER
from padless.tasks.base import Targets, Task
from padless.tasks.bootstrap import Interval, paired_interval

Outcome = Literal["better", "worse", "same", "undecided"]

MARGIN = 0.02
"""Scores that differ by less are the same. For an error such as MSE, it is `RELATIVE_MARGIN`."""
RELATIVE_MARGIN = 0.05
# Fewer rows than this can all favour one side by chance, once in twenty times or more.
_FEWEST_DIFFERING = 6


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
