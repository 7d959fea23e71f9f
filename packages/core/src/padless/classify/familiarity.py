"""How near a text lies to the training data. Stored beside the weights, without any text."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from padless.classify.head import Scores
from padless.errors import UserError
from padless.runs.atomic import write_bytes
from padless.runs.model_files import check_readable

FILE = "familiarity.npz"


@dataclass(frozen=True)
class Familiarity:
    vectors: Scores
    """What the model's last layer read for some training rows, in half precision."""
    reference: Scores
    """For each held-out row, the cosine to the nearest of them. In ascending order."""

    @classmethod
    def fit(cls, trained: Scores, held_out: Scores | None) -> Self:
        """Without held-out rows, each training row is measured against the others."""
        found = cls(trained.astype(np.float16), np.empty(0))
        cosines = found._cosines(trained if held_out is None else held_out)
        if held_out is None:
            np.fill_diagonal(cosines, -1)
        return cls(found.vectors, np.sort(cosines.max(axis=1)))

    def of(self, vectors: Scores) -> Scores:
        """For each row, the share of the held-out rows that lie further away."""
        nearest = self._cosines(vectors).max(axis=1)
        return np.asarray(self.reference.searchsorted(nearest) / len(self.reference))

    def save(self, folder: Path) -> None:
        np.savez(file := io.BytesIO(), vectors=self.vectors, reference=self.reference)
        write_bytes(folder / FILE, file.getvalue())

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (path := folder / FILE).is_file():
            return None
        check_readable(path)
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                return cls(arrays["vectors"], arrays["reference"])
        except (BadZipFile, EOFError, ValueError, KeyError) as error:
            raise UserError(f"{path} is damaged. Restore it, or delete it.") from error

    def _cosines(self, vectors: Scores) -> Scores:
        return np.asarray(_unit(vectors) @ self._directions.T)

    @cached_property
    def _directions(self) -> Scores:
        return _unit(self.vectors)


def _unit(vectors: Scores) -> Scores:
    vectors = vectors.astype(np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))
