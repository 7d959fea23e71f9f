"""The same rows under another list of labels, and the rows of several files as one set."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from padless.classify.inputs import Inputs
from padless.data.examples import Examples
from padless.data.labels.parsing import label_key
from padless.data.schema import Schema


def places_in(labels: Sequence[str], wanted: Sequence[str]) -> NDArray[np.int64]:
    """Each label's index among `wanted`, which has them all, perhaps in another spelling."""
    index = {label_key(label): at for at, label in enumerate(wanted)}
    return np.array([index[label_key(label)] for label in labels], dtype=np.int64)


def relabelled(rows: Examples, before: Schema, after: Schema) -> Examples:
    """Single-label rows may become multi-label ones."""
    if (before.task, before.labels) == (after.task, after.labels):
        return rows
    places = places_in(before.labels, after.labels)
    targets = after.task_type.converted(rows.compact_targets, before.task_type, places)
    return replace(rows, targets=targets)


def among_first_labels(
    rows: Examples, schema: Schema, count: int
) -> tuple[NDArray[np.bool_], Examples]:
    """A mask of the rows that have no label beyond the first `count`, and those rows."""
    task, first = schema.task_type, replace(schema, labels=schema.labels[:count]).task_type
    known = ~task.has_any(rows.compact_targets, np.arange(count, len(schema.labels)))
    kept = rows.take(known)
    return known, replace(kept, targets=first.converted(kept.compact_targets, task))


def concatenated(parts: Sequence[Examples]) -> Examples:
    """They have one list of labels. Each row keeps the line that it has in its own file."""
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
    )
