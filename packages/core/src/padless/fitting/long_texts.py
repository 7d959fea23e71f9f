"""Whether the ends of long texts are worth the time that an encoder takes to read them."""

from dataclasses import replace

import numpy as np

from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.holdout import FOLDS
from padless.models.tfidf import cross_validate
from padless.notices import waiting
from padless.tasks.base import Task

MOST_ROWS = 2000
_FEWEST_UNITS = 20 * FOLDS
_LEARNED, _AS_GOOD = 0.8, 0.03
"""As shares of a constant answer's loss."""


@waiting("Comparing whole texts with cut ones")
def cutting_is_as_good(rows: Examples, cut: Inputs, task: Task, seed: int) -> bool:
    """Whether held-out rows show that the `cut` texts tell as much as the whole ones.

    TF-IDF is the judge, as it takes seconds. If it learns little from either, nothing is shown.
    """
    if len(np.unique(rows.units())) < _FEWEST_UNITS:
        return False
    whole, short = (
        cross_validate(one, task, seed, seconds=0.1) for one in (rows, replace(rows, inputs=cut))
    )
    constant = task.losses(np.broadcast_to(whole.mean(axis=0), whole.shape), rows.targets).mean()
    ours, theirs = (task.losses(logits, rows.targets) for logits in (short, whole))
    lost = ours - theirs
    at_most = lost.mean() + 2 * lost.std() / np.sqrt(len(lost))
    return bool(ours.mean() < _LEARNED * constant and at_most < _AS_GOOD * constant)
