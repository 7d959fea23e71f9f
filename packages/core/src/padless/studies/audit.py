"""Rank the rows whose label is probably wrong, from fixed vectors of their texts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from padless.classify.head import Value
from padless.data.examples import Examples, Source
from padless.data.holdout import FOLDS, assign_folds
from padless.data.options import ReadOptions
from padless.data.predicting.outputs import check_output
from padless.data.schema import Schema
from padless.data.splits import read_whole
from padless.errors import UserError
from padless.fitting.blend_weights import choose_weights
from padless.fitting.linear import cross_validated, spread_of
from padless.fitting.suspects import Suspects, confused_pairs, find_suspects
from padless.fitting.tag_head import cross_validated_tags
from padless.models import tfidf
from padless.models.blend import weighted_sum
from padless.models.similarity import pair_features
from padless.studies.sheet import write_sheet
from padless.tasks.base import Scores, Task

_ENCODER_SHARE = 0.4
"""At least. A wrong label costs the surest part most, and would otherwise push it out."""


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
    """Cross-validate a blend of linear models, and find the rows whose label it contradicts."""
    folds = assign_folds(rows, task, seed)
    if task.tags_words:
        logits = cross_validated_tags(vectors, rows.targets, task, folds)
        return logits, find_suspects(logits, rows, task)
    parts = [cross_validated(vectors, rows.targets, task, folds)]
    if rows.text_pairs is not None:
        features = pair_features(rows.inputs)
        parts += [cross_validated(features / spread_of(features), rows.targets, task, folds)]
    if rows.text_pairs is None and tfidf.is_affordable(rows, task):
        parts += [tfidf.cross_validate(rows, task, seed)]
    # Only the shares: how sure the blend may be depends on the wrong labels, and is fitted next.
    weights = choose_weights(parts, rows.targets, task).parts
    weights = (1 - _ENCODER_SHARE) * weights / weights.sum()
    weights[0] += _ENCODER_SHARE
    logits = weighted_sum(parts, weights)
    return logits, find_suspects(logits, rows, task)
