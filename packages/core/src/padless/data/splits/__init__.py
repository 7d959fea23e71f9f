"""The entry point for training and evaluation: sources in, checked splits out."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from padless.classify.inputs import Inputs
from padless.data.checks import (
    evaluation_warnings,
    require_something_to_learn,
    training_warnings,
)
from padless.data.examples import Examples, Source
from padless.data.holdout import hold_out
from padless.data.joining import (
    after_labels_of,
    joined_readings,
    sources_of,
    without_empty_labels,
)
from padless.data.labels.parsing import label_key
from padless.data.options import ReadOptions
from padless.data.reading import Reading
from padless.data.schema import Schema
from padless.data.split_columns import SPLIT_NAMES
from padless.data.splits.announcing import announce, warn_and_keep
from padless.data.splits.evaluation import is_none, read_for_evaluation, read_given, read_own_split
from padless.data.splits.training import (
    COLUMN_FLAGS,
    final_schema,
    open_marked,
    read_each,
)
from padless.data.splits.whole import read_training_table, read_whole
from padless.data.table import Request
from padless.errors import UserError
from padless.notices import chose, waiting

__all__ = [
    "Splits",
    "load_splits",
    "read_for_evaluation",
    "read_training_table",
    "read_whole",
    "with_held_out",
]


@dataclass(frozen=True)
class Splits:
    train: Examples
    valid: Examples | None
    test: Examples | None
    schema: Schema
    warnings: tuple[str, ...] = ()
    # By split: how its source was read, and how many of its rows were left out.
    formats: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    # By a hub data set's name, the commit that was read.
    revisions: dict[str, str] = field(default_factory=dict)
    # How many of the first labels come from the model that training starts from.
    kept_labels: int = 0
    # With a list of labels, each label's description, which may be empty. Else there are no keys.
    descriptions: dict[str, str] = field(default_factory=dict)
    # The training data's texts that no row labels, each once.
    unlabelled: Inputs | None = None
    # The keys of the training rows that `label` chose for being hard. A score on them is too low.
    chosen: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    # The unused columns of numbers, dates and categories, and a sample of the training rows that
    # has their cells as its extras.
    spare_columns: tuple[str, ...] = ()
    spare: Examples | None = None

    @property
    def texts(self) -> Sequence[str]:
        """The training data's texts, with or without a label."""
        return [*self.train.texts, *self.unlabelled.texts] if self.unlabelled else self.train.texts


@waiting("Reading and checking the data")
def load_splits(
    data: Source | Reading,
    options: ReadOptions,
    *,
    valid: Source | None = None,
    valid_fraction: float = 0.1,
    test: Source | None = None,
    seed: int = 42,
    revisions: Mapping[str, str] | None = None,
    model: Schema | None = None,
    keep_labels: bool = False,
    labels: Mapping[str, str] | None = None,
    uses_unlabelled: bool = False,
) -> Splits:
    """Read the data, and print what was chosen and what is wrong with it.

    A source may bring its own validation and test rows, as files or marked in a column. `valid` and
    `test` replace those, and "none" does without. Failing both, `valid_fraction` of the training
    rows are set aside. `revisions` has the commits to read of hub data sets, by name. The labels of
    a `model` of the same task are kept, with `keep_labels` even if the data has none of them.

    With a list of `labels`, there may be no training rows at all. So it is with a sheet that has
    its own list, if the caller `uses_unlabelled`; if not, a warning says that those are left out.
    """
    if not 0 <= valid_fraction < 1:
        raise UserError(f"--valid-fraction must be from 0 to below 1, not {valid_fraction}.")
    warnings: list[str] = []
    readings: dict[str, Reading] = {}
    commits = dict(revisions or {})
    request = Request(options, revisions=commits, labels=labels, uses_unlabelled=uses_unlabelled)
    with ExitStack() as stack:
        unread = [] if isinstance(data, Reading) else sources_of(data)
        sources = [stack.enter_context(open_marked(source, request)) for source in unread]
        each = read_each(sources, request, model) if sources else []
        own = data if isinstance(data, Reading) else joined_readings([*filter(None, each)])
        widened = model and after_labels_of(model, own, keep_labels)
        is_listed = own.listed is not None
        if not (is_listed and (uses_unlabelled or labels)) and not (widened and len(own.examples)):
            filled = without_empty_labels(own)
            require_something_to_learn(filled.examples, filled.schema, bool(own.unlabelled))
        readings["train"] = widened or own
        train, schema = readings["train"].examples, final_schema(readings["train"], options, model)
        found = training_warnings(own.examples, own.schema, own.unit, is_listed)
        warn_and_keep(warnings, *own.warnings, *found)
        # The schema has the columns by now, and a number in a flag was meant for the first file.
        inherited = dict.fromkeys(COLUMN_FLAGS)
        request = Request(options.model_copy(update=inherited), schema, revisions=commits)
        for split, given in (("valid", valid), ("test", test)):
            if given is None:
                reading = read_own_split(split, sources, each, request, warnings)
            else:
                reading = read_given(split, given, sources, request)
            if reading:
                announce(SPLIT_NAMES[split].capitalize(), reading)
                before = {SPLIT_NAMES[name]: other.examples for name, other in readings.items()}
                warn_and_keep(warnings, *(new for new in reading.warnings if new not in warnings))
                warn_and_keep(warnings, *evaluation_warnings(reading.examples, before, schema))
                readings[split] = reading

    held = {split: reading.examples for split, reading in readings.items()}
    splits = Splits(
        train,
        held.get("valid"),
        held.get("test"),
        schema,
        tuple(warnings),
        {split: reading.format for split, reading in readings.items()},
        {split: reading.skipped for split, reading in readings.items()},
        commits,
        len(model.labels) if model and widened else 0,
        _descriptions(own, schema),
        _unlabelled_texts(own),
        own.chosen,
        own.spare.names if own.spare else (),
        train.take(own.spare.rows).with_extras(own.spare.cells) if own.spare else None,
    )
    if len(train) and splits.valid is None and valid_fraction and not is_none(valid):
        return with_held_out(splits, valid_fraction, seed)
    return splits


@waiting("Setting validation rows aside")
def with_held_out(splits: Splits, fraction: float, seed: int) -> Splits:
    """Move about `fraction` of the training rows to validation, but none that is chosen."""
    train, warnings, task = splits.train, list(splits.warnings), splits.schema.task_type
    mask = np.zeros(len(train), dtype=bool)
    if len(splits.chosen):
        free = ~np.isin(train.units(), train.units()[np.isin(train.keys(), splits.chosen)])
        if free.any():
            share = min(fraction / free.mean(), max(fraction, 0.5))
            mask[free] = hold_out(train.take(free), task, share, seed)
    elif len(train):
        mask = hold_out(train, task, fraction, seed)
    if not mask.any():
        warn_and_keep(warnings, f"{train.source} has too few rows to set any aside for validation.")
        return replace(splits, warnings=tuple(warnings))
    how = f"{mask.sum():,} of the {len(mask):,} rows"
    together = "repeats" if train.groups is None else "each group"
    chose("Validation", how, "--valid or --valid-fraction", f"with {together} on one side")
    spare = splits.spare and splits.spare.take(~np.isin(splits.spare.keys(), train.keys()[mask]))
    return replace(splits, train=train.take(~mask), valid=train.take(mask), spare=spare)


def _descriptions(reading: Reading, schema: Schema) -> dict[str, str]:
    words = {label_key(label): words for label, words in (reading.listed or {}).items()}
    return {label: words.get(label_key(label), "") for label in schema.labels if words}


def _unlabelled_texts(reading: Reading) -> Inputs | None:
    if reading.unlabelled is None:
        return None
    keys, first = np.unique(reading.unlabelled.keys(), return_index=True)
    rows = np.sort(first[~np.isin(keys, reading.examples.keys())])
    return reading.unlabelled[rows.tolist()] if len(rows) else None
