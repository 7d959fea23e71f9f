"""Reading the training rows of each source, and settling the task and its positive label."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from padless.data.checks import (
    START_FROM_NAMES,
    class_counts,
)
from padless.data.columns.labels import Unlabelled
from padless.data.examples import Source
from padless.data.joining import (
    adds_a_title,
)
from padless.data.labels.inference import positive_of
from padless.data.labels.parsing import label_key
from padless.data.options import ReadOptions
from padless.data.reading import Reading, read_examples
from padless.data.schema import Schema
from padless.data.sources.opening import open_source
from padless.data.split_columns import NO_SPLIT, SPLIT_NAMES, split_by_columns
from padless.data.splits.announcing import announce, announce_columns
from padless.data.table import Parts, Request, Table, counted, joined, listed
from padless.errors import UserError
from padless.notices import chose, warn

COLUMN_FLAGS = ("text_column", "pair_column", "label_column", "extra_columns")


@dataclass(frozen=True)
class Opened:
    parts: Parts
    # The columns that marked its rows for the splits, if any did.
    marked_by: tuple[str, ...]


@contextmanager
def open_marked(source: Source, request: Request) -> Iterator[Opened]:
    with open_source(source, request) as parts:
        parts, marked_by = split_by_columns(parts, request)
        used = {split: opener for split, opener in parts.items() if split != NO_SPLIT}
        yield Opened(used, marked_by)


def training_split(parts: Parts) -> str:
    if "train" not in parts and len(parts) > 1:
        raise UserError(
            f"The data has only {joined([SPLIT_NAMES[split] for split in parts])} "
            "splits, and none for training. Name the file to train on."
        )
    return "train" if "train" in parts else next(iter(parts))


def read_each(
    sources: Sequence[Opened], request: Request, model: Schema | None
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
            source.parts[training_split(source.parts)],
            next(filter(None, readings), None),
        )
        try:
            reading = read_training(opener, request, model)
        except UserError:
            if not (first and (like := _columns_like(first.schema, opener(), request))):
                raise
            reading = read_training(opener, request, model, like)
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
    options = request.options.model_copy(update=dict.fromkeys(COLUMN_FLAGS))
    try:
        found = read_examples(
            table, replace(request, options=options, schema=first, adds_labels=True)
        )
    except UserError:
        return None
    if first.labels and not class_counts(found.examples, found.schema)[: len(first.labels)].any():
        return None
    columns = {name: getattr(found.schema, name) for name in COLUMN_FLAGS[:3]}
    return columns | {"pair_column": columns["pair_column"] or "none"}


def read_training(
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
    announce("Training", reading)
    announce_columns(reading, ReadOptions() if columns else options)
    if reading.listed:
        described = sum(map(bool, reading.listed.values()))
        how = f"{described:,} with a description" if described else ""
        chose("Labels", listed(reading.listed), "--labels", how)
    return reading


def final_schema(reading: Reading, options: ReadOptions, model: Schema | None = None) -> Schema:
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
