"""Class weights, from the value of `--class-weights`."""

import math

import numpy as np
from numpy.typing import NDArray

from padless.data.splits import Splits
from padless.errors import UserError


def class_weights(wanted: str, splits: Splits) -> NDArray[np.float64] | None:
    """A weight for each label, or None.

    Single-label weights average 1 over the training rows, so the loss keeps its scale and stays a
    plain mean over rows. For multi-label, a weight multiplies the label's positive rows.
    """
    schema, targets = splits.schema, splits.train.targets
    if wanted == "none":
        return None
    if schema.task == "regression":
        raise UserError("--class-weights needs classes, and this task is a regression.")
    multi = schema.task == "multi-label"
    counts = targets.sum(axis=0) if multi else np.bincount(targets, minlength=len(schema.labels))
    if wanted == "balanced":
        weights = np.maximum(len(targets) - counts if multi else 1, 1) / np.maximum(counts, 1)
    else:
        weights = _parse(wanted, schema.labels)
    return np.asarray(weights if multi else weights / weights[targets].mean(), dtype=np.float64)


def _parse(wanted: str, labels: tuple[str, ...]) -> NDArray[np.float64]:
    weights = np.ones(len(labels))
    for part in wanted.replace("，", ",").split(","):
        label, _, number = (piece.strip() for piece in part.rpartition("="))
        try:
            weights[labels.index(label)] = weight = float(number)
        except ValueError:
            weight = math.nan
        if not 0 < weight < math.inf:
            raise UserError(
                f"--class-weights: {part!r} is not LABEL=WEIGHT with a weight above 0. Give "
                f"`balanced`, or for example `{labels[0]}=2`. The labels: {', '.join(labels[:20])}."
            )
    return weights
