"""What a model gives for a batch of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.floating[Any]]
"""[rows, outputs]"""


@dataclass(frozen=True)
class Outputs:
    logits: Scores
    vectors: Scores | None = None
    """What the last layer read, [rows, size]."""
    cut: NDArray[np.bool_] | bool = False
    """For each row, or for all at once: whether it is longer than the model reads."""


class Scorer(Protocol):
    """The least that a model must do. `padless.models.base.ScorerModel` makes a model of one."""

    def logits(self, texts: Sequence[str], text_pairs: Sequence[str] | None = None) -> Scores:
        """Raw scores, [rows, outputs], in order. A row's scores never depend on the other rows."""
