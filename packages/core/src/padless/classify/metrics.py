"""A classifier's metrics, on all rows and on those that training never saw.

A name means the same in every package and command.
"""

import io
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head, Scores
from padless.data.examples import Examples
from padless.data.schema import Schema
from padless.errors import UserError
from padless.runs.atomic import write_bytes
from padless.runs.record import RECORD, TRAIN_KEYS, find_model, read_record
from padless.tasks.base import Metrics, Targets

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Evaluation:
    rows: int
    metrics: Metrics
    per_class: dict[str, Metrics]
    unseen: "Evaluation | None" = None
    """The same without the seen rows, if there are both kinds. Expect this on new texts."""
    cut: int = 0
    """How many texts were longer than the model reads."""
    unknown_rows: int = 0
    """Rows with a label that the model lacks. They count as wrong, and are not in the loss."""
    unknown_labels: dict[str, int] = field(default_factory=dict)
    """Those labels, each with its rows."""
    seen_rows: int | None = None
    """Rows whose text, or a near-duplicate, the model trained on. None if that is not known."""


@dataclass(frozen=True)
class Scored:
    """Labelled rows, with a model's scores and answers."""

    rows: Examples
    logits: Scores
    answers: Targets
    seen: NDArray[np.bool_]
    """Whether the model trained on the row's text or on a near-duplicate."""

    @cached_property
    def unseen(self) -> "Scored":
        """Without the seen rows, unless there are no others."""
        if self.seen.all() or not self.seen.any():
            return self
        kept = ~self.seen
        return Scored(self.rows.take(kept), self.logits[kept], self.answers[kept], self.seen[kept])


def write_train_keys(run: Path, keys: NDArray[np.uint64]) -> None:
    np.save(file := io.BytesIO(), keys)
    write_bytes(run / TRAIN_KEYS, file.getvalue())


def read_train_keys(path: Path) -> NDArray[np.uint64] | None:
    """For a finished run, or a model folder or export that lies in it. Otherwise None."""
    run = path if (path / RECORD).exists() else path.resolve().parent
    if not (run / RECORD).exists() or not (run / TRAIN_KEYS).exists():
        return None
    if read_record(run).status != "finished":
        return None
    if run != path and Head.load(path) != Head.load(find_model(run, None)):
        return None  # another model's export
    try:
        keys: NDArray[np.uint64] = np.load(run / TRAIN_KEYS)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{run / TRAIN_KEYS} is damaged. Restore it, or delete it.") from error
    return keys


def compute_metrics(
    head: Head, logits: Scores, targets: Targets, answers: Targets | None = None
) -> Metrics:
    """`loss` is the plain mean over rows: no class weights, no temperature."""
    if not np.isfinite(logits).all():
        return {"loss": float("nan")}
    task, parts = head.schema.task_type, max(1, logits.size // _CELLS_AT_ONCE)
    pieces = zip(np.array_split(logits, parts), np.array_split(targets, parts), strict=True)
    losses = np.concatenate([task.losses(some.astype(np.float64), true) for some, true in pieces])
    answers = head.decide(logits) if answers is None else answers
    return {"loss": float(losses.mean())} | answer_metrics(answers, targets, head.schema)


def answer_metrics(answers: Targets, targets: Targets, schema: Schema) -> Metrics:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about constant answers, which have no correlation
        values = schema.task_type.metrics(answers, targets)
    return {name: float(value) for name, value in values.items()}


def per_class(answers: Targets, targets: Targets, schema: Schema) -> dict[str, Metrics]:
    """Precision, recall, F1 and the number of rows, by label. Empty for regression."""
    from sklearn.metrics import precision_recall_fscore_support

    labels = schema.labels
    if not labels:
        return {}
    precision, recall, f1, rows = precision_recall_fscore_support(
        targets.astype(np.int16),
        answers.astype(np.int16),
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
