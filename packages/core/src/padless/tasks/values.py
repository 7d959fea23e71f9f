"""What a task's methods take and give. `base.py` exports these beside `Task`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.metrics import Metrics
from padless.classify.scoring import Scores

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Targets = NDArray[Any]
"""A value for each row, in the task's own shape. A model's answers have that shape too."""
CompactTargets = Any
"""`Targets`, or for multi-label the same as a SciPy CSR array of booleans."""
Measure = Callable[[Floats], tuple[Metrics, Floats]]
"""From row weights to the metrics, and each label's F1 (NaN where the label does not occur)."""


@dataclass(frozen=True)
class Goal:
    """What users call a target: the least recall or precision that a label is to have."""

    label: str
    metric: str
    wanted: float
    threshold: float | None = None
    """The label's log odds from which it is given (recall), or below which it is not."""


@dataclass(frozen=True)
class Calibration:
    """What turns logits into answers, beyond the task's own rule. It is fitted on held-out rows."""

    temperature: float = 1.0
    thresholds: tuple[float, ...] | None = None
    """For multi-label: the probability from which each label applies; 0.5 if None."""
    offsets: tuple[float, ...] | None = None
    """For single-label: added to each class's log probability before the likeliest is chosen.

    For entities: one, which is added to the logit of `O`.
    """
    never_empty: bool = False
    """For multi-label: every training row had a label, so every answer has one."""
    with_parents: bool = False
    """For multi-label: in every training row a label came with its parents, as in every answer."""
    goals: tuple[Goal, ...] = ()


UNCALIBRATED = Calibration()


@dataclass(frozen=True)
class Answered:
    """A model's logits and answers for some rows, and the true targets."""

    logits: Scores
    answers: Targets
    targets: Targets

    def take(self, rows: Mask) -> "Answered":
        return Answered(self.logits[rows], self.answers[rows], self.targets[rows])


def dense(targets: CompactTargets) -> Targets:
    return targets if isinstance(targets, np.ndarray) else targets.toarray().astype(np.float32)
