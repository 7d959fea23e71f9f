"""The entry point for training and evaluation: sources in, checked splits out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from padless.classify.inputs import Inputs
from padless.data.checks import (
    START_FROM_NAMES,
    class_counts,
    evaluation_warnings,
    require_something_to_learn,
    training_warnings,
)
from padless.data.columns.labels import Unlabelled
from padless.data.examples import Examples, Source
from padless.data.holdout import hold_out
from padless.data.joining import (
    adds_a_title,
    after_labels_of,
    concatenated,
    joined_readings,
    sources_of,
    without_empty_labels,
)
from padless.data.labels.inference import positive_of
from padless.data.labels.parsing import label_key
from padless.data.names import is_title
from padless.data.options import ReadOptions
from padless.data.other_splits import with_other_splits
from padless.data.reading import Reading, read_examples
from padless.data.rows import in_memory
from padless.data.schema import Schema
from padless.data.sources.folders import SeveralFiles
from padless.data.sources.opening import open_source
from padless.data.split_columns import NO_SPLIT, SPLIT_NAMES, split_by_columns
from padless.data.table import WHOLE, Parts, Request, Table, counted, joined, listed
from padless.errors import UserError
from padless.notices import chose, note, waiting, warn

_COLUMNS = ("text_column", "pair_column", "label_column", "extra_columns")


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


@dataclass(frozen=True)
class _Opened:
    parts: Parts
    # The columns that marked its rows for the splits, if any did.
    marked_by: tuple[str, ...]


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
        sources = [stack.enter_context(_open(source, request)) for source in unread]
        each = _read_each(sources, request, model) if sources else []
        own = data if isinstance(data, Reading) else joined_readings([*filter(None, each)])
        widened = model and after_labels_of(model, own, keep_labels)
        is_listed = own.listed is not None
        if not (is_listed and (uses_unlabelled or labels)) and not (widened and len(own.examples)):
            filled = without_empty_labels(own)
            require_something_to_learn(filled.examples, filled.schema, bool(own.unlabelled))
        readings["train"] = widened or own
        train, schema = readings["train"].examples, _final_schema(readings["train"], options, model)
        found = training_warnings(own.examples, own.schema, own.unit, is_listed)
        _warn(warnings, *own.warnings, *found)
        # The schema has the columns by now, and a number in a flag was meant for the first file.
        inherited = dict.fromkeys(_COLUMNS)
        request = Request(options.model_copy(update=inherited), schema, revisions=commits)
        for split, given in (("valid", valid), ("test", test)):
            if given is None:
                reading = _read_own_split(split, sources, each, request, warnings)
            else:
                reading = _read_given(split, given, sources, request)
            if reading:
                _announce(SPLIT_NAMES[split].capitalize(), reading)
                before = {SPLIT_NAMES[name]: other.examples for name, other in readings.items()}
                _warn(warnings, *(new for new in reading.warnings if new not in warnings))
                _warn(warnings, *evaluation_warnings(reading.examples, before, schema))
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
    if len(train) and splits.valid is None and valid_fraction and not _is_none(valid):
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
        _warn(warnings, f"{train.source} has too few rows to set any aside for validation.")
        return replace(splits, warnings=tuple(warnings))
    how = f"{mask.sum():,} of the {len(mask):,} rows"
    together = "repeats" if train.groups is None else "each group"
    chose("Validation", how, "--valid or --valid-fraction", f"with {together} on one side")
    spare = splits.spare and splits.spare.take(~np.isin(splits.spare.keys(), train.keys()[mask]))
    return replace(splits, train=train.take(~mask), valid=train.take(mask), spare=spare)


@waiting("Reading and checking the data")
def read_whole(data: Source, options: ReadOptions) -> Reading:
    """Read the training rows as examples with their own cells, and keep all other rows too."""
    request = Request(options, keeps_cells=True)
    with open_source(data, request) as parts:
        parts, marked_by = split_by_columns(parts, request)
        # A file of test rows alone has labels to check too.
        split = next(iter(parts)) if marked_by and "train" not in parts else _training_split(parts)
        reading = without_empty_labels(_read_training(parts[split], request))
        others = {name: opener for name, opener in parts.items() if name != split}
        if marked_by:
            rest = tuple(replace(row, split=split) for row in reading.others)
            reading = replace(reading, split=split, others=rest)
        reading = with_other_splits(reading, others, request)
    require_something_to_learn(reading.examples, reading.schema)
    schema = _final_schema(reading, options)
    _warn([], *reading.warnings, *training_warnings(reading.examples, schema, reading.unit))
    return replace(reading, schema=schema)


@waiting("Reading the data")
def read_training_table(
    data: Source, options: ReadOptions, labels: Mapping[str, str] | None
) -> tuple[Table, Reading]:
    """The table that has the training rows, with any that it marks for other splits, and those."""
    request = Request(options, labels=labels, uses_unlabelled=True)
    with open_source(data, request) as parts:
        table = in_memory(parts[split := _training_split(parts)]())
    marked, marked_by = split_by_columns({WHOLE: lambda: table}, request)
    used = {name: opener for name, opener in marked.items() if name != NO_SPLIT}
    reading = _read_each([_Opened(used, marked_by)], request, None)[0]
    assert reading is not None
    if others := [SPLIT_NAMES[name] for name in parts if name != split]:
        warn(f"The sheet leaves out the {joined(others)} rows. Give `train` --valid or --test.")
    return table, reading


@waiting("Reading the data")
def read_for_evaluation(data: Source, request: Request) -> Reading:
    """Read labelled rows with a run's columns and label indexes.

    Of several splits this takes the first with labels among test, validation and training.
    """
    options, schema = request.options, request.schema
    assert schema is not None
    if options.task not in (None, schema.task):
        raise UserError(f"The model's task is {schema.task}, so --task cannot be {options.task}.")
    reading = _read_first_labelled(data, request, ("test", "valid", "train"))
    _announce("Evaluation", reading)
    found = reading.schema
    if (found.text_column, found.label_column) != (schema.text_column, schema.label_column):
        _announce_columns(reading, options)
    for warning in reading.warnings:
        warn(warning)
    return reading


@contextmanager
def _open(source: Source, request: Request) -> Iterator[_Opened]:
    with open_source(source, request) as parts:
        parts, marked_by = split_by_columns(parts, request)
        used = {split: opener for split, opener in parts.items() if split != NO_SPLIT}
        yield _Opened(used, marked_by)


def _training_split(parts: Parts) -> str:
    if "train" not in parts and len(parts) > 1:
        raise UserError(
            f"The data has only {joined([SPLIT_NAMES[split] for split in parts])} "
            "splits, and none for training. Name the file to train on."
        )
    return "train" if "train" in parts else next(iter(parts))


def _read_each(
    sources: Sequence[_Opened], request: Request, model: Schema | None
) -> list[Reading | None]:
    """Each source's training rows, if it has any. Each may have its own format and columns."""
    readings: list[Reading | None] = []
    for at, source in enumerate(sources):
        if source.marked_by:
            found = joined([SPLIT_NAMES[split] for split in source.parts])
            marks = f"as marked in {listed(source.marked_by)}"
            chose("Splits", found, "--valid or --test", marks)
        if source.marked_by and "train" not in source.parts:
            readings.append(None)
            continue
        opener, first = (
            source.parts[_training_split(source.parts)],
            next(filter(None, readings), None),
        )
        try:
            reading = _read_training(opener, request, model)
        except UserError:
            if not (first and (like := _columns_like(first.schema, opener(), request))):
                raise
            reading = _read_training(opener, request, model, like)
        readings.append(reading)
        if at and len(source.parts) > 1 and not source.marked_by:
            name = reading.examples.source
            warn(f"Only the training split of {name} is used, as it was not named first.")
    if not any(readings):
        raise UserError(
            f"No row is marked for training in {listed(sources[0].marked_by)}. Name a file with "
            "training rows, or to train on these all the same, delete that column."
        )
    return readings


def _columns_like(first: Schema, table: Table, request: Request) -> dict[str, str | None] | None:
    """The flags for a further file, whose labels are like the first one's under another name."""
    options = request.options.model_copy(update=dict.fromkeys(_COLUMNS))
    try:
        found = read_examples(
            table, replace(request, options=options, schema=first, adds_labels=True)
        )
    except UserError:
        return None
    if first.labels and not class_counts(found.examples, found.schema)[: len(first.labels)].any():
        return None
    columns = {name: getattr(found.schema, name) for name in _COLUMNS[:3]}
    return columns | {"pair_column": columns["pair_column"] or "none"}


def _read_training(
    opener: Callable[[], Table],
    request: Request,
    model: Schema | None = None,
    columns: dict[str, str | None] | None = None,
) -> Reading:
    options = request.options.model_copy(update=columns)
    try:
        reading = read_examples(opener(), replace(request, options=options))
    except Unlabelled as error:
        raise Unlabelled(f"{error} {START_FROM_NAMES}") from None
    # A model that learned from one column goes on without a title or a second text.
    if model and not (options.text_column or options.pair_column or model.pairs):
        sides = (reading.schema.text_column, reading.schema.pair_column)
        if adds_a_title(reading.schema, model) or (all(sides) and model.text_column in sides):
            alone = {"text_column": model.text_column, "pair_column": "none"}
            request = replace(request, options=options.model_copy(update=alone))
            reading = read_examples(opener(), request)
    _announce("Training", reading)
    _announce_columns(reading, ReadOptions() if columns else options)
    if reading.listed:
        described = sum(map(bool, reading.listed.values()))
        how = f"{described:,} with a description" if described else ""
        chose("Labels", listed(reading.listed), "--labels", how)
    return reading


def _final_schema(reading: Reading, options: ReadOptions, model: Schema | None = None) -> Schema:
    """The reading's schema with its positive label chosen. It announces the choices."""
    schema = reading.schema
    if options.task is None:
        classes = (
            f"with {counted(len(schema.labels), schema.task_type.noun)}" if schema.labels else ""
        )
        chose("Task", schema.task, "--task", classes)
    same = model is not None and (model.task, model.labels) == (schema.task, schema.labels)
    inherited = model.positive_label if model and same else None
    positive = _positive_label(reading, options.positive_label or inherited)
    return replace(schema, positive_label=positive)


def _descriptions(reading: Reading, schema: Schema) -> dict[str, str]:
    words = {label_key(label): words for label, words in (reading.listed or {}).items()}
    return {label: words.get(label_key(label), "") for label in schema.labels if words}


def _unlabelled_texts(reading: Reading) -> Inputs | None:
    if reading.unlabelled is None:
        return None
    keys, first = np.unique(reading.unlabelled.keys(), return_index=True)
    rows = np.sort(first[~np.isin(keys, reading.examples.keys())])
    return reading.unlabelled[rows.tolist()] if len(rows) else None


def _positive_label(reading: Reading, given: str | None) -> str | None:
    labels, task = reading.schema.labels, reading.schema.task_type
    if task.cell != "label" or "f1" not in task.metric_names:
        if given is not None:
            raise UserError("--positive-label is for data with exactly two classes. Leave it out.")
        return None
    if given is not None:
        for label in [given] if given in labels else labels:
            if label_key(label) == label_key(given):
                return label
        raise UserError(f"--positive-label must be {listed(labels, 'or')}, not {given!r}.")
    if sorted(reading.class_names) == sorted(labels):
        label, reason = reading.class_names[1], "the data set's class 1"
    else:
        label, reason = positive_of(labels, class_counts(reading.examples, reading.schema).tolist())
    chose("Positive label", label, "--positive-label", reason)
    return label


def _read_given(
    split: str, given: Source, sources: Sequence[_Opened], request: Request
) -> Reading | None:
    if any(source.marked_by and split in source.parts for source in sources):
        note(f"The rows marked for {SPLIT_NAMES[split]} are not used, as --{split} is given.")
    order = ("valid", "test") if split == "valid" else ("test", "valid")
    return None if _is_none(given) else _read_first_labelled(given, request, order)


def _read_own_split(
    split: str,
    sources: Sequence[_Opened],
    training: Sequence[Reading | None],
    request: Request,
    warnings: list[str],
) -> Reading | None:
    """Read a held-out split from the first source, and from the rows marked for it in any."""
    assert request.schema is not None
    found = []
    for at, (source, own) in enumerate(zip(sources, training, strict=True)):
        if split in source.parts and (source.marked_by or (not at and len(source.parts) > 1)):
            like = own.schema if own else request.schema
            columns = {name: getattr(like, name) for name in _COLUMNS}
            asked = replace(request, schema=replace(request.schema, **columns))
            found.append(_read_held(split, source.parts[split], asked, warnings))
    readings = [reading for reading in found if reading]
    if len(readings) < 2:
        return next(iter(readings), None)
    return replace(
        readings[0],
        examples=concatenated([reading.examples for reading in readings]),
        skipped=sum(reading.skipped for reading in readings),
        warnings=tuple(warning for reading in readings for warning in reading.warnings),
    )


def _read_held(
    split: str, opener: Callable[[], Table], request: Request, warnings: list[str]
) -> Reading | None:
    try:
        table = opener()
        return read_examples(table, request)
    except Unlabelled:
        _warn(
            warnings,
            f"{table.source} has no labels for its {SPLIT_NAMES[split]} rows, as is usual where a "
            f"leaderboard keeps them, so they are not used. Give a labelled file with --{split}; "
            "predict can label this one.",
        )
    except SeveralFiles as error:
        _warn(warnings, f"none is used as the {SPLIT_NAMES[split]} split: {error}")
    except UserError as error:
        raise UserError(f"{error} To go on without this split, give --{split} none.") from None
    return None


def _read_first_labelled(source: Source, request: Request, order: tuple[str, ...]) -> Reading:
    with _open(source, request) as opened:
        parts = opened.parts
        *better, last = [parts[split] for split in order if split in parts] or parts.values()
        for opener in better:
            table = opener()
            try:
                return read_examples(table, request)
            except Unlabelled:
                warn(f"{table.source} has no labels, so the next split is used.")
        return read_examples(last(), request)


def _is_none(source: Source | None) -> bool:
    return isinstance(source, str) and source.lower() == "none"


def _warn(warnings: list[str], *new: str) -> None:
    for warning in new:
        warn(warning)
    warnings.extend(new)


def _announce(role: str, reading: Reading) -> None:
    examples = reading.examples
    size = counted(len(examples), "pair" if reading.schema.pairs else "row")
    if reading.listed is not None and reading.unlabelled:
        size += f" with labels and {len(reading.unlabelled):,} without,"
    note(f"{role} data: {size} from {examples.source} ({reading.format})")


def _announce_columns(reading: Reading, options: ReadOptions) -> None:
    schema = reading.schema
    if options.text_column is None:
        title, _, body = (schema.text_column or "").partition(",")
        how = "the title joined to its body" if body and is_title(title, body) else ""
        chose("Text column", schema.text_column, "--text-column", how)
    if options.pair_column is None and schema.pairs:
        chose("Pair column", schema.pair_column, "--pair-column")
    elif reading.unused:
        chose("Pair column", "none", "--pair-column", f"leaving {listed(reading.unused)} unused")
        note(f"To join two columns into one text, give {reading.join_flag}")
    if options.label_column is None:
        chose("Label column", schema.label_column or "none", "--label-column")
