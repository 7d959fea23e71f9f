"""The same rows under another list of labels, and the rows of several files as one set."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from padless.data.examples import Examples
from padless.data.labels.parsing import label_key
from padless.data.schema import Schema


def places_in(labels: Sequence[str], wanted: Sequence[str]) -> NDArray[np.int64]:
    """Each label's index among `wanted`, which has them all, perhaps in another spelling."""
    index = {label_key(label): at for at, label in enumerate(wanted)}
    return np.array([index[label_key(label)] for label in labels], dtype=np.int64)


def relabelled(rows: Examples, before: Schema, after: Schema) -> Examples:
    """Single-label rows may become multi-label ones."""
    from scipy import sparse

    if (before.task, before.labels) == (after.task, after.labels):
        return rows
    places, targets = places_in(before.labels, after.labels), rows.compact_targets
    if after.task_type.one_label:
        return replace(rows, targets=places[targets])
    at, labels = targets.nonzero() if targets.ndim == 2 else (np.arange(len(rows)), targets)
    cells = np.ones(len(at), dtype=bool), (at, places[labels])
    return replace(rows, targets=sparse.csr_array(cells, shape=(len(rows), len(after.labels))))


def among_first_labels(
    rows: Examples, schema: Schema, count: int
) -> tuple[NDArray[np.bool_], Examples]:
    """A mask of the rows that have no label beyond the first `count`, and those rows."""
    if count == len(schema.labels):
        return np.ones(len(rows), dtype=bool), rows
    known = ~schema.task_type.has_any(rows.compact_targets, np.arange(count, len(schema.labels)))
    kept = rows.take(known)
    if schema.task_type.many_labels:
        kept = replace(kept, targets=kept.compact_targets[:, :count])
    return known, kept


def concatenated(parts: Sequence[Examples]) -> Examples:
    """They have one list of labels. Each row keeps the line that it has in its own file."""
    from scipy import sparse

    targets, first = [part.compact_targets for part in parts], parts[0]
    grouped = any(part.groups is not None for part in parts)
    return Examples(
        [*chain.from_iterable(part.texts for part in parts)],
        first.text_pairs and [*chain.from_iterable(part.text_pairs or () for part in parts)],
        sparse.vstack([*map(sparse.csr_array, targets)], "csr")
        if sparse.issparse(targets[0])
        else np.concatenate(targets),
        " + ".join(part.source for part in parts),
        np.concatenate([part.lines for part in parts]),
        np.concatenate([p.keys() if p.groups is None else p.groups for p in parts])
        if grouped
        else None,
    )
