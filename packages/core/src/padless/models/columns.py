"""The kind `columns`: boosted trees on the cells of --extra-columns. It reads no text.

scikit-learn grows the trees. They are stored and run as plain arrays, which every release reads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.devices.placement import CPU, Placement
from padless.models.column_features import ColumnReader, read_cells
from padless.models.head import Head
from padless.runs.formats import damaged
from padless.runs.model_files import check_readable
from padless.tasks.base import Floats, Integers, Mask, Task

_ARRAYS = "columns.npz"
_NODES_AT_ONCE = 2**17


@dataclass(frozen=True)
class Trees:
    """The nodes of many trees. Both children of a leaf are the leaf itself."""

    roots: Integers
    """[..., boosted outputs]"""
    feature: Integers
    threshold: Floats
    missing_left: Mask
    left: Integers
    right: Integers
    value: Floats

    def values(self, features: Floats) -> Floats:
        """[rows, *roots.shape]: the value of each row's leaf in each tree."""
        at = np.tile(self.roots.ravel(), len(features))
        moving = np.arange(len(at))
        while len(moving := moving[self.left[at[moving]] > at[moving]]):
            nodes = at[moving]
            cells = features[moving // self.roots.size, self.feature[nodes]]
            is_left = (cells <= self.threshold[nodes]) | np.isnan(cells) & self.missing_left[nodes]
            at[moving] = np.where(is_left, self.left[nodes], self.right[nodes])
        return self.value[at].reshape(len(features), *self.roots.shape)


@dataclass(frozen=True)
class Columns:
    kind = "columns"

    readers: Sequence[ColumnReader]
    means: Sequence[Floats]
    """For each column with categories, their mean targets: [categories + 1, boosted outputs]."""
    trees: Trees
    boosted: Integers
    """The outputs that have trees."""
    start: Floats
    """Each output's margin before any tree."""
    task: Task

    def scores(self, inputs: Inputs) -> Outputs:
        """Texts without cells, such as those of --unlabelled, count as having empty ones."""
        rows = inputs.extras or [("",) * len(self.readers)] * len(inputs)
        places = {row: at for at, row in enumerate(dict.fromkeys(rows))}
        features = with_means(*read_cells(self.readers, [*places]), self.means)
        parts = np.array_split(features, 1 + len(places) * self.trees.roots.size // _NODES_AT_ONCE)
        sums = np.concatenate([self.trees.values(part).sum(axis=1) for part in parts])
        return Outputs(self.logits(sums)[[places[row] for row in rows]])

    def logits(self, sums: Floats) -> Floats:
        """From the sums of the trees, [rows, boosted outputs]."""
        margins = np.tile(self.start, (len(sums), 1))
        margins[:, self.boosted] += sums
        # Of more than two classes, each was boosted against the rest.
        competes = self.task.loss == "cross_entropy" and self.task.outputs > 2
        return -np.logaddexp(0, -margins) if competes else margins

    def save_model(self, folder: Path) -> None:
        arrays: dict[str, Any] = {"boosted": self.boosted, "start": self.start, **vars(self.trees)}
        arrays["holds"] = np.array([reader.holds for reader in self.readers])
        arrays |= {f"categories{at}": one.categories for at, one in enumerate(self.readers)}
        arrays |= {f"means{at}": one for at, one in enumerate(self.means)}
        np.savez_compressed(folder / _ARRAYS, **arrays)


def with_means(shared: Floats, codes: Sequence[Integers], means: Sequence[Floats]) -> Floats:
    """All features: the shared ones, and then each column's mean target for each output."""
    return np.hstack([shared, *(table[own] for table, own in zip(means, codes, strict=True))])


def place(device: str, precision: str) -> Placement:
    return CPU


def load(folder: Path, head: Head, placement: Placement) -> Columns:
    check_readable(folder / _ARRAYS)
    try:
        with np.load(folder / _ARRAYS) as arrays:
            holds = enumerate(arrays["holds"].tolist())
            readers = [ColumnReader(one, arrays[f"categories{at}"]) for at, one in holds]
            count = sum(len(reader.categories) > 0 for reader in readers)
            means = [arrays[f"means{at}"] for at in range(count)]
            trees = Trees(*(arrays[field.name] for field in fields(Trees)))
            boosted, start = arrays["boosted"], arrays["start"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise damaged(folder / _ARRAYS) from error
    if (len(readers), len(start)) != (len(head.schema.extra_columns), head.schema.outputs):
        raise damaged(folder)
    return Columns(readers, means, trees, boosted, start, head.schema.task_type)
