"""Reading the rows that a model is scored on, with the training data's columns and labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from padless.data.columns.labels import Unlabelled
from padless.data.examples import Source
from padless.data.joining import (
    concatenated,
)
from padless.data.reading import Reading, read_examples
from padless.data.sources.folders import SeveralFiles
from padless.data.split_columns import SPLIT_NAMES
from padless.data.splits.announcing import announce, announce_columns, warn_and_keep
from padless.data.splits.training import COLUMN_FLAGS, Opened, open_marked
from padless.data.table import Request, Table
from padless.errors import UserError
from padless.notices import note, waiting, warn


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
    announce("Evaluation", reading)
    found = reading.schema
    if (found.text_column, found.label_column) != (schema.text_column, schema.label_column):
        announce_columns(reading, options)
    for warning in reading.warnings:
        warn(warning)
    return reading


def read_given(
    split: str, given: Source, sources: Sequence[Opened], request: Request
) -> Reading | None:
    if any(source.marked_by and split in source.parts for source in sources):
        note(f"The rows marked for {SPLIT_NAMES[split]} are not used, as --{split} is given.")
    order = ("valid", "test") if split == "valid" else ("test", "valid")
    return None if is_none(given) else _read_first_labelled(given, request, order)


def read_own_split(
    split: str,
    sources: Sequence[Opened],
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
            columns = {name: getattr(like, name) for name in COLUMN_FLAGS}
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
        warn_and_keep(
            warnings,
            f"{table.source} has no labels for its {SPLIT_NAMES[split]} rows, as is usual where a "
            f"leaderboard keeps them, so they are not used. Give a labelled file with --{split}; "
            "predict can label this one.",
        )
    except SeveralFiles as error:
        warn_and_keep(warnings, f"none is used as the {SPLIT_NAMES[split]} split: {error}")
    except UserError as error:
        raise UserError(f"{error} To go on without this split, give --{split} none.") from None
    return None


def _read_first_labelled(source: Source, request: Request, order: tuple[str, ...]) -> Reading:
    with open_marked(source, request) as opened:
        parts = opened.parts
        *better, last = [parts[split] for split in order if split in parts] or parts.values()
        for opener in better:
            table = opener()
            try:
                return read_examples(table, request)
            except Unlabelled:
                warn(f"{table.source} has no labels, so the next split is used.")
        return read_examples(last(), request)


def is_none(source: Source | None) -> bool:
    return isinstance(source, str) and source.lower() == "none"
