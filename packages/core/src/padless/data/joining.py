"""Training rows from several files, and the labels of a model that they are to update."""

import os
from collections.abc import Sequence
from dataclasses import replace

from padless.data.examples import Source
from padless.data.labels.parsing import label_key
from padless.data.names import is_title, natural_order
from padless.data.reading import Reading
from padless.data.relabelling import concatenated, relabelled
from padless.data.schema import Schema
from padless.errors import UserError


def sources_of(data: Source) -> list[Source]:
    """A list of paths or names is several sources. A list of rows is one."""
    if isinstance(data, list | tuple) and all(isinstance(x, str | os.PathLike) for x in data):
        paths = [os.path.expanduser(item) for item in data]  # noqa: PTH111 (they may be texts)
        if any(isinstance(x, os.PathLike) for x in data) or any(map(os.path.exists, paths)):
            return list(data)
    return [data]


def joined_readings(readings: Sequence[Reading]) -> Reading:
    """As if the rows were all in one file, with the first one's columns."""
    first = readings[0]
    if len(readings) == 1:
        return first
    schema, spellings = first.schema, dict[str, str]()
    for reading in readings:
        if reading.schema.task_type.includes(schema.task_type):
            schema = replace(schema, task=reading.schema.task)
        if not _includes(schema, reading.schema):
            raise UserError(
                f"{first.examples.source} holds {_kind(first.schema)}, and "
                f"{reading.examples.source} {_kind(reading.schema)}. Give files of one kind or, if "
                "one was misread, --task or --pair-column."
            )
        spellings = {label_key(label): label for label in reading.schema.labels} | spellings
        if adds_a_title(reading.schema, first.schema):
            schema = replace(schema, text_column=reading.schema.text_column)
    schema = replace(schema, labels=tuple(sorted(spellings.values(), key=natural_order)))
    return replace(
        first,
        examples=concatenated([relabelled(one.examples, one.schema, schema) for one in readings]),
        schema=schema,
        skipped=sum(reading.skipped for reading in readings),
        warnings=tuple(warning for reading in readings for warning in reading.warnings),
    )


def adds_a_title(schema: Schema, plain: Schema) -> bool:
    """Whether `schema` reads the text column of `plain` with a title before it."""
    title, _, body = (schema.text_column or "").partition(",")
    return body == plain.text_column and is_title(title.rpartition(".")[2], body)


def after_labels_of(model: Schema, reading: Reading, always: bool) -> Reading | None:
    """With the model's labels first, and then the new ones. None if its task is another.

    Unless `always`, so it is with as many labels as the model's or more, and none in common.
    """
    own, known = reading.schema, set(map(label_key, model.labels))
    new = [label for label in own.labels if label_key(label) not in known]
    # A file whose rows happen to have one label each may well be for a multi-label model.
    is_related = model.task == own.task or len(new) < len(own.labels)
    if not model.labels or not _includes(model, own) or not is_related:
        return None
    if not always and len(new) == len(own.labels) >= len(model.labels):
        return None
    schema = replace(own, task=model.task, labels=(*model.labels, *new))
    return replace(reading, examples=relabelled(reading.examples, own, schema), schema=schema)


def _includes(schema: Schema, other: Schema) -> bool:
    return schema.pairs == other.pairs and schema.task_type.includes(other.task_type)


def _kind(schema: Schema) -> str:
    rows = "pairs of texts" if schema.pairs else "single texts"
    return f"{rows} with {'labels' if schema.labels else 'numbers'}"
