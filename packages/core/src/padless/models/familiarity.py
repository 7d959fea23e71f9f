"""How near a text lies to the training data. Stored beside the weights, without any text."""

import io
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from padless.errors import UserError
from padless.runs.atomic import write_bytes
from padless.runs.model_files import FAMILIARITY, check_readable, renew_checksum
from padless.tasks.base import Scores

FILE = FAMILIARITY

_SHARES = (np.arange(1000) + 0.5) / 1000
# Below this many held-out rows, a fitted curve tells better where the furthest twentieth begins.
_ENOUGH_HELD_OUT, FEWEST_HELD_OUT = 20, 4
_POWER = 0.75


@dataclass(frozen=True)
class Familiarity:
    vectors: Scores
    """What the model's last layer read for some training rows, in half precision."""
    reference: Scores
    """The cosine to the nearest of them, for ordinary new texts. In ascending order."""
    centre: Scores | None = None
    coordinates: Scores | None = None
    pull: Scores | None = None
    """These three undo the pull of fine-tuning on a vector: see `without_pull`."""

    @classmethod
    def of_rows(cls, vectors: Scores) -> Self:
        """Store the training rows' vectors. `calibrated` completes the result."""
        return cls(vectors.astype(np.float16), np.empty(0))

    def with_rows(self, vectors: Scores) -> Self:
        return replace(self, vectors=np.concatenate([self.vectors, vectors.astype(np.float16)]))

    def without_pull(self, before: Scores, targets: Scores) -> Self:
        """Measure in a space where training rows lie as far apart as new texts would.

        Fine-tuning pulls each training row towards its label, much further than it pulls a new
        text. The pull is estimated from the rows' vectors `before` it and their `targets`, which
        are [rows, outputs], and taken out of every vector.
        """
        centre = self.vectors.mean(axis=0, dtype=np.float64)
        targets, after = targets - targets.mean(axis=0), self.vectors - centre
        before = before - before.mean(axis=0, dtype=np.float64)
        means = [np.linalg.lstsq(targets, part, rcond=None)[0] for part in (after, before)]
        rest_after, rest_before = after - targets @ means[0], before - targets @ means[1]
        spread = np.sum(rest_before**2)
        scale = np.sum(rest_after * rest_before) / spread if spread > 1e-6 else 1.0
        parts = centre, np.linalg.pinv(means[0], 0.05), means[0] - scale * means[1]
        centre, coordinates, pull = (part.astype(np.float32) for part in parts)
        return replace(self, centre=centre, coordinates=coordinates, pull=pull)

    def calibrated(self, held_out: Scores | None) -> Self:
        """Fit the reference on held-out rows, or else on each training row against the others."""
        from scipy import stats

        cosines = self._cosines(self.vectors if held_out is None else held_out)
        if held_out is None:
            np.fill_diagonal(cosines, -1)
        nearest = cosines.max(axis=1).astype(np.float64)
        if held_out is None or len(nearest) >= _ENOUGH_HELD_OUT:
            return replace(self, reference=np.quantile(nearest, _SHARES, method="weibull"))
        # Student's prediction interval. At this power, the distances are about normal.
        distances, count = (1 - nearest).clip(min=0) ** _POWER, len(nearest)
        spread = distances.std(ddof=1) * np.sqrt(1 + 1 / count)
        expected = distances.mean() - spread * stats.t.ppf(_SHARES, count - 1)
        return replace(self, reference=1 - expected.clip(min=0) ** (1 / _POWER))

    def of(self, vectors: Scores) -> Scores:
        """For each row, the share of ordinary new texts that lie further away."""
        nearest = self._cosines(vectors).max(axis=1)
        return np.asarray(self.reference.searchsorted(nearest) / len(self.reference))

    def save(self, folder: Path) -> None:
        names = ("vectors", "reference", "centre", "coordinates", "pull")
        arrays = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        np.savez(file := io.BytesIO(), **arrays)
        write_bytes(folder / FILE, file.getvalue())
        renew_checksum(folder / FILE)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (path := folder / FILE).is_file():
            return None
        check_readable(path)
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                return cls(**arrays)
        except (BadZipFile, EOFError, ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged. Restore it, or delete it.") from error

    def _cosines(self, vectors: Scores) -> Scores:
        return np.asarray(self._direction(vectors) @ self._directions.T)

    @cached_property
    def _directions(self) -> Scores:
        return self._direction(self.vectors)

    def _direction(self, vectors: Scores) -> Scores:
        vectors = vectors.astype(np.float32)
        if self.centre is not None and self.coordinates is not None and self.pull is not None:
            vectors = vectors - self.centre
            vectors -= vectors @ self.coordinates @ self.pull
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))
