"""Labelled rows, ready for a tokenizer."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from padless.classify.inputs import Inputs, hashed
from padless.classify.ragged import flattened
from padless.data.near_duplicates import duplicate_sets, joined_groups, skeleton
from padless.notices import waiting
from padless.tasks.base import CompactTargets, Targets, dense

_HASHED_CELLS = 1 << 20


class Collection(Protocol):
    """A pandas DataFrame, or a Dataset or DatasetDict of the `datasets` library."""

    def __len__(self) -> int: ...

    def __getitem__(self, key: object, /) -> Any: ...


# A path, a hub name or "-" for standard input; or rows that are already in memory.
Source: TypeAlias = str | os.PathLike[str] | Sequence[object] | Collection


class _DenseOnUse:
    """A field that also takes a sparse array, and gives a dense one only once it is read."""

    def __get__(self, rows: "Examples | None", owner: type) -> Targets:
        if rows is None:
            raise AttributeError("targets")  # which tells `dataclass` that there is no default
        return rows._dense

    def __set__(self, rows: "Examples", targets: CompactTargets) -> None:
        vars(rows)["_compact"] = targets


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    inputs: Inputs
    # In the task's own shape, which its module describes.
    targets: _DenseOnUse = _DenseOnUse()
    source: str = "the data"
    # The line, or the row, of the source at which each example starts, from 1.
    lines: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    # A hash of each row's cell in the --group-column.
    groups: NDArray[np.uint64] | None = None
    # What `lines` counts.
    unit: str = "row"
    # For rows that were joined from several sources: each one's own source and unit.
    origins: NDArray[np.object_] | None = None

    def __post_init__(self) -> None:
        lines = self.lines if len(self.lines) else np.arange(1, len(self.texts) + 1)
        object.__setattr__(self, "lines", np.asarray(lines, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"Examples(source={self.source!r})"

    @property
    def texts(self) -> Sequence[str]:
        return self.inputs.texts

    @property
    def text_pairs(self) -> Sequence[str] | None:
        return self.inputs.text_pairs

    @property
    def compact_targets(self) -> CompactTargets:
        """The targets, sparse if multi-label. Dense, those of all rows may take gigabytes."""
        return vars(self)["_compact"]

    def take(self, indexes: Sequence[int] | NDArray[np.integer | np.bool_]) -> "Examples":
        """The rows at these indexes, or where this boolean mask is true."""
        chosen = np.asarray(indexes)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        taken = Examples(
            self.inputs[chosen.tolist()],
            self.compact_targets[chosen],
            self.source,
            self.lines[chosen],
            None if self.groups is None else self.groups[chosen],
            self.unit,
            None if self.origins is None else self.origins[chosen],
        )
        for name in {"_keys", "_near_keys"} & vars(self).keys():
            vars(taken)[name] = vars(self)[name][chosen]
        return taken

    def all_origins(self) -> NDArray[np.object_]:
        """[rows, 2]: each row's own source, and the unit of its line there."""
        whole = np.broadcast_to(np.array([self.source, self.unit], dtype=object), (len(self), 2))
        return whole if self.origins is None else self.origins

    def with_extras(self, extras: Sequence[tuple[str, ...]] | None) -> "Examples":
        """The same rows with other extras, or with none."""
        inputs = replace(self.inputs, extras=extras)
        return replace(self, inputs=inputs, targets=self.compact_targets)

    def keys(self) -> NDArray[np.uint64]:
        """A hash of each row's text or pair, the same in every process and release."""
        return self._keys

    def near_keys(self) -> NDArray[np.uint64]:
        """A hash that a row shares with its near-duplicates."""
        return self._near_keys

    def units(self) -> NDArray[np.uint64]:
        """A number for each row. A group, or near-duplicates, share one and are never split."""
        return self._units

    def seen_in(self, other: "Examples") -> NDArray[np.bool_]:
        """For each row, whether `other` has its text or pair, or a near-duplicate."""
        return np.isin(self.near_keys(), other.near_keys())

    def seen_among(self, keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
        """For each row, whether its key or near-key is among the hashes that a run stored."""
        return np.isin(self.keys(), keys) | np.isin(self.near_keys(), keys)

    def fingerprint(self) -> str:
        """A digest of the rows and their order, whatever file or format they came from."""
        return self._fingerprint

    @cached_property
    def _dense(self) -> Targets:
        return dense(self.compact_targets)

    @cached_property
    def _fingerprint(self) -> str:
        digest, targets = hashlib.sha256(self.keys().astype("<u8").tobytes()), self.compact_targets
        if targets.dtype == object:
            targets = np.concatenate([part.ravel() for part in flattened(targets)])
        step = max(1, _HASHED_CELLS // (math.prod(targets.shape[1:]) or 1))
        with waiting("Fingerprinting the data", targets.shape[0]) as advance:
            for start in range(0, targets.shape[0], step):
                part = dense(targets[start : start + step])
                digest.update(part.astype("<f8").tobytes())
                advance(len(part))
        if self.groups is not None:
            digest.update(self.groups.astype("<u8").tobytes())
        if self.inputs.extras is not None:
            digest.update(hashed(map("\0".join, self.inputs.extras)).tobytes())
        return digest.hexdigest()

    @cached_property
    def _keys(self) -> NDArray[np.uint64]:
        return self.inputs.keys()

    @cached_property
    def _near_keys(self) -> NDArray[np.uint64]:
        return hashed(map(skeleton, self.inputs.joined()))

    @cached_property
    def _units(self) -> NDArray[np.uint64]:
        # Each label, set of labels or number counts as a class, and so does a count of entities.
        targets = self.compact_targets
        targets = flattened(targets)[1] if targets.dtype == object else targets
        targets = targets.reshape(len(self), -1)
        mixed = targets @ np.random.default_rng(0).random(targets.shape[1])
        classes = np.unique(mixed, return_inverse=True)[1]
        duplicates = duplicate_sets(self.keys(), self.near_keys(), classes)
        return duplicates if self.groups is None else joined_groups(self.groups, duplicates)
