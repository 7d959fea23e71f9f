"""What every kind of model does, and how to score many rows with one."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.ragged import as_float64
from padless.classify.scoring import Outputs, Scorer
from padless.training.progress import row_progress

CHUNK_ROWS = 1024


class Model(Protocol):
    def scores(self, inputs: Inputs) -> Outputs:
        """Score the rows, in order. A row's scores never depend on the other rows."""


class Savable(Model, Protocol):
    kind: str
    """Its name in `padless.json`, by which `padless.models.loading` finds how to load it."""

    def save_model(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class ScorerModel:
    """Wraps a `Scorer`, which gives only logits, as a `Model`."""

    scorer: Scorer

    def scores(self, inputs: Inputs) -> Outputs:
        return Outputs(self.scorer.logits(*inputs.sides))


def score_rows(
    model: Model, inputs: Inputs, title: str | None = None, with_vectors: bool = False
) -> Outputs:
    """Score rows in chunks, which bounds memory. With a `title`, show the progress."""
    logits, vectors, cut = [], [], np.zeros(len(inputs), dtype=bool)
    progress: AbstractContextManager[Callable[[int], None]] = (
        row_progress(title, len(inputs)) if title else nullcontext(lambda rows: None)
    )
    with progress as advance:
        for start in range(0, len(inputs), CHUNK_ROWS):
            part = model.scores(inputs[start : start + CHUNK_ROWS])
            logits.append(part.logits)
            vectors += [part.vectors] if with_vectors and part.vectors is not None else []
            cut[start : start + CHUNK_ROWS] = part.cut
            advance(len(part.logits))
    joined = np.concatenate(vectors) if vectors else None
    return Outputs(as_float64(np.concatenate(logits)), joined, cut)
