"""Rank the rows whose label is probably wrong, from fixed vectors of their texts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from padless.classify.head import Value
from padless.data.examples import Examples, Source
from padless.data.holdout import FOLDS, assign_folds, out_of_fold
from padless.data.options import ReadOptions
from padless.data.predicting.outputs import check_output
from padless.data.schema import Schema
from padless.data.splits import read_whole
from padless.errors import UserError
from padless.fitting.linear import fit_linear
from padless.fitting.suspects import Suspects, confused_pairs, find_suspects
from padless.studies.sheet import write_sheet
from padless.tasks.base import Mask, Scores, Task


@dataclass(frozen=True)
class Suspect:
    line: int
    text: str
    text_pair: str | None
    label: Value
    suggested: Value
    score: float
    """The estimated probability that the label is wrong."""


@dataclass(frozen=True)
class Audit:
    rows: int
    estimated_wrong: int
    suspects: list[Suspect]
    """The rows for which another label is suggested, the likeliest mistake first."""
    confused: list[dict[str, Any]]
    """Pairs of classes that may be one: their `labels`, and the `rows` and `share` swapped."""


def audit(
    data: Source,
    options: ReadOptions,
    embed: Callable[[Examples, Schema], Scores],
    out: str | Path | None = None,
    seed: int = 42,
    overwrite: bool = False,
) -> Audit:
    check_output(out, data, overwrite=overwrite)
    reading = read_whole(data, options)
    rows, task = reading.examples, reading.schema.task_type
    if len(np.unique(rows.units())) < FOLDS:
        what = "different texts" if rows.groups is None else "groups"
        raise UserError(f"{rows.source} is too small to audit: it needs at least {FOLDS} {what}.")
    logits, found = examine(embed(rows, reading.schema), rows, task, seed)
    if out is not None:
        write_sheet(Path(out).expanduser(), reading, found, overwrite)
    suspects = [
        Suspect(
            line=int(rows.lines[row]),
            **cast(dict[str, Any], rows.inputs.row(row)),
            label=task.value(rows.targets[row]),
            suggested=found.suggestion(row),
            score=float(found.scores[row]),
        )
        for row in found.order[: found.count]
    ]
    wrong = found.estimated_wrong
    return Audit(len(rows), wrong, suspects, confused_pairs(logits, rows.targets, task))


def examine(vectors: Scores, rows: Examples, task: Task, seed: int) -> tuple[Scores, Suspects]:
    """Cross-validate a linear head, and find the rows whose label it contradicts."""
    vectors = vectors - vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1).mean() or 1.0
    targets, folds = rows.targets, assign_folds(rows, task, seed)

    def held_out(held: Mask) -> Scores:
        weight, bias = fit_linear(vectors[~held], targets[~held], task)
        return np.asarray(vectors[held] @ weight.T + bias)

    logits = out_of_fold(folds, held_out)
    return logits, find_suspects(logits, rows, task)
