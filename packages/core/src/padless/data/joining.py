"""Training rows from several files as one set, and the same rows under another list of labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from padless.classify.inputs import Inputs
from padless.data.examples import Examples, Source
from padless.data.labels.parsing import label_finder, label_key
from padless.data.names import is_title, natural_order
from padless.data.reading import Reading
from padless.data.schema import Schema
from padless.errors import UserError


def sources_of(data: Source) -> list[Source]:
    """The sources in `data`: several for a list of paths or names, and one for a list of rows."""
    if isinstance(data, list | tuple) and all(isinstance(x, str | os.PathLike) for x in data):
        paths = [os.path.expanduser(item) for item in data]  # noqa: PTH111 (they may be texts)
        if any(isinstance(x, os.PathLike) for x in data) or any(map(os.path.exists, paths)):
            return list(data)
    return [data]


def joined_readings(readings: Sequence[Reading]) -> Reading:
    """Join the files' rows as if they were in one file, with the first one's columns."""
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
    lists = [one.listed for one in readings if one.listed is not None]
    unlabelled = [one.unlabelled for one in readings if one.unlabelled]
    return replace(
        first,
        listed={label: words for one in lists for label, words in one.items()} if lists else None,
        unlabelled=Inputs.concatenated(unlabelled) if unlabelled else None,
        unlabelled_lines=np.concatenate([one.unlabelled_lines for one in readings]),
        chosen=np.concatenate([one.chosen for one in readings]),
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
    """Renumber the rows' labels so that the model's come first, and then any new ones.

    None if the model has another task. Unless `always`, also None if the data shares no label with
    the model and has at least as many.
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
    if schema.task_type.cell == "spans":
        return "entities"
    rows = "pairs of texts" if schema.pairs else "single texts"
    return f"{rows} with {'labels' if schema.labels else 'numbers'}"


def places_in(labels: Sequence[str], wanted: Sequence[str]) -> NDArray[np.int64]:
    """Each label's index among `wanted`, which has them all, perhaps in another spelling."""
    return np.array([*map(label_finder(wanted), labels)], dtype=np.int64)


def relabelled(rows: Examples, before: Schema, after: Schema) -> Examples:
    """The rows with their targets under the labels of `after`, which may be multi-label."""
    if (before.task, before.labels) == (after.task, after.labels):
        return rows
    places = places_in(before.labels, after.labels)
    targets = after.task_type.converted(rows.compact_targets, before.task_type, places)
    return replace(rows, targets=targets)


def without_empty_labels(reading: Reading) -> Reading:
    """Drop the listed labels that no row has."""
    before, rows = reading.schema, reading.examples
    has_rows = before.task_type.label_counts(rows.compact_targets) > 0
    if has_rows.all():
        return reading
    after = replace(before, labels=tuple(compress(before.labels, has_rows)))
    places = np.cumsum(has_rows) - 1
    targets = after.task_type.converted(rows.compact_targets, before.task_type, places)
    return replace(reading, examples=replace(rows, targets=targets), schema=after)


def among_first_labels(
    rows: Examples, schema: Schema, count: int
) -> tuple[NDArray[np.bool_], Examples]:
    """A mask of the rows that have no label beyond the first `count`, and those rows."""
    task, first = schema.task_type, replace(schema, labels=schema.labels[:count]).task_type
    known = ~task.has_any(rows.compact_targets, np.arange(count, len(schema.labels)))
    kept = rows.take(known)
    return known, replace(kept, targets=first.converted(kept.compact_targets, task))


def concatenated(parts: Sequence[Examples]) -> Examples:
    """Join examples that have one list of labels. Each row keeps its line in its own file."""
    from scipy import sparse

    targets = [part.compact_targets for part in parts]
    grouped = any(part.groups is not None for part in parts)
    return Examples(
        Inputs.concatenated([part.inputs for part in parts]),
        sparse.vstack([*map(sparse.csr_array, targets)], "csr")
        if sparse.issparse(targets[0])
        else np.concatenate(targets),
        " + ".join(part.source for part in parts),
        np.concatenate([part.lines for part in parts]),
        np.concatenate([p.keys() if p.groups is None else p.groups for p in parts])
        if grouped
        else None,
        origins=np.concatenate([part.all_origins() for part in parts]),
    )
