"""The pretrained model that a line of updates began with, and the rows that the line has seen."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from padless.data.examples import Examples
from padless.data.splits import Splits
from padless.fitting.settings import ClassifierSettings
from padless.fitting.updating import absent_labels, old_folder
from padless.models.loading import read_train_keys
from padless.runs.formats import HEAD, RECORD
from padless.runs.record import Origin, find_model, read_record


def origin_of(folder: Path) -> Origin | None:
    """For a run's model folder. None if a run on the way back is no longer there."""
    if not (folder.parent / RECORD).is_file():
        return None
    record = read_record(folder.parent)
    if stored := record.results and record.results.origin:
        return stored
    if (model := record.settings.get("model")) is None:
        return None
    path = Path(model).expanduser()
    if path.is_dir() and ((earlier := find_model(path, None)) / HEAD).is_file():
        return origin_of(earlier) if earlier.resolve() != folder.resolve() else None
    return Origin(model, record.model_revision, record.model_fingerprint is not None)


def origin_to_score_with(settings: ClassifierSettings, splits: Splits) -> Origin | None:
    """What cross-validation has to start from, if the model in --model trained on these rows."""
    old = old_folder(settings)
    keys = read_train_keys(old) if old else None
    if old is None or keys is None or absent_labels(splits):
        return None
    origin = origin_of(old) if splits.train.seen_among(keys).any() else None
    is_gone = origin and origin.is_local and not Path(origin.model).expanduser().exists()
    return None if is_gone else origin


def trained_keys(settings: ClassifierSettings, train: Examples) -> NDArray[np.uint64]:
    """Hashes of the texts that the model has seen: now, before an update or by its teacher."""
    sources = filter(
        None, (old_folder(settings), settings.teacher and settings.teacher.expanduser())
    )
    before = [keys for source in sources if (keys := read_train_keys(source)) is not None]
    return np.unique(np.concatenate([train.keys(), train.near_keys(), *before]))
