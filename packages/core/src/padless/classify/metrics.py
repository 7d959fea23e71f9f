"""A classifier's metrics, on all rows and on those that training never saw.

A name means the same in every package and command.
"""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head, Scores
from padless.data.examples import Examples
from padless.data.schema import Schema
from padless.runs.record import RECORD, read_record
from padless.tasks.base import Metrics, Targets

TRAIN_KEYS = "train_keys.npy"
"""In the run folder: a hash of each training text."""
_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Evaluation:
    rows: int
    metrics: Metrics
    per_class: dict[str, Metrics]
    unseen: "Evaluation | None" = None
    """The same without the rows that are also in the training data, if there are both kinds."""
    cut: int = 0
    """How many texts were longer than the model reads."""
    unknown_rows: int = 0
    """Rows with a label that the model lacks. They are in no score, nor in `rows`."""
    unknown_labels: dict[str, int] = field(default_factory=dict)
    """Those labels, each with its rows."""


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


def compute_metrics(head: Head, logits: Scores, targets: Targets) -> Metrics:
    """`loss` is the plain mean over rows: no class weights, no temperature."""
    if not np.isfinite(logits).all():
        return {"loss": float("nan")}
    task, parts = head.schema.task_type, max(1, logits.size // _CELLS_AT_ONCE)
    pieces = zip(np.array_split(logits, parts), np.array_split(targets, parts), strict=True)
    losses = np.concatenate([task.losses(some.astype(np.float64), true) for some, true in pieces])
    return {"loss": float(losses.mean())} | answer_metrics(
        head.decide(logits), targets, head.schema
    )


def answer_metrics(answers: Targets, targets: Targets, schema: Schema) -> Metrics:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about constant answers, which have no correlation
        values = schema.task_type.metrics(answers, targets)
    return {name: float(value) for name, value in values.items()}


def per_class(head: Head, logits: Scores, targets: Targets) -> dict[str, Metrics]:
    """Precision, recall, F1 and the number of rows, by label. Empty for regression."""
    from sklearn.metrics import precision_recall_fscore_support

    labels = head.schema.labels
    if not labels:
        return {}
    precision, recall, f1, rows = precision_recall_fscore_support(
        targets.astype(np.int16),
        head.decide(logits).astype(np.int16),
        labels=range(len(labels)),
        zero_division=0,
    )
    return {
        label: {
            "precision": float(precision[index]),
            "recall": float(recall[index]),
            "f1": float(f1[index]),
            "rows": int(rows[index]),
        }
        for index, label in enumerate(labels)
    }
