"""The kind `neighbours`: a vote of the nearest training rows, as a part of a blend.

It reads the vectors of the blend's encoder, so it costs no second pass. A linear head draws
one region for each label, and this finds the label that is asked for in several different ways.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from padless.classify.inputs import Inputs
from padless.classify.scoring import Outputs
from padless.devices.placement import CPU, Placement
from padless.errors import UserError
from padless.models.base import CHUNK_ROWS
from padless.models.head import Head
from padless.runs.formats import damaged
from padless.runs.model_files import check_readable
from padless.tasks.base import Integers, Scores

_ARRAYS = "neighbours.npz"
_SHARPNESS, _TO_LOGITS = 40, 0.25


@dataclass(frozen=True)
class Neighbours:
    kind = "neighbours"

    vectors: Scores
    """Of the training rows, in half precision."""
    labels: Integers
    outputs: int

    def scores(self, inputs: Inputs) -> Outputs:
        raise UserError("This folder is a part of a blend. Give the folder that holds it.")

    def of_vectors(self, vectors: Scores) -> Scores:
        """The log of each label's votes. A row's vote falls steeply with its cosine."""
        if len(vectors) > CHUNK_ROWS:
            chunks = np.array_split(vectors, len(vectors) // CHUNK_ROWS + 1)
            return np.concatenate([*map(self.of_vectors, chunks)])
        votes = np.exp(_SHARPNESS * (self._directions @ self._direction(vectors).T - 1))
        return np.asarray(_TO_LOGITS * np.log((self._by_label @ votes).T + np.exp(-2 * _SHARPNESS)))

    def save_model(self, folder: Path) -> None:
        np.savez(folder / _ARRAYS, vectors=self.vectors, labels=self.labels)

    @cached_property
    def _by_label(self) -> Any:
        from scipy import sparse

        rows = np.arange(len(self.labels))
        cells = np.ones(len(rows), np.float32), (self.labels, rows)
        return sparse.csr_array(cells, (self.outputs, len(rows)))

    @cached_property
    def _directions(self) -> Scores:
        return self._direction(self.vectors)

    @cached_property
    def _centre(self) -> Scores:
        return np.asarray(self.vectors.mean(axis=0, dtype=np.float32))

    def _direction(self, vectors: Scores) -> Scores:
        vectors = vectors.astype(np.float32) - self._centre
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))


def place(device: str, precision: str) -> Placement:
    return CPU


def load(folder: Path, head: Head, placement: Placement) -> Neighbours:
    check_readable(folder / _ARRAYS)
    try:
        with np.load(folder / _ARRAYS) as arrays:
            return Neighbours(arrays["vectors"], arrays["labels"], head.schema.outputs)
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise damaged(folder / _ARRAYS) from error
