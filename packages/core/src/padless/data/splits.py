"""The entry point for training and evaluation: sources in, checked splits out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from padless.data.checks import (
    class_counts,
    evaluation_warnings,
    require_something_to_learn,
    training_warnings,
)
from padless.data.columns.choosing import Unlabelled
from padless.data.examples import Examples, Source
from padless.data.holdout import hold_out
from padless.data.joining import after_labels_of, joined_readings, sources_of
from padless.data.labels.inference import positive_of
from padless.data.labels.parsing import label_key
from padless.data.options import ReadOptions
from padless.data.reading import Reading, read_examples
from padless.data.schema import Schema
from padless.data.sources.folders import SeveralFiles
from padless.data.sources.opening import open_source
from padless.data.table import WHOLE, Parts, Request, counted, joined, listed
from padless.errors import UserError
from padless.notices import chose, note, waiting, warn

_NAMES = {"train": "training", "valid": "validation", "test": "test"}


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
    # So many of the first labels are those of the model that training starts from.
    kept_labels: int = 0


@waiting("Reading and checking the data")
def load_splits(
    data: Source,
    options: ReadOptions,
    *,
    valid: Source | None = None,
    valid_fraction: float = 0.1,
    test: Source | None = None,
    seed: int = 42,
    revisions: Mapping[str, str] | None = None,
    model: Schema | None = None,
    keep_labels: bool = False,
) -> Splits:
    """Read the data, and print what was chosen and what is wrong with it.

    A folder, an archive or a hub data set brings its own validation and test splits. `valid` and
    `test` replace those, and "none" does without. Failing both, `valid_fraction` of the training
    rows are set aside. `revisions` has the commits to read of hub data sets, by name. The labels of
    a `model` of the same task are kept, with `keep_labels` even if the data has none of them.
    """
    if not 0 <= valid_fraction < 1:
        raise UserError(f"--valid-fraction must be from 0 to below 1, not {valid_fraction}.")
    warnings: list[str] = []
    readings: dict[str, Reading] = {}
    commits = dict(revisions or {})
    first, *others = sources_of(data)
    with open_source(first, Request(options, revisions=commits)) as parts:
        own = _read_training(parts, Request(options, revisions=commits), others)
        widened = model and after_labels_of(model, own, keep_labels)
        if not widened:
            require_something_to_learn(own.examples, own.schema)
        readings["train"] = widened or own
        train, schema = readings["train"].examples, _settled(readings["train"], options, model)
        _warn(warnings, *own.warnings, *training_warnings(own.examples, own.schema, own.unit))
        # The schema has the columns by now, and a number in a flag was meant for the first file.
        inherited = dict.fromkeys(("text_column", "pair_column", "label_column"))
        request = Request(options.model_copy(update=inherited), schema, revisions=commits)
        for split, given in (("valid", valid), ("test", test)):
            if reading := _read_held(split, given, parts, request, warnings):
                _announce(_NAMES[split].capitalize(), reading)
                before = {_NAMES[name]: other.examples for name, other in readings.items()}
                _warn(warnings, *reading.warnings)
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
    )
    if splits.valid is None and valid_fraction and not _is_none(valid):
        return with_held_out(splits, valid_fraction, seed)
    return splits


@waiting("Setting validation rows aside")
def with_held_out(splits: Splits, fraction: float, seed: int) -> Splits:
    """Move about `fraction` of the training rows to validation."""
    train, warnings = splits.train, list(splits.warnings)
    mask = hold_out(train, splits.schema.task_type, fraction, seed)
    if not mask.any():
        _warn(warnings, f"{train.source} has too few rows to set any aside for validation.")
        return replace(splits, warnings=tuple(warnings))
    how = f"{mask.sum():,} of the {len(mask):,} rows"
    together = "repeats" if train.groups is None else "each group"
    chose("Validation", how, "--valid or --valid-fraction", f"with {together} on one side")
    return replace(splits, train=train.take(~mask), valid=train.take(mask))


@waiting("Reading and checking the data")
def read_whole(data: Source, options: ReadOptions) -> Reading:
    """The training rows alone, with their own cells."""
    with open_source(data, Request(options)) as parts:
        reading = _read_training(parts, Request(options, keeps_cells=True))
    require_something_to_learn(reading.examples, reading.schema)
    schema = _settled(reading, options)
    _warn([], *reading.warnings, *training_warnings(reading.examples, schema, reading.unit))
    return replace(reading, schema=schema)


def load_for_evaluation(data: Source, options: ReadOptions, schema: Schema) -> Examples:
    return read_for_evaluation(data, Request(options, schema)).examples


@waiting("Reading the data")
def read_for_evaluation(data: Source, request: Request) -> Reading:
    """Read labelled rows with a run's columns and label indexes.

    Of several splits this takes the first with labels among test, validation and training.
    """
    options, schema = request.options, request.schema
    assert schema is not None
    if options.task not in (None, schema.task):
        raise UserError(f"The model's task is {schema.task}, so --task cannot be {options.task}.")
    reading = _read_best(data, request, ("test", "valid", "train"))
    _announce("Evaluation", reading)
    found = reading.schema
    if (found.text_column, found.label_column) != (schema.text_column, schema.label_column):
        _announce_columns(reading, options)
    for warning in reading.warnings:
        warn(warning)
    return reading


def _read_training(parts: Parts, request: Request, others: Sequence[Source] = ()) -> Reading:
    """Each of the `others` may have its own format and columns."""
    opener = parts.get("train") or parts.get(WHOLE)
    if opener is None and len(parts) > 1:
        raise UserError(
            f"The data has only {joined([_NAMES[split] for split in parts])} splits, and none for "
            "training. Name the file to train on."
        )
    readings = [read_examples((opener or next(iter(parts.values())))(), request)]
    _announce("Training", readings[0])
    _announce_columns(readings[0], request.options)
    for source in others:
        with open_source(source, request) as more:
            readings.append(_read_training(more, request))
            if len(more) > 1:
                warn(f"Only the training split of {source} is used, as it is not the first DATA.")
    return joined_readings(readings)


def _settled(reading: Reading, options: ReadOptions, model: Schema | None = None) -> Schema:
    """With the positive label."""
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


def _positive_label(reading: Reading, given: str | None) -> str | None:
    labels = reading.schema.labels
    if not reading.schema.task_type.binary:
        if given is not None:
            raise UserError("--positive-label is for data with exactly two classes. Leave it out.")
        return None
    if given is not None:
        for label in labels:
            if label_key(label) == label_key(given):
                return label
        raise UserError(f"--positive-label must be {listed(labels, 'or')}, not {given!r}.")
    if sorted(reading.class_names) == sorted(labels):
        label, reason = reading.class_names[1], "the data set's class 1"
    else:
        label, reason = positive_of(labels, class_counts(reading.examples, reading.schema).tolist())
    chose("Positive label", label, "--positive-label", reason)
    return label


def _read_held(
    split: str, given: Source | None, parts: Parts, request: Request, warnings: list[str]
) -> Reading | None:
    if given is not None:
        order = ("valid", "test") if split == "valid" else ("test", "valid")
        return None if _is_none(given) else _read_best(given, request, order)
    if split not in parts or len(parts) == 1:
        return None
    try:
        table = parts[split]()
        return read_examples(table, request)
    except Unlabelled:
        _warn(
            warnings,
            f"{table.source} has no labels, as is usual where a leaderboard keeps them, so it "
            f"is not used. Give a labelled file with --{split}; predict can label this one.",
        )
    except SeveralFiles as error:
        _warn(warnings, f"none is used as the {_NAMES[split]} split: {error}")
    except UserError as error:
        raise UserError(f"{error} To go on without this split, give --{split} none.") from None
    return None


def _read_best(source: Source, request: Request, order: tuple[str, ...]) -> Reading:
    with open_source(source, request) as parts:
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
    size = counted(len(examples), "row" if examples.text_pairs is None else "pair")
    note(f"{role} data: {size} from {examples.source} ({reading.format})")


def _announce_columns(reading: Reading, options: ReadOptions) -> None:
    schema = reading.schema
    if options.text_column is None:
        chose("Text column", schema.text_column, "--text-column")
    if options.pair_column is None and schema.pairs:
        chose("Pair column", schema.pair_column, "--pair-column")
    elif reading.unused:
        chose("Pair column", "none", "--pair-column", f"leaving {listed(reading.unused)} unused")
        note(f"To join two columns into one text, give {reading.join_flag}")
    if options.label_column is None:
        chose("Label column", schema.label_column, "--label-column")
