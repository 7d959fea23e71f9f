"""`row_results.npz`: a run's answer for each row that it scored, by a hash of the row's text."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from padless.classify.ragged import flattened, split_rows
from padless.errors import UserError
from padless.runs.atomic import write_bytes
from padless.runs.model_files import check_readable
from padless.runs.record import ROW_RESULTS
from padless.tasks.base import Scores, Targets

_LENGTHS = ".lengths"
"""Ends the name of the array that tells the rows of a ragged one apart."""

STAND_IN = "estimate"
"""The name of `valid` where an earlier stage of the model gave the answers."""


@dataclass(frozen=True)
class RowResults:
    keys: NDArray[np.uint64]
    targets: Targets
    answers: Targets
    seen: NDArray[np.bool_]
    """Whether the model that answered had trained on this text."""
    logits: Scores | None = None
    """To pool folds, and to score a target that is set later."""
    baseline_logits: Scores | None = None
    """Only a fold keeps these."""
    baseline_answers: Targets | None = None


def write_row_results(run: Path, splits: Mapping[str, RowResults]) -> None:
    arrays = {
        f"{split}.{name}": values
        for split, results in splits.items()
        for name, values in vars(results).items()
        if values is not None
    }
    for key in [key for key, values in arrays.items() if values.dtype == object]:
        arrays[key], arrays[key + _LENGTHS] = flattened(arrays[key])
    np.savez_compressed(file := io.BytesIO(), **arrays)
    write_bytes(run / ROW_RESULTS, file.getvalue())


def read_row_results(run: Path) -> dict[str, RowResults] | None:
    """Read a run's answers by split, or None if it has no such file."""
    if not (path := run / ROW_RESULTS).is_file():
        return None
    check_readable(path)
    found: dict[str, dict[str, NDArray[np.generic]]] = {}
    try:
        with path.open("rb") as file:
            stored = dict(np.load(file))
        for key in [key.removesuffix(_LENGTHS) for key in stored if key.endswith(_LENGTHS)]:
            stored[key] = split_rows(stored[key], stored.pop(key + _LENGTHS))
        for key, values in stored.items():
            split, name = key.split(".")
            found.setdefault(split, {})[name] = values
    except (BadZipFile, EOFError, ValueError) as error:
        raise UserError(f"{path} is damaged. Restore it, or delete it.") from error
    return {split: RowResults(**arrays) for split, arrays in found.items()}  # type: ignore[arg-type]
