"""--teacher: add unlabelled texts to the training rows, with another model's probabilities."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from padless.classify.inputs import Inputs
from padless.data import limits
from padless.data.examples import Examples
from padless.data.joining import concatenated, places_in
from padless.data.labels.parsing import label_key
from padless.data.predicting.inputs import open_inputs
from padless.data.schema import Schema
from padless.data.splits import Splits
from padless.data.table import counted, listed
from padless.errors import UserError
from padless.fitting.settings import ClassifierSettings
from padless.models.base import score_rows
from padless.models.loading import load_teacher
from padless.models.mix import FILE as MIX
from padless.notices import note
from padless.runs.formats import HEAD
from padless.runs.model_files import WEIGHTS
from padless.runs.record import DataRecord, find_model
from padless.tasks.base import Scores, dense


@dataclass(frozen=True, kw_only=True)
class TaughtSplits(Splits):
    """Splits whose `train` has the labelled rows, and then rows that no person labelled."""

    labelled: Splits
    """The splits without those rows."""
    soft_targets: Scores
    """For every training row, [rows, outputs]."""
    records: dict[str, DataRecord]
    """What names the run: the teacher's answers would differ by rounding between machines."""


def labelled_only(splits: Splits) -> Splits:
    return splits.labelled if isinstance(splits, TaughtSplits) else splits


def training_targets(splits: Splits) -> Scores:
    return splits.soft_targets if isinstance(splits, TaughtSplits) else splits.train.targets


def with_teacher(settings: ClassifierSettings, splits: Splits) -> Splits:
    """Add the rows that --teacher labels, if there is one."""
    if settings.teacher is None or settings.unlabelled is None:
        return splits
    folder = find_model(settings.teacher.expanduser(), None)
    teacher = load_teacher(folder, settings.device.split(",")[0], settings.precision)
    schema, task = splits.schema, splits.schema.task_type
    _check_fits(teacher.head.schema, schema)
    pool = read_pool(settings.unlabelled, settings, splits, teacher.head.schema)
    logits, head = score_rows(teacher.model, pool.inputs, "teacher").logits, teacher.head
    order = places_in(schema.labels, head.schema.labels) if schema.labels else [0]
    places = places_in(head.schema.labels, schema.labels)
    answers = dense(task.converted(head.decide(logits), head.schema.task_type, places))
    soft = np.concatenate([task.as_outputs(splits.train.targets), head.expected(logits)[:, order]])
    train = concatenated(
        [splits.train, Examples(pool.inputs.without_extras(), answers, pool.source)]
    )
    records = {
        "unlabelled": DataRecord(
            source=pool.source, rows=len(pool), fingerprint=pool.fingerprint()
        ),
        "teacher": DataRecord(source=str(folder), rows=len(pool), fingerprint=_digest(folder)),
    }
    own = vars(splits).copy()
    own["train"] = train
    return TaughtSplits(**own, labelled=splits, soft_targets=soft, records=records)


def _check_fits(teacher: Schema, student: Schema) -> None:
    kinds = [f"{one.task} task{' on pairs' * one.pairs}" for one in (teacher, student)]
    if kinds[0] != kinds[1]:
        raise UserError(
            f"The teacher has a {kinds[0]}, and the data a {kinds[1]}. Train one on this data."
        )
    theirs, ours = ({label_key(n): n for n in one.labels} for one in (teacher, student))
    for has, lacks, cure in (
        (ours, theirs, "The teacher lacks the data's labels {}. Train it on this data first."),
        (theirs, ours, "The data lacks the teacher's labels {}. Add a labelled row of each."),
    ):
        if missing := [label for key, label in has.items() if key not in lacks]:
            raise UserError(cure.format(listed(missing)))


def read_pool(
    source: str, settings: ClassifierSettings, splits: Splits, teacher: Schema | None = None
) -> Examples:
    """Read the unlabelled texts, each once, without any that has a label or is scored.

    Of the other columns, they need only those that the `teacher` reads.
    """
    columns = ("text_column", "pair_column", "label_column", "group_column", "extra_columns")
    options = settings.read_options().model_copy(update=dict.fromkeys(columns))
    schema = splits.schema.without_extras()
    if teacher:
        schema = replace(schema, extra_columns=teacher.extra_columns, day_first=teacher.day_first)
    with open_inputs(source, options, schema, splits=("train",)) as table:
        if (table.total or 0) * splits.schema.outputs > limits.MULTI_LABEL_CELLS:
            raise UserError(
                f"--unlabelled {source}: rows times labels may be at most "
                f"{limits.MULTI_LABEL_CELLS:,}. Give a part of it."
            )
        inputs = Inputs.concatenated([chunk.inputs for chunk in table.chunks()] or [Inputs([])])
    inputs = inputs[inputs.filled()]
    rows, wanted = (
        Examples(inputs, np.zeros(len(inputs)), source),
        np.zeros(len(inputs), dtype=bool),
    )
    wanted[np.unique(rows.keys(), return_index=True)[1]] = True
    scored = np.zeros(len(rows), dtype=bool)
    for held in filter(None, (splits.valid, splits.test)):
        scored |= rows.seen_in(held)
    wanted &= ~scored & ~np.isin(rows.keys(), splits.train.keys())
    if not wanted.any():
        raise UserError(
            f"--unlabelled {source} has no text beyond the training, validation and test rows. "
            "Give a file of other texts."
        )
    held_back = f", and none of the {scored.sum():,} that are validation or test rows"
    note(f"The teacher labels {counted(wanted.sum(), 'new text')}{held_back * bool(scored.any())}.")
    return rows.take(wanted)


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(
        f for f in folder.rglob("*") if f.suffix in WEIGHTS or f.name in (HEAD, MIX)
    ):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()
