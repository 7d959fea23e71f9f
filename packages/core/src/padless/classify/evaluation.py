"""Scores on labelled rows, and on those of them that training never saw."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head, Scores
from padless.classify.metrics import compute_metrics, per_class
from padless.data.examples import Examples
from padless.runs.record import RECORD, read_record

TRAIN_KEYS = "train_keys.npy"
"""In the run folder: a hash of each training text."""


@dataclass(frozen=True)
class Evaluation:
    rows: int
    metrics: dict[str, float]
    per_class: dict[str, dict[str, float]]
    unseen: "Evaluation | None" = None
    """The same without the rows that are also in the training data, if there are both kinds."""


def evaluate(
    head: Head, logits: Scores, examples: Examples, train_keys: NDArray[np.uint64] | None = None
) -> Evaluation:
    targets = examples.targets
    whole = Evaluation(
        len(examples), compute_metrics(head, logits, targets), per_class(head, logits, targets)
    )
    if train_keys is None:
        return whole
    unseen = ~np.isin(examples.keys(), train_keys)
    if unseen.all() or not unseen.any():
        return whole
    return replace(whole, unseen=evaluate(head, logits[unseen], examples.take(unseen)))


def read_train_keys(run: Path) -> NDArray[np.uint64] | None:
    """None for a bare model folder or an unfinished run."""
    if not (run / RECORD).exists() or not (run / TRAIN_KEYS).exists():
        return None
    return np.load(run / TRAIN_KEYS) if read_record(run).status == "finished" else None
