"""Resample the scored rows, to see how far a score or a gap could move by chance."""

from collections.abc import Iterator

import numpy as np

from padless.tasks.base import Floats, Targets, Task

_RESAMPLES, _DRAWS = (200, 1000), 20_000_000

Interval = tuple[float, float]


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
